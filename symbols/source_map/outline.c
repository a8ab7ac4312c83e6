#include "symbols/source_map/outline.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "core/text.h"

#define CHUNK_SZ (64 * KIB)
#define SHORT_STRING_MAX_SZ 256
/* A run of several strings is decoded whole to get one. */
#define RUN_MAX_SZ (2 * KIB)
#define OUTLINE_MAX_SZ (8 * MIB)
#define PLACEHOLDER_MAX_SZ 24
/* cJSON takes about 100 bytes for a value that is written in two. */
#define VALUES_MAX 300000
#define SECTIONS_DEPTH 2

/* How far the outline has come. */
struct outline_extent {
	size_t text_sz, value_cnt, run_cnt;
};

/* Copies JSON, putting minus the number of each run in its place. */
struct outliner {
	struct map_outline *outline;
	int err;
	char *text;
	size_t text_sz, value_cnt;
	char brackets[CJSON_NESTING_LIMIT + 1]; /* by depth, from 1 */
	size_t depth;

	bool in_string, escaped;
	size_t string_offset; /* of the opening quote, in the input */
	size_t string_start; /* the same, in `text` */
	size_t run_end; /* in `text`, of a run that the next string may join; else 0 */

	bool in_sections;
	struct outline_extent before_section;
};

static bool in_array(const struct outliner *outliner)
{
	return outliner->brackets[outliner->depth] == '[';
}

static bool text_ends_with_key(const struct outliner *outliner, const char *key)
{
	size_t sz = strlen(key);

	return outliner->text_sz >= sz && !memcmp(outliner->text + outliner->text_sz - sz, key, sz);
}

static void put(struct outliner *outliner, const char *bytes, size_t sz)
{
	if (outliner->text_sz + sz > OUTLINE_MAX_SZ) {
		outliner->err = -EFBIG;
		return;
	}
	memcpy(outliner->text + outliner->text_sz, bytes, sz);
	outliner->text_sz += sz;
}

static bool join_run(struct outliner *outliner, size_t end)
{
	if (!outliner->run_end || outliner->text_sz != outliner->run_end + 1 ||
	    outliner->text[outliner->run_end] != ',')
		return false;

	struct map_run *run = &outliner->outline->runs.items[outliner->outline->runs.cnt - 1];

	if (end - run->span.offset > RUN_MAX_SZ)
		return false;
	run->span.sz = (uint32_t)(end - run->span.offset);
	run->cnt++;
	outliner->text_sz--;
	outliner->value_cnt--;
	return true;
}

/* Puts a run in the place of the string that ends at `end` of the input. */
static void leave_out_string(struct outliner *outliner, size_t end)
{
	struct map_span span = { (uint32_t)outliner->string_offset,
				 (uint32_t)(end - outliner->string_offset) };
	char number[PLACEHOLDER_MAX_SZ];

	outliner->text_sz = outliner->string_start;
	if (join_run(outliner, end))
		return;
	*array_push(&outliner->outline->runs) = (struct map_run){ span, 1 };
	put(outliner, number,
	    (size_t)snprintf(number, sizeof(number), " -%zu ", outliner->outline->runs.cnt));
	outliner->run_end = in_array(outliner) ? outliner->text_sz : 0;
}

/* Returns how many of these bytes belong to the string, with its closing quote. */
static size_t skip_string(struct outliner *outliner, const char *bytes, size_t sz)
{
	const char *end = bytes + sz;

	for (const char *at = bytes + outliner->escaped;;) {
		const char *quote = memchr(at, '"', (size_t)(end - at)) ?: end, *slashes = quote;

		while (slashes > at && slashes[-1] == '\\')
			slashes--;
		outliner->escaped = (quote - slashes) % 2;
		if (quote == end)
			return sz;
		at = quote + 1;
		if (!outliner->escaped) {
			outliner->in_string = false;
			return (size_t)(at - bytes);
		}
	}
}

static size_t take_string(struct outliner *outliner, const char *bytes, size_t sz, size_t offset)
{
	size_t taken_sz = skip_string(outliner, bytes, sz), end = offset + taken_sz;

	if (!in_array(outliner) && end - outliner->string_offset <= SHORT_STRING_MAX_SZ)
		put(outliner, bytes, taken_sz);
	else if (!outliner->in_string)
		leave_out_string(outliner, end);
	return taken_sz;
}

/* Hands over the section that has just ended, so that one is held at a time. */
static void end_section(struct outliner *outliner)
{
	struct map_outline *outline = outliner->outline;
	struct outline_extent before = outliner->before_section;
	cJSON *section = cJSON_ParseWithLength(outliner->text + before.text_sz,
					       outliner->text_sz - before.text_sz);

	outliner->err = section ? outline->take_section(outline->context, section) : -EINVAL;
	cJSON_Delete(section);
	outliner->text_sz = before.text_sz;
	outliner->value_cnt = before.value_cnt;
	outliner->run_end = 0;
	outline->runs.cnt = before.run_cnt;
	put(outliner, "true", strlen("true"));
}

static void open_bracket(struct outliner *outliner, char bracket)
{
	if (outliner->depth == CJSON_NESTING_LIMIT) {
		outliner->err = -EINVAL;
		return;
	}
	if (outliner->depth == SECTIONS_DEPTH)
		outliner->before_section =
			(struct outline_extent){ outliner->text_sz, outliner->value_cnt,
						 outliner->outline->runs.cnt };
	outliner->brackets[++outliner->depth] = bracket;
	outliner->value_cnt++;
	if (outliner->depth == SECTIONS_DEPTH)
		outliner->in_sections =
			bracket == '[' && text_ends_with_key(outliner, "\"sections\":");
}

static void take_byte(struct outliner *outliner, char c, size_t offset)
{
	/* Indentation can be most of a list. */
	if ((unsigned char)c <= ' ' && outliner->text_sz &&
	    strchr(",:[{ \t\r\n", outliner->text[outliner->text_sz - 1]))
		return;
	if (c == '"') {
		outliner->in_string = true;
		outliner->string_offset = offset;
		outliner->string_start = outliner->text_sz;
	} else if (c == '[' || c == '{') {
		open_bracket(outliner, c);
	}
	outliner->value_cnt += c == ',';
	put(outliner, &c, 1);
	if ((c == ']' || c == '}') && outliner->depth && --outliner->depth == SECTIONS_DEPTH &&
	    outliner->in_sections && !outliner->err)
		end_section(outliner);
}

/* A byte order mark, and the line that keeps a browser from running a map as a script. */
static size_t preamble_sz(const struct map_input *input)
{
	static const char guard[] = ")]}";
	char head[SHORT_STRING_MAX_SZ] = "";

	if (!map_input_read(input, 0, head, MIN(input->sz, sizeof(head) - 1)))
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

		if (!map_input_read(input, offset, chunk, sz))
			return -EINVAL;
		for (size_t i = 0; i < sz && !outliner->err;) {
			if (outliner->in_string) {
				i += take_string(outliner, chunk + i, sz - i, offset + i);
			} else {
				take_byte(outliner, chunk[i], offset + i);
				i++;
			}
		}
		if (outliner->err || outliner->value_cnt > VALUES_MAX)
			return outliner->err ?: -EFBIG;
	}
	return 0;
}

int map_outline_parse(const struct map_input *input, struct map_outline *outline)
{
	if (input->sz > MAP_MAX_SZ)
		return -EFBIG;

	/* Only the pages that are written to become resident. */
	struct outliner outliner = { outline, .text = must_realloc(NULL, OUTLINE_MAX_SZ, 1) };
	int err = write_outline(input, &outliner);

	if (!err) {
		outline->root = cJSON_ParseWithLength(outliner.text, outliner.text_sz);
		err = outline->root ? 0 : -EINVAL;
	}
	free(outliner.text);
	return err;
}

void map_outline_release(struct map_outline *outline)
{
	cJSON_Delete(outline->root);
	array_free(&outline->runs);
}

const struct map_run *map_outline_run(const struct map_outline *outline, const cJSON *item)
{
	if (!item || !cJSON_IsNumber(item) || item->valueint >= 0)
		return NULL;

	size_t index = (size_t)(-1 - item->valueint);

	return index < outline->runs.cnt ? &outline->runs.items[index] : NULL;
}

char *map_outline_fetch(const struct map_input *input, struct map_span run, size_t index)
{
	size_t sz = (size_t)run.sz + strlen("[]");
	char *json = must_realloc(NULL, sz, 1), *text = NULL;

	json[0] = '[';
	json[sz - 1] = ']';

	cJSON *list = map_input_read(input, run.offset, json + 1, run.sz)
			      ? cJSON_ParseWithLength(json, sz)
			      : NULL;
	cJSON *item = cJSON_GetArrayItem(list, (int)index);

	if (item && cJSON_IsString(item)) {
		text = item->valuestring;
		item->valuestring = NULL;
	}
	cJSON_Delete(list);
	free(json);
	return text;
}
