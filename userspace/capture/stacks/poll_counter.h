/* Tells whether a loop has polled, where libuv counts no iterations (before 1.45: Node 18). */
#pragma once

#include "userspace/capture/stacks/look.h"

#define JS_ENTRY_WORDS 24

/* The outermost call from C++ into JavaScript. */
struct js_entry {
	uint64_t fp; /* 0: none is running */
	uint64_t async_id;
	uint64_t words[JS_ENTRY_WORDS]; /* below fp: they hold its arguments */
};

/* All zeroes to begin with. */
struct poll_counter {
	uint64_t iteration_cnt;
	uint64_t time_ns, clock_ms, stamp_ms; /* at the last look */
	struct js_entry entry; /* the last one seen */
	uint64_t stamp_address, candidate_address;
	unsigned int search_cnt;
	bool has_guessed; /* at the last look, for want of the stamp */
};

/* Rises by one if the loop has polled since the last call; by two if that was long ago. */
uint64_t poll_counter_update(struct poll_counter *counter, const struct process *process,
			     const struct capture_subject *subject, uint64_t clock_ms,
			     const struct look *look);
