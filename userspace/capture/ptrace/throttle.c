/* The kernel counts throttling at the end of a period, which is also when the wait ends. */
#include "userspace/capture/ptrace/throttle.h"

#include "core/clock.h"

#define REFRESH_INTERVAL_NS (100 * NS_PER_MS)
#define CLAIM_WITHIN_NS (50 * NS_PER_MS)
/* Shorter waits are too common to read the counters for. */
#define NOTABLE_WAIT_NS (2 * NS_PER_MS)

static void read_counters(struct throttle *throttle, uint64_t now_ns)
{
	struct counter_event counters;

	if (!throttle->cgroup || !cpu_cgroup_read(throttle->cgroup, &counters))
		return;

	uint64_t added_ns = cpu_cgroup_news(throttle->cgroup)->held_ns;

	if (now_ns > throttle->unclaimed_since_ns + CLAIM_WITHIN_NS)
		throttle->unclaimed_ns = 0;
	if (added_ns) {
		throttle->unclaimed_ns += added_ns;
		throttle->unclaimed_since_ns = now_ns;
	}
	throttle->read_ns = now_ns;
}

void throttle_open(struct throttle *throttle, const struct process *process)
{
	*throttle = (struct throttle){ .cgroup = cpu_cgroup_open(process) };
	read_counters(throttle, clock_now_ns());
}

void throttle_close(struct throttle *throttle)
{
	cpu_cgroup_free(throttle->cgroup);
}

void throttle_refresh(struct throttle *throttle, uint64_t now_ns)
{
	if (now_ns >= throttle->read_ns + REFRESH_INTERVAL_NS)
		read_counters(throttle, now_ns);
}

uint64_t throttle_claim(struct throttle *throttle, uint64_t wait_ns, uint64_t now_ns)
{
	if (wait_ns < NOTABLE_WAIT_NS)
		return 0;
	read_counters(throttle, now_ns);

	uint64_t claimed_ns = MIN(wait_ns, throttle->unclaimed_ns);

	throttle->unclaimed_ns -= claimed_ns;
	return claimed_ns;
}

uint64_t throttle_lag_ns(const struct throttle *throttle)
{
	return throttle->cgroup ? cpu_cgroup_news(throttle->cgroup)->longest_period_ns : 0;
}
