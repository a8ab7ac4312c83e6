/* Address ranges with a value each, where a later range hides what it overlaps. */
#pragma once

#include <stdint.h>

#include "core/memory.h"

struct range {
	uint64_t start;
	uint32_t sz;
	uint32_t value;
};

/* Sorted and disjoint. */
struct range_run {
	struct range *ranges;
	size_t cnt;
};

/* All zeroes is an empty map. Runs are oldest first, each over twice as long as the next. */
struct range_map {
	ARRAY_OF(struct range_run) runs;
};

/* Amortised O(log n). The range must not be empty or wrap around. */
void range_map_add(struct range_map *map, struct range range);
bool range_map_find(const struct range_map *map, uint64_t address, uint32_t *value);
/* How many ranges are held in memory, hidden ones included. */
size_t range_map_cnt(const struct range_map *map);
void range_map_clear(struct range_map *map);
