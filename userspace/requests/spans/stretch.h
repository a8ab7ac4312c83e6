/* Splits the time for which one span runs without a switch into CPU, waits and pauses. */
#pragma once

#include "core/event.h"

#define STRETCH_WAITS_MAX 128

struct span_stretch {
	uint64_t start_ns;
	/* The latest waits, since a pause is told of only after those within it. */
	struct {
		uint64_t end_ns, duration_ns;
		uint64_t *part_ns;
	} waits[STRETCH_WAITS_MAX];
	size_t wait_cnt;
};

void span_stretch_begin(struct span_stretch *stretch, uint64_t time_ns);
/*
 * Moves the time of a wait or a pause out of `cost->cpu_ns`, which holds all the stretch so far.
 * `cost` must stay the same until the next stretch begins.
 */
void span_stretch_observe(struct span_stretch *stretch, const struct event *event,
			  struct span_cost *cost);
