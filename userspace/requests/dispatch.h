/*
 * Tells whether an answer was written by the very callback that has just kept the loop busy. After
 * an `await`, and without the SDK, that is the only sign of whose work it was.
 */
#pragma once

#include "core/frame.h"
#include "userspace/requests/records.h"

/* What the stack of a write has in common with the work before it. */
enum writer_kind {
	WRITER_UNKNOWN, /* it holds none of the application's code: a framework writes */
	WRITER_SAME, /* the function that did the work */
	WRITER_OTHER,
};

/* What the stack of a sample or a wait shows of the callback that runs. */
struct callback_sample {
	uint64_t time_ns;
	uint64_t js_entry_sp; /* 0: no JavaScript ran */
	uint64_t boundary; /* the lowest address of the frames that called the callback; 0: unknown
			    */
	uint64_t async_id;
	const struct frame *outermost; /* of the application or a package */
	const struct frame *outermost_own; /* of the application */
};

/* All zeroes at first. */
struct dispatches {
	struct callback_sample latest; /* its dispatch_record comes next */

	/* The callback that the captures have been in since `since_ns`; 0: none. */
	uint64_t since_ns, seen_boundary;
	const struct frame *seen_outermost, *seen_own;
	struct dispatch_record seen;
	/* Like `since_ns`, but a write or another promise job is no new start. */
	uint64_t callers_since_ns;

	uint64_t writes_at_ns; /* when it was last about to write */
	enum writer_kind writer;
	bool has_written; /* since it was last captured */
};

void dispatches_take_record(struct dispatches *dispatches, const struct dispatch_record *record);
/* Before each write; the stack is empty unless the turn is long. */
void dispatches_see_writer(struct dispatches *dispatches, struct stack stack);
/* When the callback that wrote at this time was first captured; 0 if it was not. */
uint64_t dispatches_writer_since(const struct dispatches *dispatches, uint64_t time_ns);
