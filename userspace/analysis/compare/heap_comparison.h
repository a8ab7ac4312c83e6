/* What changed between two reports of `loopscope heap`. The heaps of each are added up. */
#pragma once

#include "core/facts/heap_census.h"

struct heap_side {
	bool is_listed; /* a report has only its top classes and holders */
	bool grows; /* of a holder */
	uint64_t cnt, bytes;
	double bytes_per_s; /* while that report was taken */
};

struct heap_change {
	const char *name, *url; /* of the class */
	uint32_t line;
	const struct census_holder *holder; /* NULL for a class; the later one where both have it */
	struct heap_side before, after;
};

typedef ARRAY_OF(struct heap_change) heap_change_list;

struct heap_comparison {
	struct heap_change total;
	bool is_inexact; /* one of them has only rough figures, or upper bounds */
	bool after_shows_growth; /* it had more than one reading */
	heap_change_list classes, holders; /* the greatest change in size first */
};

/* It borrows from both. */
struct heap_comparison heap_comparison_make(const struct heap_survey *before,
					    const struct heap_survey *after);
void heap_comparison_release(struct heap_comparison *comparison);

static inline int64_t heap_change_bytes(const struct heap_change *change)
{
	return (int64_t)(change->after.bytes - change->before.bytes);
}
