/*
 * Position tables are not enough for return addresses in optimized code. Maglev's is empty before
 * Node 24's later releases, gives a whole peeled loop the position of its header, and skips slow
 * paths. And a frame whose code was invalidated returns to an exit that has no position.
 */
#pragma once

#include "symbols/v8/code/code.h"

/* The deoptimization data of one piece of code. */
struct v8_deopt_data {
	struct v8_array fields, literals;
};

/* Adds to `code` what can be read; without that, its position table serves. */
void v8_call_sites_read(struct v8_isolate *isolate, const struct v8_deopt_data *data,
			struct v8_code *code);
/* NULL if no call site returns there. */
const struct v8_call_site *v8_call_site_at(const struct v8_code *code, uint64_t return_address);
