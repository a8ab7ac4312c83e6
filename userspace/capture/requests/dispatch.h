/*
 * Tells whether an answer was written by the very callback that has just kept the loop busy. After
 * an `await`, and without the SDK, that is the only sign of whose work it was.
 */
#pragma once

#include "bpf/socket_records.h"
#include "symbols/named_stack.h"

/* All zeroes at first. */
struct dispatches {
	/* Of the latest capture, whose dispatch_record comes next. */
	uint64_t captured_ns, boundary;
	const struct frame *outermost;

	/* The callback that the captures have been in since `since_ns`; 0: none. */
	uint64_t since_ns, seen_boundary;
	const struct frame *seen_outermost;
	struct dispatch_record seen;

	uint64_t writes_at_ns; /* when it was last about to write */
};

void dispatches_see_capture(struct dispatches *dispatches, uint64_t time_ns,
			    const struct capture *capture, const struct named_stack *stack);
void dispatches_take_record(struct dispatches *dispatches, const struct dispatch_record *record);
/* When the callback that wrote at this time was first captured; 0 if it was not. Forgets it. */
uint64_t dispatches_take_writer(struct dispatches *dispatches, uint64_t time_ns);
