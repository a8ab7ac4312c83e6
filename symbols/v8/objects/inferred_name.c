#include "symbols/v8/objects/inferred_name.h"

#include <ctype.h>

#include "core/memory.h"
#include "core/text.h"

static const char PROTOTYPE[] = ".prototype.";

static bool is_word_byte(char c)
{
	return isalnum((unsigned char)c) || c == '_' || c == '$' || c == '#' || (c & 0x80);
}

static const char *skip_blanks_back(const char *lead, const char *at)
{
	while (at > lead && isspace((unsigned char)at[-1]))
		at--;
	return at;
}

static bool opens_call(const char *lead, const char *parenthesis)
{
	const char *end = skip_blanks_back(lead, parenthesis);

	return end > lead && (is_word_byte(end[-1]) || end[-1] == ')' || end[-1] == ']');
}

/* The "=" whose right side the function is, or is a branch of; NULL if there is none. */
static const char *find_assignment(const char *lead)
{
	int depth = 0;

	for (size_t i = strlen(lead); i--;) {
		const char *at = lead + i;

		if (strchr(")]}", *at))
			depth++;
		else if (depth)
			depth -= strchr("([{", *at) != NULL;
		else if (strchr("[{,;", *at) || (*at == '(' && opens_call(lead, at)) ||
			 text_starts_with(at, "=>"))
			break;
		else if (*at == '=' && at[1] != '=' && i && !strchr("=!<>", at[-1]))
			return at;
	}
	return NULL;
}

char *inferred_name_mend(const char *inferred, const char *lead)
{
	const char *end = find_assignment(lead);

	if (!end)
		return must_strdup("");
	while (end > lead && strchr("|&?", end[-1]))
		end--;
	end = skip_blanks_back(lead, end);

	const char *start = end;

	while (start > lead && (is_word_byte(start[-1]) || start[-1] == '.'))
		start--;
	/* V8 knows the class of `this`, and has a word for a computed key. */
	if (start == end || *start == '.' || text_starts_with(start, "this."))
		return must_strdup(inferred);

	char *name = must_format("%.*s", (int)(end - start), start);
	char *prototype = strstr(name, PROTOTYPE);

	if (prototype) {
		const char *rest = prototype + strlen(PROTOTYPE) - 1;

		memmove(prototype, rest, strlen(rest) + 1);
	}
	return name;
}
