/* Follows outgoing calls and pools of connections: for a report, and in short windows meanwhile. */
#pragma once

#include "userspace/analysis/analysis.h"
#include "userspace/analysis/calls/call_findings.h"

/* What the listener has been told of. */
struct announced_finding {
	struct loop_id loop;
	enum cause cause;
};

/* All zeroes is an empty one. */
struct call_analysis {
	struct call_period whole, window;
	uint64_t window_start_ns;
	ARRAY_OF(struct announced_finding) announced;
};

/* Takes any event. `report` is the one that is being made. */
void call_analysis_accept(struct call_analysis *analysis, const struct event *event,
			  const struct report *report, const struct stall_listener *listener);
/* Before findings_finish(). */
void call_analysis_report(const struct call_analysis *analysis, struct report *report);
/* After request_analysis_finish(). Starts afresh. */
void call_analysis_finish(struct call_analysis *analysis, struct report *report);
void call_analysis_release(struct call_analysis *analysis);
