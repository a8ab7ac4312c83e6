/* What the parts of this folder share: the heap, and the guard against collections. */
#pragma once

#include "symbols/v8/census/view.h"
#include "symbols/v8/jobs/starter.h"

#define QUEUE_HEAD_CNT 31

/* An object that a walk has found. */
struct sighting {
	uint64_t word;
	uint32_t gc_cnt; /* at the time */
	bool is_young;
};

typedef ARRAY_OF(struct sighting) sighting_list;

struct v8_pending {
	struct v8_heap_view *view;
	struct v8_offsets offsets;
	struct v8_values *values;
	struct v8_script_owners owners;
	uint32_t full_gc_cnt; /* since which `values` has cached */
	bool has_gone; /* or was cancelled */
	sighting_list pools; /* kept from one reading to the next */
	struct queue_head {
		uint64_t waiter;
		unsigned int still_cnt; /* the readings in a row that have found it there again */
	} queue_heads[QUEUE_HEAD_CNT]; /* likewise, by a hash of the pool */
};

/* Reads go between these two. The end returns false if a collection has spoiled them. */
void pending_begin(struct v8_pending *reader, size_t read_cnt);
bool pending_end(struct v8_pending *reader);

/* Whether no scavenge has moved it, as of the last pending_end(). */
static inline bool sighting_holds(const struct v8_pending *reader, struct sighting sighting)
{
	return !reader->has_gone && (!sighting.is_young || sighting.gc_cnt == reader->view->gc_cnt);
}

/*
 * Follows a path of properties, as in "config.max". "@name" is a Symbol, "" is the object itself,
 * and of "a|b" the first that exists is taken. A NULL path gives V8_NO_VALUE.
 */
uint64_t value_at(struct v8_pending *reader, uint64_t object, const char *path);
/* 0 for anything but a number from 0 to 2^53. */
uint64_t value_number(struct v8_pending *reader, uint64_t value);
/* As JavaScript has it, but that every string is true. */
bool value_is_truthy(struct v8_pending *reader, uint64_t value);
/* Whether objects of this shape have each of these properties. The list ends with NULL. */
bool shape_has(const struct v8_shape *shape, const char *const *names);
