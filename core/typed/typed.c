#include "core/typed/typed.h"

#include <ctype.h>

#include "core/memory.h"
#include "core/text.h"

static const struct {
	const char *typed, *plain;
} lookalikes[] = {
	{ "\t", " " },	   { "\r", " " },     { "\n", " " },	  { "\xc2\xa0", " " },
	{ "\u2009", " " }, { "\u202f", " " }, { "\ufeff", "" },	  { "\u200b", "" },
	{ "\u2018", "'" }, { "\u2019", "'" }, { "\u201c", "\"" }, { "\u201d", "\"" },
	{ "\u2212", "-" }, { "\u2013", "-" }, { "\u2011", "-" },
};

static bool make_plain(const char *text, char out[TYPED_TEXT_SZ])
{
	size_t sz = 0;

	while (*text && sz < TYPED_TEXT_SZ - 1) {
		size_t i = 0;

		while (i < ARRAY_SIZE(lookalikes) && !text_starts_with(text, lookalikes[i].typed))
			i++;
		if (i == ARRAY_SIZE(lookalikes)) {
			out[sz++] = *text++;
			continue;
		}
		text += strlen(lookalikes[i].typed);
		if (*lookalikes[i].plain)
			out[sz++] = *lookalikes[i].plain;
	}
	out[sz] = '\0';
	return !*text;
}

struct typed_text typed_clean(const char *text)
{
	struct typed_text out = { "" };
	char plain[TYPED_TEXT_SZ] = "";

	if (!make_plain(text, plain))
		return out;

	const char *start = plain, *end = plain + strlen(plain);

	while (start < end) {
		if (*start == ' ') {
			start++;
		} else if (end[-1] == ' ') {
			end--;
		} else if (end - start >= 2 && *start == end[-1] && strchr("\"'`", *start)) {
			start++;
			end--;
		} else {
			break;
		}
	}
	memcpy(out.text, start, (size_t)(end - start));
	return out;
}

struct typed_text typed_lower(const char *text)
{
	struct typed_text out = typed_clean(text);

	for (char *at = out.text; *at; at++)
		*at = (char)tolower((unsigned char)*at);
	return out;
}
