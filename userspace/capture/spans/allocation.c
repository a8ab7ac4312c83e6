#include "userspace/capture/spans/allocation.h"

#define FADING 0.9

void allocation_pass_time(struct allocation_meter *meter, uint64_t ns, bool in_span)
{
	if (in_span) {
		meter->in_span_ns += ns;
	} else {
		meter->outside_ns += ns;
		meter->all_outside_ns += (double)ns;
	}
}

static void observe_heap(struct allocation_meter *meter, uint64_t total_bytes)
{
	meter->all_outside_ns *= FADING;
	meter->outside_cpu_ns *= FADING;
	if (meter->heap_total_bytes && !meter->heap_gc_cnt)
		return;
	if (meter->heap_total_bytes && total_bytes > meter->heap_total_bytes)
		meter->bytes_per_gc = (total_bytes - meter->heap_total_bytes) / meter->heap_gc_cnt;
	meter->heap_total_bytes = total_bytes;
	meter->heap_gc_cnt = 0;
}

void allocation_observe(struct allocation_meter *meter, const struct event *event, bool in_span)
{
	if (event->kind == EVENT_SAMPLE && !in_span) {
		meter->outside_cpu_ns += (double)event->sample.cpu_ns;
	} else if (event->kind == EVENT_GC) {
		meter->gc_cnt++;
		meter->heap_gc_cnt++;
	} else if (event->kind == EVENT_HEAP) {
		observe_heap(meter, event->heap.allocated_bytes);
	}
}

void allocation_read(struct allocation_meter *meter, const struct ring_record *record)
{
	double bytes = (double)(int32_t)(record->number - meter->reading) * RING_HEAP_UNIT_BYTES;
	double busy_share = MIN(meter->outside_cpu_ns / (meter->all_outside_ns + 1), 1);
	double running_ns = (double)meter->in_span_ns + (double)meter->outside_ns * busy_share;

	if (record->kind == RING_HEAP_USED)
		bytes += (double)meter->gc_cnt * (double)meter->bytes_per_gc;
	/* Where too little is known of a collection, the last rate stands. */
	if (meter->has_reading && bytes >= 0 && meter->in_span_ns)
		meter->bytes_per_ns = bytes / running_ns;
	meter->has_reading = true;
	meter->reading = record->number;
	meter->in_span_ns = meter->outside_ns = meter->gc_cnt = 0;
}
