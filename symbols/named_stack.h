/* Joins the parts of a capture into one named stack: kernel, native and JavaScript frames. */
#pragma once

#include "bpf/capture.h"
#include "symbols/namer.h"
#include "symbols/unwind/unwind.h"

#define NAMED_STACK_MAX 512

struct named_stack {
	const struct frame *frames[NAMED_STACK_MAX]; /* innermost first */
	uint8_t raw_indexes[NAMED_STACK_MAX]; /* of each JavaScript frame, in the capture's */
	size_t cnt;
};

#define RAW_INDEX_NONE UINT8_MAX

struct stack_tools {
	struct namer *namer;
	struct modules *modules;
	struct unwinder *unwinder;
	struct v8_reader *reader; /* of the thread's Isolate; may be NULL */
};

void named_stack_build(const struct stack_tools *tools, const struct capture *capture,
		       struct named_stack *out);
/* A word of the stack, if it lies in this window of the capture; else 0. */
uint64_t capture_word(const struct capture *capture, const struct raw_window *window,
		      uint64_t address);
