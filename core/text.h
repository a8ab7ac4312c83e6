/* Small string helpers, and the one place where the target's bytes become text. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

static inline bool text_starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* Either may be NULL, which equals nothing. */
static inline bool text_equals(const char *a, const char *b)
{
	return a && b && strcmp(a, b) == 0;
}

/* The length of the byte order mark that starts `text`; 0 if none does. */
static inline size_t text_bom_sz(const char *text)
{
	return text_starts_with(text, "\xef\xbb\xbf") ? 3 : 0;
}

/* What follows the last slash. */
static inline const char *text_basename(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

/*
 * Copies `text` as valid UTF-8, with U+FFFD for each bad sequence, cut at a character to fit
 * `out_sz`. Control characters stay: each renderer escapes what its format needs.
 */
void text_copy_valid(char *out, size_t out_sz, const char *text);

#define PACKAGE_NAME_SZ 128

/* The npm package that a path lies in, such as "pino" or "@scope/name". False if it is in none. */
bool text_package_of(const char *path, char out[PACKAGE_NAME_SZ]);
/* By its ending, such as ".js". A flag does not. */
bool text_names_script(const char *word);
