/* The kernel sums a cgroup's throttled time over its CPUs. Reports show the time that passed. */
#pragma once

#include "core/clock.h"
#include "core/event.h"
#include "core/fingerprint.h"
#include "core/memory.h"

/*
 * Estimates for how long the group was held back since an earlier reading, which had these totals.
 * In a throttled period each busy CPU either uses the quota or is held back, so the share of the
 * two that was held back is also the share of the period. With one busy CPU the sum is exact.
 */
static inline uint64_t throttled_elapsed_ns(const struct counter_event *now, uint64_t before_ns,
					    uint64_t periods_before)
{
	uint64_t sum_ns = saturating_sub(now->throttled_ns, before_ns);
	double period_cnt = (double)MAX(saturating_sub(now->throttled_periods, periods_before), 1);

	if (!sum_ns || !now->quota_ns)
		return sum_ns;

	double share = (double)sum_ns / ((double)sum_ns + period_cnt * (double)now->quota_ns);
	double elapsed_ns = share * period_cnt * (double)now->period_ns;

	return elapsed_ns < (double)sum_ns ? (uint64_t)elapsed_ns : sum_ns;
}

/* Follows the cgroup readings of one process. All zeroes is one that has had none. */
struct throttle_meter {
	uint64_t group; /* a fingerprint of its name */
	uint64_t time_ns, throttled_ns, throttled_periods;
};

/*
 * Sets the time held back since the previous reading. False if there was none, or it was of another
 * group, whose totals say nothing of this one's.
 */
static inline bool throttle_meter_read(struct throttle_meter *meter, const struct event *event,
				       uint64_t *held_ns)
{
	const struct counter_event *now = &event->counter;
	const char *name = now->name ?: "";
	struct throttle_meter before = *meter;

	*meter = (struct throttle_meter){ fingerprint_bytes(0, name, strlen(name)), event->time_ns,
					  now->throttled_ns, now->throttled_periods };
	*held_ns = 0;
	if (!before.time_ns || before.group != meter->group)
		return false;
	*held_ns = MIN(throttled_elapsed_ns(now, before.throttled_ns, before.throttled_periods),
		       saturating_sub(event->time_ns, before.time_ns));
	return true;
}
