/*
 * One line of a perf map: "START SIZE NAME", with the names that Node 18 to 26 write.
 * JS:*'hot /app/a.js:1:13        a function; Node 18 says LazyCompile or Function, with no column
 * Eval:~ /app/a.js:1:1           the top level of a script
 * RegExp:a+b                     on Node 26: RegExp.< src: 'a+b' flags: 'g'
 * Builtin:ArrayPrototypeShift
 */
#include "symbols/perf_map/perf_map.h"

#include <ctype.h>

#include "core/memory.h"
#include "core/text.h"

#define BLANKS " \t"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define POSITION_DIGITS_MAX 9

static char *take_hex(char *at, uint64_t *out)
{
	at += strspn(at, BLANKS);
	if (!isxdigit((unsigned char)*at))
		return NULL;
	*out = strtoull(at, &at, 16);
	return isblank((unsigned char)*at) ? at : NULL;
}

char *perf_map_line_split(char *line, uint64_t *start, uint64_t *sz)
{
	char *at = take_hex(line, start);

	at = at ? take_hex(at, sz) : NULL;
	if (!at || *sz > UINT32_MAX || *start > UINT64_MAX - *sz)
		return NULL;
	at += strspn(at, BLANKS);
	return *at ? at : NULL;
}

/* Cuts ":NUMBER" off the end. */
static bool take_last_number(char *text, uint32_t *out)
{
	char *colon = strrchr(text, ':');
	size_t digit_cnt = colon ? strspn(colon + 1, "0123456789") : 0;

	if (!digit_cnt || digit_cnt > POSITION_DIGITS_MAX || colon[1 + digit_cnt])
		return false;
	*out = (uint32_t)strtoul(colon + 1, NULL, 10);
	*colon = '\0';
	return true;
}

/* Tiers: ~ interpreted, ^ baseline, + Maglev, * TurboFan; o is OSR, ' is context-specialised. */
static char *skip_tier(char *at)
{
	char *mark = at + (*at == 'o');

	if (*mark == '+' || *mark == '*')
		return mark + 1 + (mark[1] == '\'');
	return at + (*at == '~' || *at == '^');
}

static bool starts_url(const char *at)
{
	return *at == '/' || text_starts_with(at, "node:") || text_starts_with(at, "data:") ||
	       text_starts_with(at + strspn(at, LETTERS "-"), "://");
}

/* Both sides may hold spaces, as in "get size /srv/my app/a.js" or "GET /users /srv/a.js". */
static char *space_before_url(char *text)
{
	if (*text == ' ')
		return text;
	for (size_t i = strlen(text); i--;)
		if (text[i] == ' ' && starts_url(text + i + 1))
			return text + i;
	return strrchr(text, ' ');
}

static bool describe_function(char *text, struct js_site *out)
{
	uint32_t last, before;

	if (!strchr(text, ' ') || !take_last_number(text, &last))
		return false;
	out->defined_at = take_last_number(text, &before) ? (struct position){ before, last }
							  : (struct position){ last, 0 };

	char *space = space_before_url(text);

	*space = '\0';
	out->kind = JS_SITE_SCRIPT;
	out->name = text;
	out->url = space + 1;
	return true;
}

static const char *regex_pattern(char *text)
{
	static const char before[] = " src: '", after[] = "' flags: '";

	if (*text == ':')
		return text + 1;

	char *pattern = strstr(text, before), *end = NULL;

	if (!pattern)
		return "";
	pattern += strlen(before);
	for (char *at = pattern; (at = strstr(at, after)); at++)
		end = at;
	if (end)
		*end = '\0';
	return pattern;
}

static bool is_function_tag(const char *name)
{
	static const char *const tags[] = {
		"JS:", "LazyCompile:", "Function:", "InterpretedFunction:", "Script:", "Eval:",
	};

	for (size_t i = 0; i < ARRAY_SIZE(tags); i++)
		if (text_starts_with(name, tags[i]))
			return true;
	return false;
}

void perf_map_line_describe(char *name, struct js_site *out)
{
	char *after_tag = name + strspn(name, LETTERS);

	*out = (struct js_site){
		.kind = JS_SITE_BUILTIN, .name = name, .url = "", .script_id = -1
	};
	if (text_starts_with(name, "RegExp:") || text_starts_with(name, "RegExp.")) {
		out->kind = JS_SITE_REGEX;
		out->name = regex_pattern(after_tag);
	} else if (is_function_tag(name)) {
		char *text = skip_tier(after_tag + 1);

		/* WebAssembly has a function's tag, but no position. */
		if (!describe_function(text, out))
			out->name = text;
	} else if (after_tag[0] == ':' && after_tag[1] != ':') {
		out->name = after_tag + 1;
	}
}
