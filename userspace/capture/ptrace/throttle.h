/* Tells how much of a wait for a CPU was due to a cgroup's quota rather than other load. */
#pragma once

#include "userspace/target/cgroup.h"

struct throttle {
	struct cpu_cgroup *cgroup; /* NULL if none can be seen */
	uint64_t read_ns;
	uint64_t unclaimed_ns, unclaimed_since_ns;
};

void throttle_open(struct throttle *throttle, const struct process *process);
void throttle_close(struct throttle *throttle);

/* Call at every look, so that old throttling is not charged to a later wait. */
void throttle_refresh(struct throttle *throttle, uint64_t now_ns);
/* The throttled part of a wait that has just ended. */
uint64_t throttle_claim(struct throttle *throttle, uint64_t wait_ns, uint64_t now_ns);
/* How long a wait that goes on must last before the counters would show it; 0 with no quota. */
uint64_t throttle_lag_ns(const struct throttle *throttle);
