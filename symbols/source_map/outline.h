/*
 * Reads a map's JSON without its long strings. Most of a map is the text of sources that no sample
 * will ever land in, so those stay where they are, and one is fetched when it is wanted.
 */
#pragma once

#include <cjson/cJSON.h>
#include <stdbool.h>
#include <stddef.h>

/* The JSON text: in `bytes`, or in the file `fd` if that is NULL. Borrowed. */
struct map_input {
	const char *bytes;
	int fd;
	size_t sz;
};

/* Where a string stands in the input, quotes included. */
struct map_span {
	size_t offset, sz;
};

/* Returns 0, -EINVAL if it is not JSON, or -EFBIG if even the outline is too large. */
int map_outline_parse(const struct map_input *input, cJSON **out);
/* Does `item` stand for a string that was left out? */
bool map_outline_span(const cJSON *item, struct map_span *out);
/* The decoded string, which the caller frees. NULL if there is no valid one. */
char *map_outline_fetch(const struct map_input *input, struct map_span span);
