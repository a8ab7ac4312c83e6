#include "userspace/requests/spans/stretch.h"

#include "core/clock.h"
#include "core/memory.h"

void span_stretch_begin(struct span_stretch *stretch, uint64_t time_ns)
{
	stretch->start_ns = time_ns;
	stretch->wait_cnt = 0;
}

static uint64_t *part_for(const struct wait_event *wait, struct span_cost *cost)
{
	if (wait->reason == WAIT_PAGE_FAULT)
		return &cost->io_wait_ns;
	if (wait->reason != WAIT_SLEEP)
		return &cost->other_wait_ns;
	if (wait->activity.in_gc)
		return &cost->gc_ns;
	switch (wait->activity.call.purpose) {
	case CALL_FUTEX:
	case CALL_FILE_LOCK:
	case CALL_SLEEP:
		return &cost->lock_wait_ns;
	case CALL_FILE:
	case CALL_READ:
	case CALL_WRITE:
		return &cost->io_wait_ns;
	default:
		return wait->activity.call.descriptor == DESCRIPTOR_SOCKET ? &cost->io_wait_ns
									   : &cost->other_wait_ns;
	}
}

/* Gives what was moved. */
static uint64_t move(uint64_t *from_ns, uint64_t *to_ns, uint64_t ns)
{
	ns = MIN(ns, *from_ns);
	*from_ns -= ns;
	*to_ns += ns;
	return ns;
}

static void take_wait(struct span_stretch *stretch, const struct event *event, uint64_t ns,
		      struct span_cost *cost)
{
	uint64_t *part_ns = part_for(&event->wait, cost);
	size_t index = stretch->wait_cnt++ % STRETCH_WAITS_MAX;

	stretch->waits[index].end_ns = event->time_ns;
	stretch->waits[index].duration_ns = move(&cost->cpu_ns, part_ns, ns);
	stretch->waits[index].part_ns = part_ns;
}

/* A pause owns the waits within it, such as those for the collector's helper threads. */
static void take_pause(struct span_stretch *stretch, uint64_t end_ns, uint64_t ns,
		       struct span_cost *cost)
{
	uint64_t start_ns = end_ns - ns;

	for (size_t i = 0; i < MIN(stretch->wait_cnt, STRETCH_WAITS_MAX); i++) {
		uint64_t within_ns = MIN(saturating_sub(stretch->waits[i].end_ns, start_ns),
					 stretch->waits[i].duration_ns);

		ns -= move(stretch->waits[i].part_ns, &cost->gc_ns, MIN(within_ns, ns));
	}
	stretch->wait_cnt = 0;
	move(&cost->cpu_ns, &cost->gc_ns, ns);
}

void span_stretch_observe(struct span_stretch *stretch, const struct event *event,
			  struct span_cost *cost)
{
	uint64_t age_ns = saturating_sub(event->time_ns, stretch->start_ns);

	if (event->kind == EVENT_WAIT)
		take_wait(stretch, event, MIN(event->wait.duration_ns, age_ns), cost);
	else if (event->kind == EVENT_GC)
		take_pause(stretch, event->time_ns, MIN(event->gc.duration_ns, age_ns), cost);
}
