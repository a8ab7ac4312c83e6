/*
 * Finds what a function was called before it was compiled or minified.
 * V8 starts a function at the parenthesis before its parameters, or at the start of an arrow
 * function. tsc and esbuild have a segment just there, so the name is read backwards from it;
 * terser has one only on the name or the keyword before, so it is read forwards. This is no parser:
 * it knows the usual ways to write a function's head, and gives up on the rest.
 */
#include "symbols/source_map/script_map.h"

#include <ctype.h>
#include <stdio.h>

#include "core/text.h"

/* How far from a function's start anything is looked for. */
#define HEAD_MAX_SZ 512
#define CLASS_BODY_MAX_SZ (64 * KIB)

/* What esbuild's keepNames, and so tsx, wraps a function in. The two share one segment. */
#define NAME_KEEPER "__name("
#define PURE_NAME_KEEPER "/* @__PURE__ */ " NAME_KEEPER

struct word {
	const char *start, *end;
};

/* Lists of words, each between spaces. */
static const char KEYWORDS[] =
	" async await case catch class default do else extends for function"
	" if implements in new of return switch throw typeof void while yield ";
static const char MODIFIERS[] = " abstract accessor const declare default export let override"
				" private protected public readonly static var ";

static bool is_word_byte(char c)
{
	return isalnum((unsigned char)c) || c == '_' || c == '$' || c == '#' || (c & 0x80);
}

static size_t word_sz(struct word word)
{
	return (size_t)(word.end - word.start);
}

static bool word_in(struct word word, const char *list)
{
	for (const char *at = list; word_sz(word) && (at = strchr(at, ' ')); at++)
		if (!strncmp(at + 1, word.start, word_sz(word)) && at[1 + word_sz(word)] == ' ')
			return true;
	return false;
}

static const char *skip_blanks(const char *at)
{
	return at + strspn(at, " \t");
}

static struct word word_after(const char *at)
{
	struct word word = { skip_blanks(at), skip_blanks(at) };

	while (is_word_byte(*word.end))
		word.end++;
	return word;
}

/* In all that reads backwards, `floor` is the first byte that may be read. */
static const char *skip_back(const char *floor, const char *at, const char *bytes)
{
	while (at > floor && strchr(bytes, at[-1]))
		at--;
	return at;
}

static bool follows(const char *floor, const char *at, const char *bytes)
{
	return at > floor && strchr(bytes, at[-1]);
}

static struct word word_before(const char *floor, const char *at)
{
	struct word word = { .end = skip_back(floor, at, " \t") };

	for (word.start = word.end; word.start > floor && is_word_byte(word.start[-1]);)
		word.start--;
	return word;
}

static const char *line_start(const char *floor, const char *at)
{
	while (at > floor && at[-1] != '\n')
		at--;
	return at;
}

/* The end of the token before, which may be on an earlier line. `floor` if it may be a comment. */
static const char *token_end_before(const char *floor, const char *at)
{
	const char *end = skip_back(floor, at, " \t\r\n"), *line = line_start(floor, end);

	if (memchr(end, '\n', (size_t)(at - end)) && memmem(line, (size_t)(end - line), "//", 2))
		return floor;
	return end;
}

/* Goes back over TypeScript's <T, U>, if that is what comes before. */
static const char *skip_type_parameters_back(const char *floor, const char *at)
{
	const char *cursor = skip_back(floor, at, " \t");
	int depth = 0;

	while (cursor - floor >= 2) {
		cursor--;
		depth += (*cursor == '>' && cursor[-1] != '=') - (*cursor == '<');
		if (depth <= 0)
			return *cursor == '<' ? cursor : at;
	}
	return at;
}

static bool put_name(const char *prefix, struct word name, char out[FUNCTION_NAME_SZ])
{
	char raw[FUNCTION_NAME_SZ];

	if (!word_sz(name) || isdigit((unsigned char)*name.start) ||
	    strlen(prefix) + word_sz(name) >= sizeof(raw))
		return false;
	snprintf(raw, sizeof(raw), "%s%.*s", prefix, (int)word_sz(name), name.start);
	text_copy_valid(out, FUNCTION_NAME_SZ, raw);
	return true;
}

/* `const name: Type =`, all on the line of `equals`. */
static bool name_typed_variable(const char *floor, const char *equals, char *out)
{
	struct word name = word_after(line_start(floor, equals));
	int depth = 0;

	if (!word_in(name, MODIFIERS) && !follows(floor, skip_back(floor, name.start, " \t"), "\n"))
		return false;
	while (word_in(name, MODIFIERS))
		name = word_after(name.end);

	const char *at = skip_blanks(name.end + strspn(name.end, "?!"));

	if (*at != ':')
		return false;
	for (; at < equals; at++) {
		if (at[0] == '=' && at[1] == '>')
			at++;
		else if (strchr("([{<", *at))
			depth++;
		else if (strchr(")]}>", *at))
			depth--;
		else if (!depth && strchr("=;,", *at))
			return false;
	}
	return !depth && put_name("", name, out);
}

/* `name =` or `a.b.name =`. */
static bool name_assigned(const char *floor, const char *equals, char *out)
{
	struct word name = word_before(floor, equals);

	while (word_sz(name) && follows(floor, name.start, ".")) {
		struct word owner = word_before(floor, name.start - 1);

		if (!word_sz(owner) || word_in(owner, " this "))
			return put_name("", name, out);
		name.start = owner.start;
	}
	if (name_typed_variable(floor, equals, out))
		return true;
	/* After anything else the word may be the end of a type. */
	if (name.start == floor ||
	    follows(floor, skip_back(floor, name.start, " \t"), "\n;,{}()=") ||
	    word_in(word_before(floor, name.start), MODIFIERS))
		return put_name("", name, out);
	return false;
}

/* A function expression that starts at `start` is called after what it is assigned to. */
static bool name_binding(const char *floor, const char *start, char *out)
{
	struct word before = word_before(floor, start);
	const char *end =
		token_end_before(floor, word_in(before, " async ") ? before.start : start);

	if (follows(floor, end, "="))
		return name_assigned(floor, end - 1, out);
	if (!follows(floor, end, ":"))
		return false;

	struct word key = word_before(floor, end - 1);

	/* A colon may also be that of `a ? b : c`. */
	return follows(floor, token_end_before(floor, key.start), "{,") && put_name("", key, out);
}

static bool name_class(const char *floor, struct word keyword, char *out)
{
	struct word name = word_after(keyword.end);

	if (word_sz(name) && !word_in(name, KEYWORDS))
		return put_name("", name, out);
	return name_binding(floor, keyword.start, out);
}

/* A constructor's class is declared on the nearest line above that is indented less. */
static bool name_constructor(const char *text, struct word constructor, char *out)
{
	const char *floor =
		constructor.start - MIN((size_t)(constructor.start - text), CLASS_BODY_MAX_SZ);
	const char *line = line_start(floor, constructor.start);
	size_t indent_sz = strspn(line, " \t");

	if (line + indent_sz != constructor.start && !word_in(word_after(line), MODIFIERS))
		return false;
	while (line > floor) {
		line = line_start(floor, line - 1);
		if (strspn(line, " \t") >= indent_sz || strchr("\r\n{", *skip_blanks(line)))
			continue;

		struct word word = word_after(line);

		while (word_in(word, MODIFIERS))
			word = word_after(word.end);
		if (*skip_blanks(word.end) == '=')
			word = word_after(skip_blanks(word.end) + 1);
		return word_in(word, " class ") && name_class(floor, word, out);
	}
	return false;
}

/* `name` stands right before the parameters. */
static bool name_declared(const char *text, const char *floor, struct word name, char *out)
{
	struct word before = word_before(floor, name.start);

	if (word_in(name, " constructor "))
		return name_constructor(text, name, out);
	if (word_in(name, KEYWORDS) || follows(floor, name.start, "."))
		return false;
	if (word_in(before, " get "))
		return put_name("get ", name, out);
	return put_name(word_in(before, " set ") ? "set " : "", name, out);
}

/* `at` is the start of the parameters, or of the type parameters. */
static bool name_before_parameters(const char *text, const char *floor, const char *at, char *out)
{
	const char *start = skip_type_parameters_back(floor, at);
	struct word before = word_before(floor, skip_back(floor, start, " \t*"));

	if (word_in(before, " function "))
		return name_binding(floor, before.start, out);
	if (word_sz(before) && !word_in(before, " async "))
		return name_declared(text, floor, before, out);
	return name_binding(floor, start, out);
}

static bool name_after_keyword(const char *floor, struct word keyword, char *out)
{
	struct word name = word_after(keyword.end + strspn(keyword.end, " \t*"));

	return word_sz(name) ? put_name("", name, out) : name_binding(floor, keyword.start, out);
}

static bool starts_parameters(const char *at)
{
	return *skip_blanks(at) == '(' || *skip_blanks(at) == '<';
}

/* A minifier drops the parentheses of `(a: A) =>`, so that the function starts at its parameter. */
static bool name_around_parameter(const char *floor, struct word parameter, char *out)
{
	const char *after = skip_blanks(parameter.end);
	const char *end = token_end_before(floor, parameter.start);

	return word_sz(parameter) && *after && strchr(":?),", *after) && follows(floor, end, "(") &&
	       name_binding(floor, skip_type_parameters_back(floor, end - 1), out);
}

/* `first` is empty where the text starts with no word. */
static bool may_start_arrow(struct word first)
{
	return starts_parameters(first.start) || word_in(first, " async ") ||
	       text_starts_with(skip_blanks(first.end), "=>");
}

bool function_name_from_text(struct listing_place place, uint32_t distance,
			     const char *generated_name, char out[FUNCTION_NAME_SZ])
{
	const char *floor = place.at - MIN(place.at - place.text, HEAD_MAX_SZ);
	struct word first = word_after(place.at), word = first;
	size_t name_sz = strlen(generated_name);
	/* The most generated code that can lie between the segment and the function. */
	size_t head_sz = strlen("function* ") + name_sz;
	size_t name_keeper_sz =
		strlen(distance < strlen(PURE_NAME_KEEPER) ? NAME_KEEPER : PURE_NAME_KEEPER);

	while (word_in(word, " export default "))
		word = word_after(word.end);
	if (word_in(word, " async ")) {
		head_sz += strlen("async ");
		word = word_after(word.end);
	}
	if (word_in(word, " function "))
		return (distance <= head_sz ||
			distance == name_keeper_sz + (size_t)(word.end - first.start)) &&
		       name_after_keyword(floor, word, out);
	if (distance == name_keeper_sz && may_start_arrow(first))
		return name_binding(floor, skip_type_parameters_back(floor, first.start), out);
	if (distance)
		return (distance <= name_sz || distance == word_sz(first)) &&
		       starts_parameters(first.end) && name_declared(place.text, floor, first, out);
	if (word_in(word, " class "))
		return name_class(floor, word, out);
	if (starts_parameters(place.at))
		return name_before_parameters(place.text, floor, place.at, out);
	return may_start_arrow(first) ? name_binding(floor, first.start, out)
				      : name_around_parameter(floor, first, out);
}

bool function_name_from_names(const struct map_document *document, struct map_point defined_at,
			      const char *generated_name, char out[FUNCTION_NAME_SZ])
{
	struct word name = word_after(generated_name);
	struct map_match token;

	/* The names of properties, which have dots or spaces in them, are not minified. */
	if (!word_sz(name) || *name.end || !defined_at.column)
		return false;
	defined_at.column--;
	if (!map_document_find(document, defined_at, &token))
		return false;

	size_t head_sz = (size_t)token.distance + 1;

	if (head_sz != word_sz(name) && head_sz != word_sz(name) + strlen("=") &&
	    head_sz != word_sz(name) + strlen(" = "))
		return false;

	char *listed = map_document_name(document, token.name);

	name = word_after(listed ?: "");

	bool is_named = !*name.end && !word_in(name, " constructor ") && put_name("", name, out);

	free(listed);
	return is_named;
}
