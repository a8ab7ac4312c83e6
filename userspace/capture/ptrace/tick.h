/* Copies the image of a running thread from a timer interrupt (perf_event_open), with no stop. */
#pragma once

#include "userspace/capture/stacks/image.h"

enum tick_outcome {
	TICK_TAKEN,
	TICK_OFF_CPU, /* the thread did not run meanwhile */
	TICK_IN_KERNEL, /* only a stop can tell in which system call */
	TICK_UNCLEAR, /* the Isolate's words do not fit the stack */
};

struct ticker;

/* NULL where perf_event_open is not allowed. */
struct ticker *ticker_open(pid_t tid);
void ticker_free(struct ticker *ticker); /* accepts NULL */

enum tick_outcome ticker_copy(struct ticker *ticker, struct thread_image *image);

struct tick_guard;

/* NULL if no process can be started. `perf_fd` must outlive the result. */
struct tick_guard *tick_guard_start(int perf_fd);
void tick_guard_stop(struct tick_guard *guard); /* accepts NULL */

bool tick_guard_enable(struct tick_guard *guard);
void tick_guard_disable(struct tick_guard *guard);
