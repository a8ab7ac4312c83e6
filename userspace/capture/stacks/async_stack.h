/* Names the async callers of a capture. */
#pragma once

#include "symbols/named_stack.h"
#include "symbols/v8/jobs/starter.h"

#define ASYNC_STACK_MAX (JOB_LINK_MAX + 1 + V8_STARTER_CALLER_MAX)

struct async_frames {
	const struct frame *frames[ASYNC_STACK_MAX]; /* innermost first */
	size_t cnt;
};

/* The starter follows only if neither the real stack nor the chain has the application. */
struct stack async_stack_name(const struct stack_tools *tools, struct catalog *catalog,
			      const struct capture *capture, struct stack real,
			      const struct v8_starter *starter, struct async_frames *out);
