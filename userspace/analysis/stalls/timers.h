/* Finds a timer that fires without pause, though it makes no stall. */
#pragma once

#include "userspace/analysis/stalls/account.h"

/* A loop's running totals at one moment. */
struct timer_totals {
	uint64_t time_ns; /* 0: none so far */
	uint64_t start_cnt; /* of libuv's timers */
	uint64_t look_cnt, brief_cnt; /* as in struct counter_event */
	uint64_t cpu_ns, run_queue_ns;
	uint64_t turn_cnt, busy_ns;
	uint64_t task_ns[TASK_KIND_CNT];
};

/* All zeroes is new. */
struct timer_watch {
	struct timer_totals first, latest; /* of the report that is being made */
	struct timer_totals window; /* at the start of what the listener is told of next */
	struct timer_totals earlier; /* the turns and tasks of earlier reports */
	bool is_announced;
};

struct loop_analysis;

/* From the counters of the loop's thread. */
void timers_accept(struct loop_analysis *loop, const struct event *counter);
/* Adds the finding, if there is one, and starts afresh. The loop's summary must be complete. */
void timers_finish(struct loop_analysis *loop, struct report *report);
/* Whether an advisory only tells again of what a storm of timers does. */
bool timers_explain(const struct report *report, const struct advisory *advisory,
		    const struct account *ordinary);
