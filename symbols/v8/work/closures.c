#include "symbols/v8/work/closures.h"

#include <ctype.h>

#include "symbols/v8/objects/strings.h"

#define SCOPES_MAX 6
/* A scope with more variables is that of a bundled module. */
#define SLOTS_MAX 72
#define TEXT_MAX_CNT 8192
#define LEAD_IN_CNT 96

enum text_part {
	TEXT_OWN, /* its start, if it is long */
	TEXT_BEFORE,
};

/* Of a function's source, with a sign in place of all that is not ASCII. */
static bool read_text(struct v8_values *values, uint64_t function, uint64_t script_word,
		      enum text_part part, char out[TEXT_MAX_CNT + 1])
{
	struct v8_memory *memory = v8_values_memory(values);
	struct v8_object script, source;
	uint16_t units[TEXT_MAX_CNT];
	int32_t start, end;

	if (!v8_closure_range(values, function, &start, &end) || start < 0 || end < start ||
	    !v8_value_read(values, script_word, &script) ||
	    !v8_string_open(memory, v8_word(&script, memory->layout->script.source), &source))
		return false;
	if (part == TEXT_BEFORE) {
		end = start;
		start = MAX(start - LEAD_IN_CNT, 0);
	}

	size_t cnt = MIN((size_t)(end - start), TEXT_MAX_CNT);

	if (!v8_string_units(memory, &source, (size_t)start, cnt, units))
		return false;
	for (size_t i = 0; i < cnt; i++)
		out[i] = (char)(units[i] && units[i] <= '~' ? units[i] : '_');
	out[cnt] = '\0';
	return true;
}

static bool is_of_name(char byte)
{
	return isalnum((unsigned char)byte) || byte == '_' || byte == '$';
}

/* As a word of its own, and not as a property. */
static bool has_name(const char *text, const char *name)
{
	size_t sz = strlen(name);

	for (const char *at = text; sz && (at = strstr(at, name)); at++) {
		bool is_property = at > text + 1 && at[-1] == '.' && at[-2] != '.';

		if ((at == text || !is_of_name(at[-1])) && !is_of_name(at[sz]) && !is_property)
			return true;
	}
	return false;
}

void captured_read(struct v8_values *values, uint64_t function, uint64_t context,
		   struct captured_values *out)
{
	char text[TEXT_MAX_CNT + 1];
	struct v8_closure closure;
	struct v8_context scope;
	bool has_text = false;

	out->cnt = 0;
	if (!v8_closure_read(values, function, &closure) || !closure.script)
		return;
	context = context ?: closure.context;
	for (int depth = 0; depth < SCOPES_MAX && v8_context_read(values, context, &scope) &&
			    !scope.is_top_level && scope.slot_cnt <= SLOTS_MAX;
	     depth++, context = scope.previous) {
		uint64_t slots[SLOTS_MAX];
		size_t cnt = v8_context_slots(values, &scope, slots, SLOTS_MAX);

		if (!has_text &&
		    !(has_text = read_text(values, function, closure.script, TEXT_OWN, text)))
			return;
		for (size_t slot = 0; slot < cnt && out->cnt < CAPTURED_MAX; slot++) {
			const char *name = v8_is_pointer(slots[slot])
						   ? v8_variable_name(values, &scope, slot)
						   : NULL;

			if (!name)
				continue;
			out->items[out->cnt] = slots[slot];
			out->uses[out->cnt++] = !has_name(text, name) ? VARIABLE_UNUSED
						: v8_variable_may_change(values, &scope, slot)
							? VARIABLE_CHANGING
							: VARIABLE_FIXED;
		}
	}
}

/* Whether a text ends in ").then(", and then perhaps in "async function name". */
static bool ends_in_chained_then(const char *text)
{
	static const char call[] = ".then(";
	size_t sz = strlen(text);

	while (sz && (is_of_name(text[sz - 1]) || isspace((unsigned char)text[sz - 1])))
		sz--;
	if (sz < strlen(call) || strncmp(text + (sz -= strlen(call)), call, strlen(call)) != 0)
		return false;
	while (sz && isspace((unsigned char)text[sz - 1]))
		sz--;
	return sz && text[sz - 1] == ')';
}

enum then_kind then_kind_of(struct v8_values *values, uint64_t handler)
{
	char text[TEXT_MAX_CNT + 1];
	struct v8_closure closure;
	struct v8_object shared;

	if (!v8_closure_read(values, handler, &closure))
		return THEN_NO_FUNCTION;
	if (!closure.script ||
	    (v8_value_read(values, closure.ids.shared, &shared) &&
	     v8_uint16(&shared, v8_values_memory(values)->layout->shared.length)))
		return THEN_TAKES_RESULT;
	return read_text(values, handler, closure.script, TEXT_BEFORE, text) &&
			       ends_in_chained_then(text)
		       ? THEN_FOLLOWS_CALL
		       : THEN_FOLLOWS_ANY;
}
