/*
 * Tells steady growth from warming up, a cache that levels off, and a sawtooth.
 *
 * A reading is only an upper bound on what is alive. A floor, the reading that a full collection
 * leaves, is close to exact. So growth is shown where a floor lies well above an earlier reading,
 * and memory has kept flowing in at about that pace ever since.
 */
#pragma once

#include "userspace/analysis/memory/memory_report.h"

struct trend_point {
	uint64_t time_ns, bytes;
	uint64_t inflow_bytes; /* the sum of all rises so far */
	bool is_floor;
};

/* Old points are thinned, so that it stays small over any time. All zeroes is empty. */
struct trend {
	ARRAY_OF(struct trend_point) points;
	uint64_t floor_cnt;
};

/* What counts as growth. */
struct trend_scale {
	uint64_t limit_bytes; /* 0: unknown */
	unsigned int noise; /* 1 for V8's own counters; more for a figure that wanders more */
	bool is_eager; /* suspects sooner: enough for a closer look, but not to tell anyone */
};

void trend_add(struct trend *trend, uint64_t time_ns, uint64_t bytes, bool is_floor);
/* For a floor that is still falling when it is first read. A higher figure changes nothing. */
void trend_lower_floor(struct trend *trend, uint64_t bytes);
void trend_release(struct trend *trend);

/* The longest stretch of growth up to the latest reading; if there is none, the whole trend. */
struct growth trend_judge(const struct trend *trend, struct trend_scale scale);
/* The whole trend, with no verdict. */
struct growth trend_overall(const struct trend *trend);
/* The last reading by that time, or else the first; 0 if it is empty. */
uint64_t trend_bytes_at(const struct trend *trend, uint64_t time_ns);
