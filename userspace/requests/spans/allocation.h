/*
 * Estimates how fast a loop allocated between two of the SDK's readings of its heap. These are
 * taken at switches, about a millisecond apart, so a longer stretch has a reading at each end.
 *
 * Without a collection in between, the heap's growth is the answer. With one, V8's running total
 * is, where it keeps one (Node 25 and later). Else a collection is taken to have freed what the
 * loop usually allocates from one to the next.
 *
 * That total counts an allocation buffer whole when it is handed out, and each reading makes V8
 * give up the rest of one. So readings inflate it, by about 100 KiB each.
 */
#pragma once

#include "core/event.h"

/* All zeroes is a new one. */
struct allocation_meter {
	double bytes_per_ns; /* of running time, between the last two readings */

	bool has_reading;
	uint32_t used, total; /* as read */
	uint64_t in_span_ns, outside_ns, gc_cnt; /* since then */

	uint32_t next_total; /* 0: V8 keeps none */
	uint64_t inflation_bytes, last_inflation_bytes, corrected_total_bytes;

	/* Outside spans the loop also sleeps; its samples tell how much. Both fade. */
	double all_outside_ns, outside_cpu_ns;

	uint64_t heap_total_bytes, heap_gc_cnt; /* at, and since, a heap event */
	uint64_t bytes_per_gc;
};

void allocation_pass_time(struct allocation_meter *meter, uint64_t ns, bool in_span);
void allocation_observe(struct allocation_meter *meter, const struct event *event, bool in_span);
/* Takes the number of a RING_HEAP_USED, and sets `bytes_per_ns`. */
void allocation_read(struct allocation_meter *meter, uint32_t used);
/* Takes the readings' inflation out of V8's total. */
void allocation_correct(struct allocation_meter *meter, struct heap_event *heap);
