/* What may lead and what may follow in a resonance, and one that was found. */
#pragma once

#include "core/event.h"

enum leader {
	LEADER_GC,
	LEADER_FULL_GC, /* apart, since scavenges may outnumber these a thousand times */
	LEADER_WORKER_WRITES,
	LEADER_POOL_WRITES,
	LEADER_WORKER_CPU,
	LEADER_POOL_CPU,
	LEADER_HELPER_CPU,
	LEADER_CNT,
};

/* Each is time that the main loop, or its cgroup, loses. */
enum follower {
	FOLLOWER_PAGE_FAULTS,
	FOLLOWER_IO_WAIT,
	FOLLOWER_LOCK_WAIT,
	FOLLOWER_RUN_QUEUE,
	FOLLOWER_THROTTLED,
	FOLLOWER_CGROUP_THROTTLED,
	FOLLOWER_CNT,
};

/* Neighbours that share a name are two views of one thing, and only the clearer is reported. */
struct leader_kind {
	const char *name;
	const char *plural; /* of its cases, in a sentence */
	unsigned int followers; /* a bit for each that it is tested against */
	/* Of a burst in a counter: the least amount in a second. 0 for an event of its own. */
	uint64_t burst_floor;
};

struct follower_kind {
	const char *name;
	const char *words;
	enum resource_source source;
};

extern const struct leader_kind leader_kinds[LEADER_CNT];
extern const struct follower_kind follower_kinds[FOLLOWER_CNT];

/* The first kind that has the same name. */
enum leader first_leader_like(enum leader leader);
enum follower first_follower_like(enum follower follower);

struct resonance {
	pid_t pid;
	enum leader leader;
	enum follower follower;
	uint64_t window_ns; /* how far past the leader's end the follower was counted */
	uint64_t delay_ns; /* the mean: from the end of a pause, or from the start of a burst */
	uint64_t leader_cnt; /* that were tested */
	uint64_t case_cnt; /* of those, after which the follower rose */
	double chance_case_cnt; /* the same in a time-shifted copy, on average */
	uint64_t observed_ns, expected_ns; /* of the follower, for each leader */
	double lift; /* the ratio of those two */
	double p_value; /* an upper bound, corrected for the number of tests */
};
