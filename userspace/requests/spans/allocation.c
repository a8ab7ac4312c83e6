#include "userspace/requests/spans/allocation.h"

#include "core/clock.h"
#include "core/memory.h"
#include "userspace/requests/spans/spans.h"

#define FADING 0.9
/* A page of each space. More than that is a collection that no probe saw. */
#define INFLATION_MAX_BYTES ((int64_t)MIB)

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

static int64_t growth_bytes(uint32_t reading, uint32_t earlier)
{
	return (int64_t)(int32_t)(reading - earlier) * RING_HEAP_UNIT_BYTES;
}

/* Negative where too little is known of a collection. */
static double allocated_since_reading(struct allocation_meter *meter, uint32_t used)
{
	int64_t grown = growth_bytes(used, meter->used);
	int64_t counted = growth_bytes(meter->next_total, meter->total);

	if (!meter->next_total)
		return (double)grown + (double)meter->gc_cnt * (double)meter->bytes_per_gc;
	if (!meter->gc_cnt && grown >= 0 && counted - grown <= INFLATION_MAX_BYTES)
		meter->last_inflation_bytes = MAX(counted - grown, 0);

	int64_t inflation = MIN((int64_t)meter->last_inflation_bytes, MAX(counted, 0));

	meter->inflation_bytes += inflation;
	return (double)(counted - inflation);
}

void allocation_read(struct allocation_meter *meter, uint32_t used)
{
	double bytes = meter->has_reading ? allocated_since_reading(meter, used) : -1;
	double busy_share = MIN(meter->outside_cpu_ns / (meter->all_outside_ns + 1), 1);
	double running_ns = (double)meter->in_span_ns + (double)meter->outside_ns * busy_share;

	/* Else the last rate stands. */
	if (bytes >= 0 && meter->in_span_ns)
		meter->bytes_per_ns = bytes / running_ns;
	meter->has_reading = true;
	meter->used = used;
	meter->total = meter->next_total;
	meter->in_span_ns = meter->outside_ns = meter->gc_cnt = 0;
}

void allocation_correct(struct allocation_meter *meter, struct heap_event *heap)
{
	meter->corrected_total_bytes =
		MAX(meter->corrected_total_bytes,
		    saturating_sub(heap->allocated_bytes, meter->inflation_bytes));
	heap->allocated_bytes = meter->corrected_total_bytes;
}
