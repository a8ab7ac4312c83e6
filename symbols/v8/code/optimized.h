/* What the optimizing compilers record of their code: its function, positions and inlined calls. */
#pragma once

#include "symbols/v8/code/code.h"

/* Fills in `code`, whose kind and extent are set, from its Code object. */
bool v8_optimized_read(struct v8_isolate *isolate, const struct v8_object *object,
		       struct v8_code *code);
