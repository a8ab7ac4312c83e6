/* The generated code of one Isolate, by address. Each piece is checked once in a batch. */
#pragma once

#include "symbols/v8/code/code.h"
#include "symbols/v8/objects/functions.h"

struct v8_code_cache;

/* The arguments must outlive the result. */
struct v8_code_cache *v8_code_cache_new(struct v8_isolate *isolate, struct v8_functions *functions);
void v8_code_cache_free(struct v8_code_cache *cache); /* accepts NULL */

/* Both give NULL if there is none. The result lives until the next call. */
const struct v8_code *v8_code_at(struct v8_code_cache *cache, uint64_t pc);
const struct v8_code *v8_code_of_function(struct v8_code_cache *cache, uint64_t pc,
					  const struct js_frame_ids *ids);
