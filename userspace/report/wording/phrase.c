/* Fills evidence into the patterns of cause_wording.c. */
#include "core/text.h"
#include "userspace/report/terminal.h"
#include "userspace/report/view.h"
#include "userspace/report/wording/input_wording.h"
#include "userspace/report/wording/wording.h"

/* A longer path or pattern would push the advice off the screen; JSON's evidence has it whole. */
#define VALUE_COLUMNS_MAX 160
#define CALLBACK_COLUMNS_MAX 40

static char *list_lines(const struct evidence *evidence)
{
	const char *noun = evidence->lines[1] ? "lines" : "line";
	char *list = NULL;

	for (size_t i = 0; i < EVIDENCE_LIST_MAX && evidence->lines[i]; i++)
		format_append(&list, "%s %u", i ? "," : noun, evidence->lines[i]);
	return list;
}

char *wording_line(const struct frame *frame)
{
	char *text = terminal_clip(view_function_name(frame), CALLBACK_COLUMNS_MAX);
	uint32_t line = view_position(frame).line;

	return frame->url && line
		       ? format_append(&text, " (%s:%u)", text_basename(frame->url), line)
		       : text;
}

static char *list_callbacks(const struct evidence *evidence)
{
	char *list = NULL;

	for (size_t i = 0; i < EVIDENCE_LIST_MAX && evidence->callbacks[i]; i++)
		list = list ? format_join(list, ", ", wording_line(evidence->callbacks[i]))
			    : wording_line(evidence->callbacks[i]);
	return list;
}

static struct figure format_number(enum evidence_number which, uint64_t value)
{
	if (evidence_units[which] == NUMBER_OF_NS)
		return format_duration(value);
	return evidence_units[which] == NUMBER_OF_BYTES ? format_bytes(value) : format_count(value);
}

/* The evidence under `key` in words; NULL if it is not known. */
static char *phrase_value(const struct evidence *evidence, const char *key)
{
	if (text_equals(key, "calledPackage") && !evidence->texts[EVIDENCE_CALLED_PACKAGE])
		key = "package";
	for (enum evidence_text i = 0; i < EVIDENCE_TEXT_CNT; i++)
		if (text_equals(key, evidence_text_keys[i]) && evidence->texts[i] &&
		    evidence->texts[i][0])
			return terminal_clip(evidence->texts[i], VALUE_COLUMNS_MAX);
	for (enum evidence_number i = 0; i < EVIDENCE_NUMBER_CNT; i++)
		if (text_equals(key, evidence_number_keys[i]) && evidence->numbers[i])
			return must_strdup(format_number(i, evidence->numbers[i]).text);
	if (text_equals(key, "input"))
		return input_phrase(evidence);
	if (text_equals(key, "growth"))
		return growth_sentence(evidence);
	if (text_equals(key, "lines"))
		return list_lines(evidence);
	if (text_equals(key, "callbacks"))
		return list_callbacks(evidence);
	if (text_equals(key, "caller") && evidence->caller)
		return wording_line(evidence->caller);
	return NULL;
}

/* Fills in `part`, which has no brackets and is overwritten. NULL if one of its keys is not known.
 */
static char *fill_part(char *part, const struct evidence *evidence)
{
	char *text = must_strdup(strsep(&part, "{"));

	while (part) {
		char *value = phrase_value(evidence, strsep(&part, "}"));

		if (!value) {
			free(text);
			return NULL;
		}
		format_append(&text, "%s%s", value, part ? strsep(&part, "{") : "");
		free(value);
	}
	return text;
}

char *phrase_fill(const char *pattern, const struct evidence *evidence)
{
	char *copy = must_strdup(pattern), *rest = copy, *text = NULL;

	for (bool optional = false; rest; optional = !optional) {
		char *part = fill_part(strsep(&rest, "[]"), evidence);

		if (!part && !optional) {
			free(text);
			text = NULL;
			break;
		}
		format_append(&text, "%s", part ?: "");
		free(part);
	}
	free(copy);
	return text;
}

char *wording_cause_and_line(const struct blame *blame)
{
	bool has_line = blame->culprit && !blame_clears_code(blame);

	return format_join(must_strdup(cause_names[blame->cause]), " in ",
			   has_line ? wording_line(blame->culprit) : NULL);
}
