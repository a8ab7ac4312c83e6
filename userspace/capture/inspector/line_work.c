#include "userspace/capture/inspector/line_work.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdio.h>

#include "core/memory.h"
#include "core/text.h"

#define CODE_MAX_SZ 4096

/*
 * The patterns are shell globs. They are matched against the line with a space at each end, each
 * string replaced by " and each regular expression by /. A weak rule counts only if no other fits.
 */
static const struct rule {
	const char *pattern;
	enum line_work work;
	bool weak;
} rules[] = {
	{ "*[!a-zA-Z0-9_$]JSON.parse(*", WORK_JSON_PARSE, false },
	{ "*[!a-zA-Z0-9_$]JSON.stringify(*", WORK_JSON_STRINGIFY, false },
	{ "*[!a-zA-Z0-9_$]Atomics.wait(*", WORK_ATOMICS_WAIT, false },
	{ "*.test(*", WORK_REGEX, false },
	{ "*.exec(*", WORK_REGEX, false },
	{ "*.match(*", WORK_REGEX, false },
	{ "*.matchAll(*", WORK_REGEX, false },
	{ "*.search(*", WORK_REGEX, false },
	{ "*.replace(/*", WORK_REGEX, false },
	{ "*.replaceAll(/*", WORK_REGEX, false },
	{ "*.split(/*", WORK_REGEX, false },
	{ "*[!a-zA-Z0-9_$]throw *", WORK_ERROR, false },
	{ "*new *Error(*", WORK_ERROR, false },
	{ "*.captureStackTrace(*", WORK_ERROR, false },

	/* The argument may be a regular expression. */
	{ "*.replace([!\"]*", WORK_AMBIGUOUS, true },
	{ "*.replaceAll([!\"]*", WORK_AMBIGUOUS, true },
	{ "*.split([!\"]*", WORK_AMBIGUOUS, true },
	/* One of the builtins above, under another name or in a subclass of Error. */
	{ "*[!a-zA-Z0-9_$]parse[()]*", WORK_AMBIGUOUS, true },
	{ "*[!a-zA-Z0-9_$]stringify[()]*", WORK_AMBIGUOUS, true },
	{ "*[!a-zA-Z0-9_$]wait(*", WORK_AMBIGUOUS, true },
	{ "*[!a-zA-Z0-9_$]super(*", WORK_AMBIGUOUS, true },
	{ "*.stack[!.[a-zA-Z0-9_$]*", WORK_AMBIGUOUS, true },
	/* Promise jobs that never yield look like this. */
	{ "*[!a-zA-Z0-9_$]await *", WORK_AMBIGUOUS, true },
};

/* Other builtins that can take long, and so compete with those above. */
static const char *const rivals[] = {
	".sort(", ".toSorted(", ".indexOf(", ".includes(", ".shift(", ".splice(", ".toLocale",
};

/* With these, the time may go to a condition rather than to the throw. */
static const char *const conditions[] = { "if ", "if(", "?", "&&", "||" };

struct line_code {
	char text[CODE_MAX_SZ];
	size_t sz;
	size_t regex_cnt, statement_cnt;
};

static void put(struct line_code *code, char c)
{
	if (code->sz < sizeof(code->text) - 1)
		code->text[code->sz++] = c;
}

/* Returns where a string, or a part of a template, ends. */
static const char *skip_string(const char *at, char quote)
{
	for (; *at && *at != quote && !(quote == '`' && text_starts_with(at, "${")); at++)
		at += at[0] == '\\' && at[1];
	return at;
}

/* Returns the closing slash; NULL if there is none. */
static const char *skip_regex(const char *at)
{
	bool in_class = false;

	for (; *at && (in_class || *at != '/'); at++) {
		if (at[0] == '\\' && at[1])
			at++;
		else if (*at == '[' || *at == ']')
			in_class = *at == '[';
	}
	return *at ? at : NULL;
}

/* A slash after a value divides. */
static bool expects_value(const struct line_code *code)
{
	static const char keyword[] = "return";
	size_t sz = code->sz;

	while (sz && code->text[sz - 1] == ' ')
		sz--;
	return !sz || strchr("(,=:[!&|?{;>", code->text[sz - 1]) ||
	       (sz >= strlen(keyword) &&
		text_starts_with(code->text + sz - strlen(keyword), keyword));
}

/* Returns what follows the comment or literal at `at`; `at` itself if none starts there. */
static const char *skip_text(struct line_code *code, const char *at, size_t *template_depth,
			     struct line_reading *reading)
{
	bool resumes_template = *at == '}' && *template_depth;
	const char *end;

	if (text_starts_with(at, "//"))
		return at + strlen(at);
	if (text_starts_with(at, "/*")) {
		end = strstr(at + 2, "*/");
		return end ? end + 2 : at + strlen(at);
	}
	if (*at == '/' && expects_value(code)) {
		end = skip_regex(at + 1);
		if (!end)
			return at;
		snprintf(reading->regex, sizeof(reading->regex), "%.*s", (int)(end - at - 1),
			 at + 1);
		code->regex_cnt++;
		put(code, '/');
		return end + 1;
	}
	if (!resumes_template && !strchr("'\"`", *at))
		return at;
	end = skip_string(at + 1, *(resumes_template ? "`" : at));
	*template_depth += (size_t)(*end == '$') - resumes_template;
	put(code, '"');
	return end + (*end == '$' ? 2 : *end != 0);
}

static void strip_texts(const char *at, struct line_code *code, struct line_reading *reading)
{
	size_t template_depth = 0;
	long parentheses = 0;
	bool in_statement = false;

	put(code, ' ');
	while (*at) {
		const char *next = skip_text(code, at, &template_depth, reading);
		char c = *at;

		if (next != at) {
			at = next;
			continue;
		}
		parentheses += (c == '(') - (c == ')');
		code->statement_cnt += !in_statement && isalpha((unsigned char)c);
		in_statement =
			c == ';' ? parentheses > 0 : in_statement || isalpha((unsigned char)c);
		put(code, isspace((unsigned char)c) ? ' ' : c);
		at++;
	}
	put(code, ' ');
}

static bool has_any(const struct line_code *code, const char *const *texts, size_t cnt)
{
	for (size_t i = 0; i < cnt; i++)
		if (strstr(code->text, texts[i]))
			return true;
	return false;
}

static enum line_work work_by_rules(const struct line_code *code)
{
	enum line_work work = WORK_PLAIN;

	for (const struct rule *rule = rules; rule < rules + ARRAY_SIZE(rules); rule++) {
		bool both_json = work == WORK_JSON_PARSE && rule->work == WORK_JSON_STRINGIFY;

		if (fnmatch(rule->pattern, code->text, 0) != 0)
			continue;
		if (work == WORK_PLAIN)
			work = rule->work;
		else if (!rule->weak && rule->work != work && !both_json)
			return WORK_AMBIGUOUS;
	}
	return work;
}

struct line_reading line_read(const char *text, bool whole)
{
	struct line_reading reading = { 0 };
	struct line_code code = { 0 };

	strip_texts(text, &code, &reading);
	reading.work = work_by_rules(&code);
	if (reading.work != WORK_PLAIN &&
	    (!whole || code.statement_cnt > 1 || has_any(&code, rivals, ARRAY_SIZE(rivals)) ||
	     (reading.work == WORK_ERROR && has_any(&code, conditions, ARRAY_SIZE(conditions)))))
		reading.work = WORK_AMBIGUOUS;
	if (reading.work != WORK_REGEX || code.regex_cnt != 1)
		reading.regex[0] = '\0';
	return reading;
}
