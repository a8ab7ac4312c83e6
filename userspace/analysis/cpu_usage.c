/* Works out CPU use by source. Sources are never mixed. */
#include "core/clock.h"
#include "core/text.h"
#include "core/throttling.h"
#include "userspace/analysis/analysis.h"

#define METERS_MAX 1024

struct cpu_meter {
	pid_t pid, tid;
	char *name;
	uint64_t first_ns, last_ns;
	struct counter_event first, last;
	bool has_ended; /* its source has begun anew */
};

static bool measures(const struct cpu_meter *meter, const struct event *event)
{
	if (meter->has_ended || meter->first.source != event->counter.source)
		return false;
	/* Processes that share a cgroup share its figures. */
	if (meter->first.source == SOURCE_CGROUP)
		return text_equals(meter->name, event->counter.name);
	return meter->pid == event->pid && meter->tid == event->tid;
}

/* The other threads are a part of the process's figure, and have no row of their own. */
static bool is_of_other_thread(const struct event *event)
{
	return event->counter.source == SOURCE_THREAD && event->tid != event->pid &&
	       event->counter.role != THREAD_WORKER;
}

void cpu_meters_add(struct cpu_meters *meters, const struct event *counter)
{
	if (is_of_other_thread(counter))
		return;
	/* Each round reads its sources in the same order, so the next meter is the likeliest. */
	for (size_t i = 0; i < meters->list.cnt; i++) {
		meters->latest = meters->latest + 1 < meters->list.cnt ? meters->latest + 1 : 0;

		struct cpu_meter *meter = &meters->list.items[meters->latest];

		if (!measures(meter, counter))
			continue;
		/* Each recording of a service has the readings of the cgroup that they share. */
		if (counter->time_ns < meter->last_ns)
			return;
		/* A restart makes a cgroup anew, and a boot the host. */
		meter->has_ended = counter->counter.cpu_ns < meter->first.cpu_ns ||
				   counter->counter.cpu_ns < meter->last.cpu_ns / 2;
		if (meter->has_ended)
			break;
		meter->last_ns = counter->time_ns;
		meter->last = counter->counter;
		return;
	}
	if (meters->list.cnt < METERS_MAX)
		*array_push(&meters->list) = (struct cpu_meter){
			.pid = counter->pid,
			.tid = counter->tid,
			.name = counter->counter.name ? must_strdup(counter->counter.name) : NULL,
			.first_ns = counter->time_ns,
			.first = counter->counter,
		};
}

static struct cpu_usage usage_of(const struct cpu_meter *meter)
{
	const struct counter_event *first = &meter->first, *last = &meter->last;
	uint64_t used_ns = saturating_sub(last->cpu_ns, first->cpu_ns);
	uint64_t held_ns =
		throttled_elapsed_ns(last, first->throttled_ns, first->throttled_periods);

	return (struct cpu_usage){
		.source = last->source,
		.pid = meter->pid,
		.tid = meter->tid,
		.name = meter->name ? must_strdup(meter->name) : NULL,
		.usage_known = first->has_cpu && last->has_cpu,
		.used_ns = used_ns,
		.percent = 100.0 * (double)used_ns / (double)(meter->last_ns - meter->first_ns) /
			   MAX(last->cpu_cnt, 1),
		.cpu_cnt = last->cpu_cnt,
		.quota_ns = last->quota_ns,
		.period_ns = last->period_ns,
		.throttled_ns = MIN(held_ns, meter->last_ns - meter->first_ns),
		.throttled_periods =
			saturating_sub(last->throttled_periods, first->throttled_periods),
	};
}

void cpu_meters_finish(struct cpu_meters *meters, struct report *report)
{
	for (enum resource_source source = SOURCE_THREAD; source <= SOURCE_HOST; source++)
		array_for_each(meter, &meters->list)
			if (meter->first.source == source && meter->last_ns > meter->first_ns)
				*array_push(&report->cpu) = usage_of(meter);
	array_for_each(meter, &meters->list)
		free(meter->name);
	array_free(&meters->list);
}
