/* A loop's time by the function that was running, in stalls and in ordinary turns alike. */
#pragma once

#include "userspace/analysis/stalls/classify.h"

/* All zeroes is empty. */
struct profile {
	struct profiled_function *functions;
};

void profile_add(struct profile *profile, const struct piece *piece, uint64_t ns);
/* Adds the hottest functions to the report's, and empties the profile. */
void profile_finish(struct profile *profile, const struct loop_summary *loop,
		    struct report *report);
