/* What a function's scopes and its text say of whose work it is. */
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

enum then_kind {
	THEN_NO_FUNCTION, /* as for catch(); also a bound one */
	THEN_TAKES_RESULT,
	THEN_FOLLOWS_CALL, /* it has no parameter, and is written as in call().then(() => ...) */
	THEN_FOLLOWS_ANY, /* it has none, and follows a promise from elsewhere */
};

/* Of an argument of then(). */
enum then_kind then_kind_of(struct v8_values *values, uint64_t handler);
