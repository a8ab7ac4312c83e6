#include "symbols/source_map/outline.h"

#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "core/memory.h"
#include "core/text.h"

#define CHUNK_SZ (64 * KIB)
#define SHORT_STRING_MAX_SZ 256
#define OUTLINE_MAX_SZ (8 * MIB)
/* cJSON takes about 100 bytes for a value that is written in two. */
#define VALUES_MAX 300000

/* Copies JSON, putting [offset, size] in the place of each long string. */
struct outliner {
	char *text;
	size_t text_sz;
	size_t value_cnt;
	bool in_string, escaped;
	size_t string_offset; /* of the opening quote, in the input */
	size_t string_start; /* the same, in `text` */
};

static bool read_input(const struct map_input *input, size_t offset, char *out, size_t sz)
{
	if (offset > input->sz || sz > input->sz - offset)
		return false;
	if (!input->bytes)
		return pread(input->fd, out, sz, (off_t)offset) == (ssize_t)sz;
	memcpy(out, input->bytes + offset, sz);
	return true;
}

static void take_string_byte(struct outliner *outliner, char c, size_t offset)
{
	size_t string_sz = offset + 1 - outliner->string_offset;

	outliner->in_string = outliner->escaped || c != '"';
	outliner->escaped = !outliner->escaped && c == '\\';
	if (string_sz <= SHORT_STRING_MAX_SZ) {
		outliner->text[outliner->text_sz++] = c;
	} else if (!outliner->in_string) {
		int span_sz = snprintf(outliner->text + outliner->string_start, SHORT_STRING_MAX_SZ,
				       "[%zu,%zu]", outliner->string_offset, string_sz);

		outliner->text_sz = outliner->string_start + (size_t)span_sz;
		outliner->value_cnt += 2;
	}
}

static void take_byte(struct outliner *outliner, char c, size_t offset)
{
	if (outliner->in_string) {
		take_string_byte(outliner, c, offset);
		return;
	}
	if (c == '"') {
		outliner->in_string = true;
		outliner->string_offset = offset;
		outliner->string_start = outliner->text_sz;
	}
	outliner->value_cnt += c == ',' || c == '[' || c == '{';
	outliner->text[outliner->text_sz++] = c;
}

/* A byte order mark, and the line that keeps a browser from running a map as a script. */
static size_t preamble_sz(const struct map_input *input)
{
	static const char guard[] = ")]}";
	char head[SHORT_STRING_MAX_SZ] = "";

	if (!read_input(input, 0, head, MIN(input->sz, sizeof(head) - 1)))
		return 0;

	size_t sz = text_bom_sz(head);

	if (text_starts_with(head + sz, guard))
		sz += strcspn(head + sz, "\r\n{");
	return sz;
}

static int write_outline(const struct map_input *input, struct outliner *outliner)
{
	char chunk[CHUNK_SZ];

	for (size_t offset = preamble_sz(input); offset < input->sz; offset += CHUNK_SZ) {
		size_t sz = MIN(CHUNK_SZ, input->sz - offset);

		if (!read_input(input, offset, chunk, sz))
			return -EINVAL;
		for (size_t i = 0; i < sz; i++)
			take_byte(outliner, chunk[i], offset + i);
		if (outliner->text_sz > OUTLINE_MAX_SZ || outliner->value_cnt > VALUES_MAX)
			return -EFBIG;
	}
	return 0;
}

int map_outline_parse(const struct map_input *input, cJSON **out)
{
	size_t capacity = MIN(input->sz, OUTLINE_MAX_SZ + CHUNK_SZ) + 1;
	struct outliner outliner = { .text = must_realloc(NULL, capacity, 1) };
	int err = write_outline(input, &outliner);

	if (!err) {
		*out = cJSON_ParseWithLength(outliner.text, outliner.text_sz);
		err = *out ? 0 : -EINVAL;
	}
	free(outliner.text);
	return err;
}

static bool is_size(const cJSON *item)
{
	return item && cJSON_IsNumber(item) && item->valueint >= 0;
}

bool map_outline_span(const cJSON *item, struct map_span *out)
{
	if (!item || !cJSON_IsArray(item) || !is_size(item->child) || !is_size(item->child->next))
		return false;
	out->offset = (size_t)item->child->valueint;
	out->sz = (size_t)item->child->next->valueint;
	return true;
}

/* Takes `quoted`. */
static char *unquote(char *quoted, size_t sz)
{
	/* Mappings have no escapes, and are too large to copy for nothing. */
	if (!memchr(quoted, '\\', sz)) {
		memmove(quoted, quoted + 1, sz - 2);
		quoted[sz - 2] = '\0';
		return quoted;
	}

	cJSON *item = cJSON_ParseWithLength(quoted, sz);
	char *text = NULL;

	free(quoted);
	if (item && cJSON_IsString(item)) {
		text = item->valuestring;
		item->valuestring = NULL;
	}
	cJSON_Delete(item);
	return text;
}

char *map_outline_fetch(const struct map_input *input, struct map_span span)
{
	if (span.sz < 2 || span.sz > input->sz)
		return NULL;

	char *quoted = must_realloc(NULL, span.sz, 1);

	if (read_input(input, span.offset, quoted, span.sz) && quoted[0] == '"' &&
	    quoted[span.sz - 1] == '"')
		return unquote(quoted, span.sz);
	free(quoted);
	return NULL;
}
