/* How memory went during a run. Its findings and advisories are among the report's others. */
#pragma once

#include "userspace/analysis/memory/allocation_report.h"

/* Each with its JSON name. */
#define GROWTH_VERDICTS(X)                                              \
	X(GROWTH_NONE, "none")                                          \
	X(GROWTH_SUSPECTED, "suspected") /* too short a time to tell */ \
	X(GROWTH_SHOWN, "shown")

enum growth_verdict {
	GROWTH_VERDICTS(AS_ENUM)
};

struct growth {
	enum growth_verdict verdict;
	uint64_t start_ns, span_ns;
	uint64_t from_bytes, to_bytes;
	uint64_t survived_bytes; /* after the last full collection of that time; 0 if none ran */
	double bytes_per_s; /* of what survives, where that is known */
};

/* The first two are a loop's, and the others its process's. */
#define MEMORY_AREAS(X)                                            \
	X(AREA_HEAP, "heap")                                       \
	X(AREA_BUFFERS, "buffers")                                 \
	X(AREA_NATIVE, "native") /* what the others leave of it */ \
	X(AREA_RSS, "rss")

enum memory_area {
	MEMORY_AREAS(AS_ENUM) AREA_CNT
};

extern const char *const growth_verdict_names[], *const memory_area_names[AREA_CNT];

struct memory_trend {
	struct loop_id loop;
	enum memory_area area;
	struct growth growth;
	uint64_t limit_bytes; /* the one that it would reach first; 0 if there is none */
	bool limit_is_cgroups; /* else the heap's */
	uint64_t left_ns; /* until then, if it grows; else 0 */
};

struct memory_report {
	ARRAY_OF(struct memory_trend) trends; /* by process, loop and area */
	struct allocation_report allocations;
	ARRAY_OF(struct heap_census *) censuses; /* the latest of each loop that had one */
};

void memory_report_release(struct memory_report *report);
