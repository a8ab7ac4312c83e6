/*
 * Position tables are not enough for return addresses in optimized code. Maglev's is empty before
 * Node 24's later releases, gives a whole peeled loop the position of its header, and skips slow
 * paths. And a frame whose code was invalidated returns to an exit that has no position.
 */
#pragma once

#include "symbols/v8/code/code.h"
#include "symbols/v8/objects/objects.h"

/* The deoptimization data of one piece of code. */
struct v8_deopt_data {
	struct v8_array fields, literals;
};

/* Adds to `code` what can be read; without that, its position table serves. */
void v8_call_sites_read(struct v8_isolate *isolate, const struct v8_deopt_data *data,
			struct v8_code *code);
/* NULL if no call site returns there. */
const struct v8_call_site *v8_call_site_at(const struct v8_code *code, uint64_t return_address);

#define V8_NO_DEOPT_POINT (-1)

struct v8_safepoint {
	int32_t return_offset;
	int32_t deopt_point; /* an index of the deoptimization data's, or V8_NO_DEOPT_POINT */
};

/* By rising offset. */
typedef ARRAY_OF(struct v8_safepoint) v8_safepoints;

/* False, leaving `out` empty, if what follows the instructions is no such table. */
bool v8_safepoints_read(const struct v8_memory *memory, uint64_t start, size_t code_sz,
			v8_safepoints *out);
