/* The variables that a function takes from the scopes around it. */
#pragma once

#include "symbols/v8/objects/values.h"

#define CAPTURED_MAX 96

/* A scope is shared by all its closures, and may outlive the call that made it. */
enum variable_use {
	VARIABLE_UNUSED, /* the function's text does not have its name */
	VARIABLE_CHANGING, /* it is assigned somewhere, so it may hold whichever request came last
			    */
	VARIABLE_FIXED,
};

struct captured_values {
	size_t cnt;
	uint64_t items[CAPTURED_MAX];
	enum variable_use uses[CAPTURED_MAX];
};

/* Leaves out a file's top level. `context` is the innermost scope, or 0 for the function's own. */
void captured_read(struct v8_values *values, uint64_t function, uint64_t context,
		   struct captured_values *out);
