/*
 * Estimates how fast a loop allocated between two of the SDK's readings of its heap. These are
 * taken at switches, about a millisecond apart, so a longer stretch has a reading at each end.
 * Before Node 25 a reading is only the heap's size: what a collection in between has freed is then
 * taken to be what the loop usually allocates from one collection to the next.
 */
#pragma once

#include "core/event.h"
#include "userspace/capture/spans/ring.h"

/* All zeroes is a new one. */
struct allocation_meter {
	double bytes_per_ns; /* of running time, between the last two readings */

	bool has_reading;
	uint32_t reading;
	uint64_t in_span_ns, outside_ns, gc_cnt; /* since then */

	/* Outside spans the loop also sleeps; its samples tell how much. Both fade. */
	double all_outside_ns, outside_cpu_ns;

	uint64_t heap_total_bytes, heap_gc_cnt; /* at, and since, a heap event */
	uint64_t bytes_per_gc;
};

void allocation_pass_time(struct allocation_meter *meter, uint64_t ns, bool in_span);
void allocation_observe(struct allocation_meter *meter, const struct event *event, bool in_span);
/* Takes a RING_HEAP_ record, and sets `bytes_per_ns`. */
void allocation_read(struct allocation_meter *meter, const struct ring_record *record);
