/* Looks at a loop from outside, without stopping it: at libuv's state, and at /proc. */
#pragma once

#include "userspace/capture/watched.h"

enum run_state {
	RUN_ACTIVE, /* on a CPU, or waiting for one */
	RUN_ASLEEP,
	RUN_UNINTERRUPTIBLE,
	RUN_STOPPED_BY_SIGNAL,
	RUN_STOPPED_BY_DEBUGGER,
	RUN_FROZEN,
};

/* The scheduler's totals for a thread; all 0 on a kernel that keeps none. */
struct schedule {
	uint64_t cpu_ns; /* may be one tick behind */
	uint64_t queued_ns; /* a wait is added only when it ends */
	uint64_t run_cnt;
};

struct look {
	uint64_t time_ns;
	uint64_t clock_ns; /* libuv's, cut to the millisecond: read after each poll, and for timers
			    */
	uint64_t iteration_cnt; /* each has one poll; an estimate before libuv 1.45 */
	uint64_t poll_entry_ns; /* 0 unless it is in a poll that may sleep */
	uint64_t idle_ns; /* in all such polls that have ended */
	struct schedule schedule;
	enum run_state state;
	uint64_t major_faults;
	bool is_poll_guessed; /* the count rose on no evidence but libuv's clock */
};

/* In all polls that may sleep, the open one too. */
static inline uint64_t look_idle_ns(const struct look *look)
{
	return look->idle_ns +
	       (look->poll_entry_ns ? saturating_sub(look->time_ns, look->poll_entry_ns) : 0);
}

static inline bool look_is_held(const struct look *look)
{
	return look->state >= RUN_STOPPED_BY_SIGNAL;
}

struct lookout;

/* Fails with -EAGAIN if libuv does not time this loop's polls, or not yet. */
int lookout_open(const struct watched_loop *loop, struct lookout **out, struct diag *d);
void lookout_free(struct lookout *lookout); /* accepts NULL */

/* False once the thread has gone. */
bool lookout_look(struct lookout *lookout, const struct capture_subject *subject, struct look *out);
struct schedule lookout_schedule(const struct lookout *lookout);
