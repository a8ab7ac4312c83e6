#include "symbols/v8/census/vocabulary.h"

#include "core/fingerprint.h"
#include "symbols/v8/objects/strings.h"

#define WORDS_MAX ((size_t)1 << 18)
#define SCRIPTS_MAX ((size_t)100000)
#define UNITS_MAX (256 * MIB)
#define PART_CNT (32 * KIB)
#define PART_ATTEMPTS 4

static bool is_in_word(uint16_t unit)
{
	return (uint16_t)((unit | 0x20) - 'a') < 26 || (uint16_t)(unit - '0') < 10 || unit == '_' ||
	       unit == '$';
}

static bool is_quote(uint16_t unit)
{
	return unit == '\'' || unit == '"' || unit == '`';
}

size_t v8_vocabulary_add(struct v8_vocabulary *vocabulary, const uint16_t *units, size_t cnt,
			 bool is_last)
{
	for (size_t at = 0; at < cnt; at++) {
		size_t start = at;
		uint64_t hash = 0;

		for (; at < cnt && is_in_word(units[at]); at++)
			hash = fingerprint_word(hash, units[at]);
		if (at == start)
			continue;
		/* The next part starts with the unit before the word, which may be a quote. */
		if (at == cnt && !is_last)
			return start > 1 ? start - 1 : cnt;
		if (!(start && is_quote(units[start - 1])) && !(at < cnt && is_quote(units[at])) &&
		    vocabulary->words.cnt < WORDS_MAX)
			word_table_put(&vocabulary->words, hash, 1);
	}
	return cnt;
}

bool v8_vocabulary_has(const struct v8_vocabulary *vocabulary, const char *name)
{
	uint64_t hash = 0;

	for (name += name[0] == '#'; *name; name++)
		hash = fingerprint_word(hash, (uint8_t)*name);
	return hash && word_table_get(&vocabulary->words, hash);
}

struct source_part {
	size_t from, cnt, source_cnt;
	uint16_t units[PART_CNT];
};

/* Had the source moved during the read, the units might be those of any other string. */
static bool read_part(struct v8_heap_view *view, uint64_t script_word, struct source_part *part)
{
	struct v8_memory *memory = &view->isolate.memory;
	const struct v8_layout *layout = memory->layout;

	for (int attempt = 0; attempt < PART_ATTEMPTS; attempt++) {
		struct v8_object script, source;
		bool is_read =
			v8_object_read_as(memory, script_word, layout->types.script, &script) &&
			v8_string_open(memory, v8_word(&script, layout->script.source), &source) &&
			part->from < v8_string_length(&source);

		if (is_read) {
			part->source_cnt = v8_string_length(&source);
			part->cnt = MIN(part->source_cnt - part->from, PART_CNT);
			is_read = v8_string_units(memory, &source, part->from, part->cnt,
						  part->units);
		}
		if (v8_view_is_current(view))
			return is_read;
		if (!v8_view_refresh(view))
			break;
	}
	return false;
}

void v8_vocabulary_read(struct v8_vocabulary *vocabulary, struct v8_heap_view *view)
{
	struct source_part *part = must_calloc(1, sizeof(*part));
	struct v8_array scripts = { 0 };
	size_t done_cnt = 0;
	uint32_t listed_at = 0;

	for (size_t i = 0; i < SCRIPTS_MAX && done_cnt < UNITS_MAX && v8_view_go_on(view, 0); i++) {
		/* The list itself may move. */
		if (!i || listed_at != view->gc_cnt) {
			if (!v8_view_refresh(view))
				break;
			listed_at = view->gc_cnt;
			v8_isolate_scripts(&view->isolate, &scripts);
		}
		if (i >= scripts.cnt)
			break;

		uint64_t script = v8_array_get(&view->isolate.memory, &scripts, i);
		bool is_last = !v8_is_pointer(script);

		for (part->from = 0; !is_last && done_cnt < UNITS_MAX &&
				     read_part(view, script, part) && v8_view_go_on(view, 0);) {
			is_last = part->from + part->cnt == part->source_cnt;
			part->from +=
				v8_vocabulary_add(vocabulary, part->units, part->cnt, is_last);
			done_cnt += part->cnt;
		}
	}
	free(part);
}

void v8_vocabulary_release(struct v8_vocabulary *vocabulary)
{
	word_table_release(&vocabulary->words);
}
