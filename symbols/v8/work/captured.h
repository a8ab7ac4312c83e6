/* The variables that a function takes from the scopes around it. */
#pragma once

#include "symbols/v8/objects/values.h"

#define CAPTURED_MAX 96

struct captured_values {
	size_t used_cnt, cnt; /* those that the function uses come first */
	uint64_t items[CAPTURED_MAX];
};

/*
 * A scope is shared by all its closures, and may outlive the call that made it. So a variable
 * counts as used only if it is never assigned again, and the function's text has its name. Those of
 * a file's top level are left out. `context` is the innermost scope, or 0 for the function's own.
 */
void captured_read(struct v8_values *values, uint64_t function, uint64_t context,
		   struct captured_values *out);
