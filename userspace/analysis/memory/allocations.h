/* Sums one loop's allocation samples by stack. */
#pragma once

#include "userspace/analysis/memory/allocation_report.h"

/* All zeroes is empty. */
struct allocation_tally {
	struct tallied_stack *stacks;
	uint64_t sample_cnt, bytes, untested_bytes;
	uint64_t sampled_ns, latest_ns;
	bool is_sampling;
	uint64_t noted_ns; /* `sampled_ns` at the latest footprint */
	/* Large objects and Buffers cannot be followed. This is how their sums rose meanwhile. */
	double large_growth_bytes, buffer_growth_bytes;
};

void allocation_tally_add(struct allocation_tally *tally, const struct event *allocation);
/* Call with each two footprints in a row, and their times. */
void allocation_tally_note(struct allocation_tally *tally, const struct footprint_event *before,
			   uint64_t before_ns, const struct footprint_event *now, uint64_t now_ns);
void allocation_tally_release(struct allocation_tally *tally);

/* Adds copies to the report. Too few samples add nothing. */
void allocation_tally_report(const struct allocation_tally *tally, const struct loop_id *loop,
			     struct allocation_report *report);
void allocation_report_release(struct allocation_report *report);
