/*
 * Looks whether a loop has a timer of 1 ms. From outside, one that fires without pause cannot be
 * told from hundreds of slow ones that are spread evenly.
 */
#pragma once

#include "symbols/named_stack.h"

struct watched_loop;

/* All zeroes to begin with. */
struct timer_looks {
	uint64_t cnt, brief_cnt; /* of all looks, and of those that found such a timer */
	uint64_t next_ns;
	uint64_t start_cnt, counted_ns; /* libuv's count of timer starts, and when it was read */
	unsigned int miss_cnt; /* in a row */
};

/* Looks if this capture is of running timers, and a look is due. The loop must have a reader. */
void timer_lists_look(const struct watched_loop *loop, const struct capture *capture,
		      const struct named_stack *stack);
