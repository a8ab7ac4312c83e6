#include "userspace/capture/pending/awaited.h"

#include <ctype.h>
#include <stdio.h>

#include "core/text.h"

#define QUOTES "'\"`"

static bool is_of_name(char byte)
{
	return isalnum((unsigned char)byte) || byte == '_' || byte == '$' || byte == '#';
}

/* Each of these two returns the end of the line, if that comes first. */
static const char *skip_string(const char *at)
{
	char quote = *at++;

	for (; *at && *at != quote; at++)
		at += *at == '\\' && at[1];
	return at + (*at != '\0');
}

static const char *skip_brackets(const char *at)
{
	size_t depth = 0;

	do {
		depth += strchr("([{", *at) != NULL;
		depth -= strchr(")]}", *at) != NULL;
		at = strchr(QUOTES, *at) ? skip_string(at) : at + 1;
	} while (depth && *at);
	return at;
}

/* Gives the stream in "(const chunk of stream)". */
static const char *skip_loop_variable(const char *at)
{
	for (at += *at == '('; *at && !text_starts_with(at, " of ");)
		at = strchr("([{" QUOTES, *at) ? skip_brackets(at) : at + 1;
	return *at ? at + strlen(" of ") : at;
}

/* What follows the line's only `await`; else NULL. Compiled to a generator, it is a `yield`. */
static const char *find_operand(const char *line)
{
	const char *found = NULL;

	for (const char *at = line; *at && !text_starts_with(at, "//");) {
		const char *word = at;

		while (is_of_name(*at))
			at++;
		if (at == word) {
			at = strchr(QUOTES, *at) ? skip_string(at) : at + 1;
		} else if ((size_t)(at - word) == strlen("await") &&
			   (word == line || word[-1] != '.') &&
			   (text_starts_with(word, "await") || text_starts_with(word, "yield"))) {
			if (found)
				return NULL;
			found = at + strspn(at, " \t");
			if (word >= line + strlen("for ") &&
			    text_starts_with(word - strlen("for "), "for "))
				found = skip_loop_variable(found);
		}
	}
	return found;
}

void awaited_expression(const char *line, char *out, size_t out_sz)
{
	const char *at = line ? find_operand(line) : NULL;
	size_t used = 0;

	out[0] = '\0';
	if (!at || !is_of_name(*at) || isdigit((unsigned char)*at))
		return;
	while (*at) {
		const char *piece = at, *group = strchr("([`", *at);
		size_t sz = 1;

		if (group) {
			piece = *at == '(' ? "()" : *at == '[' ? "[]" : "``";
			sz = 2;
			at = skip_brackets(at);
		} else if (*at == '<' && is_of_name(at[1]) && strstr(at, ">(")) {
			/* TypeScript's arguments. */
			at = strstr(at, ">(") + 1;
			continue;
		} else if (is_of_name(*at) || *at == '.' || text_starts_with(at, "?.") ||
			   text_starts_with(at, "!.") || (*at == ' ' && text_equals(out, "new"))) {
			at++;
		} else {
			return;
		}
		if (used + sz >= out_sz) {
			out[0] = '\0';
			return;
		}
		memcpy(out + used, piece, sz);
		out[used += sz] = '\0';
	}
}
