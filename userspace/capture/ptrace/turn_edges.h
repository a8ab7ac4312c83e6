/* Estimates a turn's start and end from two consecutive looks at its loop. */
#pragma once

#include "userspace/capture/stacks/look.h"

struct turn_edge {
	uint64_t time_ns;
	uint64_t uncertainty_ns;
};

/*
 * However far apart the looks are, neither `end` nor `start` makes its turn more than a millisecond
 * longer than it was. So a watcher that ran late may miss a stall, but invents none.
 */
struct turn_edges {
	struct turn_edge end; /* of the turn that was open at the first look, if one was */
	struct turn_edge stall_end; /* a likelier `end`, for a turn that is a stall already */
	struct turn_edge start; /* of the turn that is open at the second, if one is */
	uint64_t woken_ns; /* when the first look's poll returned, if it was in one */
};

/* False if the loop is still in the same turn, or the same poll. */
bool turn_edges_find(const struct look *before, const struct look *after, struct turn_edges *out);
