/*
 * Reads a map's JSON without its bulk. Most of a map is strings that no sample will ever need, so
 * those stay where they are, and one is fetched when it is wanted. cJSON parses what remains, and
 * the strings that are fetched. A streaming parser would still hold each string whole, and the
 * mappings alone are one string of up to hundreds of megabytes.
 */
#pragma once

#include <cjson/cJSON.h>

#include "symbols/source_map/input.h"

/* A long string, or strings that follow each other in an array; with their quotes and commas. */
struct map_run {
	struct map_span span;
	uint32_t cnt;
};

struct map_outline {
	/* Gets each entry of the outermost `sections` in turn, which becomes `true`. 0 or -errno.
	 */
	int (*take_section)(void *context, const cJSON *section);
	void *context;
	cJSON *root;
	ARRAY_OF(struct map_run) runs;
};

/* Returns 0, -EINVAL if it is not JSON, or -EFBIG if even the outline is too large. */
int map_outline_parse(const struct map_input *input, struct map_outline *outline);
void map_outline_release(struct map_outline *outline);
/* What `item` stands for; NULL if it is no run. */
const struct map_run *map_outline_run(const struct map_outline *outline, const cJSON *item);
/* One string of a run, decoded, which the caller frees. NULL if there is no valid one. */
char *map_outline_fetch(const struct map_input *input, struct map_span run, size_t index);
