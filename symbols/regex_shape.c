#include "symbols/regex_shape.h"

#include <ctype.h>

#include "core/memory.h"
#include "core/text.h"
#include "symbols/v8/v8.h"

/* The usual mark, ***, would read as a repeat. */
#define MARK "…"
/* A run of no more signs than this, such as :\/\/, is a separator. */
#define SEPARATOR_MAX 3
#define COUNT_DIGITS_MAX 4
#define SEARCHED_SCRIPTS_MAX 3
/* A pattern of this size may have been cut when it was read. */
#define CUT_SZ 100

static bool is_in(char byte, const char *set)
{
	return byte && strchr(set, byte);
}

/* Of {2}, {2,} or {2,5}; 0 if it is none. */
static size_t count_sz(const char *at)
{
	static const char digits[] = "0123456789";
	size_t least_sz = strspn(at + 1, digits), sz = 1 + least_sz;
	size_t most_sz = at[sz] == ',' ? strspn(at + ++sz, digits) : 0;

	sz += most_sz;
	if (!least_sz || least_sz > COUNT_DIGITS_MAX || most_sz > COUNT_DIGITS_MAX)
		return 0;
	return at[sz] == '}' ? sz + 1 : 0;
}

/* `list` ends with NULL. */
static size_t prefix_sz(const char *at, const char *const *list)
{
	for (; *list; list++)
		if (text_starts_with(at, *list))
			return strlen(*list);
	return 0;
}

/* Of the syntax that starts here; 0 for literal text. */
static size_t syntax_sz(const char *at, bool in_class)
{
	static const char *const ranges[] = { "a-z", "A-Z", "a-f", "A-F", "0-9", "1-9", NULL };
	static const char *const groups[] = { "(?:", "(?=", "(?!", "(?<=", "(?<!", NULL };

	if (*at == '\\')
		return is_in(at[1], "dDwWsSbB") ? 2 : 0;
	if (in_class)
		return prefix_sz(at, ranges) ?: is_in(*at, "]^");
	if (*at == '{')
		return count_sz(at);
	return prefix_sz(at, groups) ?: is_in(*at, "^$.|()[*+?");
}

/* Of the literal text that starts here. Sets whether it may be shown. */
static size_t literal_sz(const char *at, bool in_class, bool *is_separator)
{
	size_t sz = 0, cnt = 0;

	*is_separator = true;
	for (; at[sz] && !syntax_sz(at + sz, in_class); sz++, cnt++) {
		bool is_escaped = at[sz] == '\\' && at[sz + 1];

		sz += is_escaped;
		if (!isascii(at[sz]) ||
		    (isalnum(at[sz]) && !(is_escaped && is_in(at[sz], "nrtfv"))))
			*is_separator = false;
	}
	*is_separator &= in_class || cnt <= SEPARATOR_MAX;
	return sz;
}

void regex_shape(const char *pattern, char *out, size_t out_sz)
{
	bool in_class = false;
	size_t used = 0;

	for (size_t sz; *pattern; pattern += sz) {
		bool is_shown = true;

		sz = syntax_sz(pattern, in_class);
		if (sz)
			in_class = in_class ? *pattern != ']' : *pattern == '[';
		else
			sz = literal_sz(pattern, in_class, &is_shown);

		size_t shown_sz = is_shown ? sz : strlen(MARK);

		if (used + shown_sz >= out_sz)
			break;
		memcpy(out + used, is_shown ? pattern : MARK, shown_sz);
		used += shown_sz;
	}
	out[used] = '\0';
}

static bool is_literal(struct v8_reader *reader, struct stack stack, const char *pattern)
{
	char *literal = must_format("/%s%s", pattern, strlen(pattern) < CUT_SZ ? "/" : "");
	const char *searched = NULL;
	bool is_found = false;

	for (size_t i = 0, cnt = 0; i < stack.cnt && cnt < SEARCHED_SCRIPTS_MAX && !is_found; i++) {
		const struct frame *frame = stack.frames[i];
		const char *path = frame->generated_url ?: frame->url;

		if (frame->kind != FRAME_JS || !path || text_equals(path, searched))
			continue;
		is_found = v8_reader_has_text(reader, path, literal);
		searched = path;
		cnt++;
	}
	free(literal);
	return is_found;
}

void regex_shown(struct v8_reader *reader, struct stack stack, const char *pattern, char *out,
		 size_t out_sz)
{
	regex_shape(pattern, out, out_sz);
	if (!text_equals(out, pattern) && is_literal(reader, stack, pattern))
		text_copy_valid(out, out_sz, pattern);
}
