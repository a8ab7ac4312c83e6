/* Has a loop's memory looked at closely, for a while, when it grows or its collector is busy. */
#pragma once

#include "userspace/analysis/analysis.h"
#include "userspace/capture/tracker.h"

/* Its owner sets the first three in one that is all zeroes. */
struct memory_watch {
	struct tracker *tracker; /* NULL: it does nothing */
	struct auto_census *census; /* NULL: none is taken */
	bool looks_always;
	uint64_t threshold_ns;
	struct loop_watch *loops;
};

/* Takes each event after the analysis has. */
void memory_watch_accept(struct memory_watch *watch, const struct analysis *analysis,
			 const struct event *event);
void memory_watch_release(struct memory_watch *watch);
