#include "core/text.h"

#include <stdint.h>
#include <stdio.h>
#include <unistr.h>

#include "core/memory.h"

void text_copy_valid(char *out, size_t out_sz, const char *text)
{
	const uint8_t *in = (const uint8_t *)text;
	size_t used = 0;

	/* Nearly all text is ASCII. */
	while (*in && *in < 0x80 && used + 1 < out_sz)
		out[used++] = (char)*in++;
	for (size_t left = strlen((const char *)in); left;) {
		ucs4_t character;
		int taken = u8_mbtouc(&character, in, left);
		int put = u8_uctomb((uint8_t *)out + used, character, (int)(out_sz - 1 - used));

		if (put < 0)
			break;
		in += taken;
		left -= (size_t)taken;
		used += (size_t)put;
	}
	out[used] = '\0';
}

bool text_package_of(const char *path, char out[PACKAGE_NAME_SZ])
{
	static const char folder[] = "node_modules/";
	const char *name = NULL;

	for (const char *at = path; (at = strstr(at, folder)); at++)
		if (at == path || at[-1] == '/')
			name = at + strlen(folder);
	if (!name)
		return false;

	size_t sz = strcspn(name, "/");

	if (name[0] == '@' && name[sz])
		sz += 1 + strcspn(name + sz + 1, "/");
	snprintf(out, PACKAGE_NAME_SZ, "%.*s", (int)sz, name);
	return true;
}

bool text_names_script(const char *word)
{
	static const char *const endings[] = { ".js", ".mjs", ".cjs", ".ts", ".mts", ".cts" };

	for (size_t i = 0; *word != '-' && i < ARRAY_SIZE(endings); i++)
		if (text_equals(strrchr(word, '.'), endings[i]))
			return true;
	return false;
}
