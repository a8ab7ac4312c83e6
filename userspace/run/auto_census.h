/*
 * Takes the census of a heap that grows, on a thread of its own and one at a time. It starts as
 * soon as growth is seen, since a small heap is quick to read and a full one may never hold still.
 */
#pragma once

#include "userspace/analysis/memory/memory_report.h"

/* Of one loop. All zeroes to begin with. */
struct census_history {
	uint64_t time_ns, bytes; /* when the latest began, and what the growing area held then */
};

struct auto_census;

/* `log` must outlive the result, which the caller stops and then frees. */
struct auto_census *auto_census_new(const struct warner *log);
/* Starts one if this growth calls for it, and the budget allows. Returns whether it did. */
bool auto_census_consider(struct auto_census *census, struct census_history *history,
			  const struct memory_trend *trend, const struct event *footprint);
/* Sends the one that has finished, if any. It never waits. */
void auto_census_collect(struct auto_census *census, const struct event_sink *sink);
/* Call before the end of a loop, or with no `tid` of a process, is passed on.
 * Sends what has been read of it, if anything. */
void auto_census_salvage(struct auto_census *census, pid_t pid, pid_t tid,
			 const struct event_sink *sink);
/* Cuts short the one that runs, sends what it has read, and starts no more. */
void auto_census_stop(struct auto_census *census, const struct event_sink *sink);
