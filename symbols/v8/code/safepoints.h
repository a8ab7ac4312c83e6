/* The table behind Maglev's instructions that lists their calls. */
#pragma once

#include "symbols/v8/objects/objects.h"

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
