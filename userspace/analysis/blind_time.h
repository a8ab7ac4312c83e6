/* Adds up the time in which a stall could have been missed. Overlapping stretches count once. */
#pragma once

#include "userspace/analysis/report.h"

struct blind_stretch {
	uint64_t start_ns, end_ns;
};

/* All zeroes is an empty one. */
struct blind_time {
	ARRAY_OF(struct blind_stretch) recent; /* none overlaps another */
	uint64_t older_ns;
};

/* Adds the stretch that ends at `end_ns`, and notes its reason in the report. */
void blind_time_add(struct blind_time *blind, struct report *report, uint64_t end_ns,
		    struct blind_event event);
uint64_t blind_time_total_ns(const struct blind_time *blind);
/* Puts the sum in the report, and empties `blind`. */
void blind_time_finish(struct blind_time *blind, struct report *report);
