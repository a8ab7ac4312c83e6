/*
 * The "mappings" field of a source map. It stays in its encoded form, a quarter of the size of a
 * table, with the decoder's state noted at intervals: a look-up is a binary search and a few steps.
 * Of a large map only those notes are kept, and a look-up reads one interval again.
 */
#pragma once

#include <stdint.h>

#include "symbols/source_map/input.h"

/* Counts from 0, as source maps do. Columns count UTF-16 units. */
struct map_point {
	uint32_t line, column;
};

#define MAP_POINT_LAST ((struct map_point){ UINT32_MAX, UINT32_MAX })

static inline int map_point_compare(struct map_point a, struct map_point b)
{
	return a.line != b.line ? COMPARE(a.line, b.line) : COMPARE(a.column, b.column);
}

typedef ARRAY_OF(struct map_point) map_points;

struct map_segment {
	struct map_point generated, original;
	uint32_t source, name;
	bool has_source, has_name;
};

struct map_mappings;

/* Takes `text`. NULL if it is malformed, or names a source or a name past these counts. */
struct map_mappings *map_mappings_parse(char *text, size_t source_cnt, size_t name_cnt);
/* Likewise for text that stays in `input`, which must outlive the result. */
struct map_mappings *map_mappings_index(const struct map_input *input, struct map_span text,
					size_t source_cnt, size_t name_cnt);
void map_mappings_free(struct map_mappings *mappings); /* accepts NULL */

/* The last segment of the point's line that starts at or before it. */
bool map_mappings_find(const struct map_mappings *mappings, struct map_point point,
		       struct map_segment *out);
/*
 * Appends where segments start, from up to `run_cnt` runs of a few dozen that are spread evenly
 * over what lies before `end`.
 */
void map_mappings_sample(const struct map_mappings *mappings, size_t run_cnt, struct map_point end,
			 map_points *out);
uint32_t map_mappings_last_line(const struct map_mappings *mappings);
size_t map_mappings_kept_sz(const struct map_mappings *mappings);
