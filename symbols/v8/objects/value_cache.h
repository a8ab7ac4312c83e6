/* What the parts of the reader of values share. */
#pragma once

#include "symbols/v8/cache.h"
#include "symbols/v8/layout/isolate.h"
#include "symbols/v8/objects/read_cache.h"
#include "symbols/v8/objects/values.h"

/* A name or a shape. Both lie in the old generation, so only a mark-compact moves them. */
struct v8_cached_value {
	struct v8_cache_entry entry;
	uint32_t round; /* in which it was read */
};

struct v8_values {
	struct v8_isolate isolate; /* only its memory and offsets */
	const struct v8_value_layout *layout;
	struct v8_cache names, shapes;
	uint32_t round; /* v8_values_undo() forgets what was read in the latest */
	struct v8_collection_check {
		bool (*has_collected)(const void *context); /* NULL outside a search */
		const void *context;
	} check;
	uint32_t mark_compact_cnt; /* at the last search of a job */
	size_t reads_left;
	struct read_cache promises; /* since v8_values_allow() */
};

struct v8_name {
	struct v8_cached_value cached;
	bool is_symbol;
	char text[];
};

/* Counts reads. False once they have run out. */
bool v8_values_spend(struct v8_values *values, size_t read_cnt);
/*
 * Keeps what has been cached so far, unless a collection has run, and then ends the reads. Code
 * that collects every millisecond would otherwise spoil each search before the caches make one
 * short.
 */
void v8_values_confirm(struct v8_values *values);
/* One read. */
bool v8_values_copy(struct v8_values *values, uint64_t address, void *out, size_t sz);
/* Of a property's key or a variable. NULL for anything but a Symbol or an internalized string. */
const struct v8_name *v8_name_of(struct v8_values *values, uint64_t key);

/* The Smis of a hash table, before its prefix and its entries. */
#define V8_TABLE_CAPACITY 32
#define V8_TABLE_PREFIX 40
