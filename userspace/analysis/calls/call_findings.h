/* Makes one finding of each fault in a loop's outgoing calls, and takes out its symptoms. */
#pragma once

#include "userspace/analysis/calls/call_table.h"
#include "userspace/analysis/calls/pool_table.h"

/* All that was seen in some stretch of time. All zeroes is an empty one. */
struct call_period {
	struct call_table calls;
	struct pool_table pools;
};

/* Adds to the findings of a report that has its window and its threshold. */
void call_findings_add(const struct call_period *period, struct report *report);
/*
 * For a report that has its requests. Names their waits for a pool, and drops the findings about
 * routes that only hang or fail because of a call's finding. An N+1 goes before its own stalls.
 */
void call_findings_explain_requests(const struct call_period *period, struct report *report);
