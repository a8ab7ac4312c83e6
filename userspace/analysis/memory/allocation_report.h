/* Which lines allocate, from the times in which that was sampled. All bytes are estimates. */
#pragma once

#include "core/memory.h"
#include "userspace/analysis/loop_id.h"

struct allocation_stack {
	struct loop_id loop;
	struct stack stack; /* JavaScript frames only; may be empty */
	uint64_t bytes; /* on the heap and in Buffers */
	uint64_t kept_bytes; /* the part that outlived scavenges, or that must still be there */
};

/* A line of the application, or else of a package, or else of Node. */
struct allocation_site {
	struct loop_id loop;
	const struct frame *frame;
	struct stack stack; /* the heaviest through it; borrowed from the report's stacks */
	uint64_t bytes, kept_bytes;
	uint64_t untested_bytes; /* that it may keep as well: no scavenge had come to show it */
	double percentage, kept_percentage; /* of its loop's */
	uint64_t sampled_ns, bytes_per_sample; /* of its loop */
};

struct allocation_report {
	ARRAY_OF(struct allocation_site)
	sites; /* by loop, kept bytes, then bytes */
	ARRAY_OF(struct allocation_stack) stacks;
};

/* The site that growth at this pace must come from; NULL if the samples do not show which. */
const struct allocation_site *allocations_grower(const struct allocation_report *report, pid_t tid,
						 double bytes_per_s);
/* The site that allocates most; NULL if there is none. */
const struct allocation_site *allocations_busiest(const struct allocation_report *report,
						  pid_t tid);
