/*
 * Joins the lag of one loop to what held that loop: a stall, a wake delay, or loopscope itself. Lag
 * comes over the inspector and stalls from the engine, so either may arrive first.
 */
#pragma once

#include "userspace/analysis/analysis.h"

#define LAG_JOIN_KEPT_MAX 64

/* A stretch of time in which the loop could not run the probe. */
struct loop_hold {
	enum lag_reason reason;
	uint64_t start_ns, duration_ns;
	uint64_t stall_id;
	char own_pause[OWN_PAUSE_REASON_SZ];
	struct blame blame;
};

/* Set the first two members; the rest starts as zeroes. */
struct lag_join {
	void (*on_joined)(void *context, struct lag *lag); /* takes its blame */
	void *context;
	ARRAY_OF(struct loop_hold) holds; /* the latest, oldest first */
	ARRAY_OF(struct lag) waiting; /* likewise */
};

/* Copies the hold's blame. */
void lag_join_add_hold(struct lag_join *join, const struct loop_hold *hold);
void lag_join_add_lag(struct lag_join *join, const struct lag *lag);
/* Every hold that began before `until_ns` has been added, so earlier lag need wait no longer. */
void lag_join_settle(struct lag_join *join, uint64_t until_ns);
/* How much of this stretch loopscope itself held the loop for. */
uint64_t lag_join_own_ns(const struct lag_join *join, uint64_t start_ns, uint64_t end_ns);
/* Settles all that still waits. */
void lag_join_finish(struct lag_join *join);
