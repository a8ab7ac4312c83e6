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
struct scheduler_totals {
	uint64_t cpu_ns; /* may be one tick behind */
	uint64_t queued_ns; /* a wait is added only when it ends */
	uint64_t run_cnt;
};

struct look {
	uint64_t time_ns;
	uint64_t clock_ns; /* libuv's, in whole ms: it moves after each poll, and for timers */
	uint64_t iteration_cnt; /* each has one poll; an estimate before libuv 1.45 */
	uint64_t poll_entry_ns; /* 0 unless it is in a poll that may sleep */
	uint64_t idle_ns; /* in all such polls that have ended */
	struct scheduler_totals schedule;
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

struct loop_reader;

/* Fails with -EAGAIN if libuv does not time this loop's polls, or not yet. */
int loop_reader_open(const struct watched_loop *loop, struct loop_reader **out, struct diag *d);
void loop_reader_free(struct loop_reader *reader); /* accepts NULL */

/* False once the thread has gone. */
bool loop_reader_look(struct loop_reader *reader, const struct capture_subject *subject,
		      struct look *out);
struct scheduler_totals loop_reader_schedule(const struct loop_reader *reader);
