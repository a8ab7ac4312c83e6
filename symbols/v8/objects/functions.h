/* The functions of one Isolate, by the ids that outlast a GC. */
#pragma once

#include "symbols/v8/objects/scripts.h"
#include "symbols/v8/objects/shared_info.h"

struct v8_function {
	struct v8_cache_entry entry;
	struct js_frame_ids ids; /* `shared` is where it was last seen */
	char *name;
	int32_t start; /* in its script */
	struct position defined_at; /* line 0 while unknown */
	bool is_constructor;
	bool has_positions;
	v8_positions positions; /* by bytecode offset */
};

struct v8_functions;

/* The arguments must outlive the result. */
struct v8_functions *v8_functions_new(struct v8_isolate *isolate, struct v8_scripts *scripts);
void v8_functions_free(struct v8_functions *functions); /* accepts NULL */
/* Invalidates all pointers returned earlier. */
void v8_functions_trim(struct v8_functions *functions);

/* NULL if it cannot be read. */
struct v8_function *v8_functions_get(struct v8_functions *functions,
				     const struct js_frame_ids *ids);
/* Reads the live object, wherever it is now. */
bool v8_functions_locate(struct v8_functions *functions, const struct js_frame_ids *ids,
			 struct v8_shared *out);
/* Where in its script a bytecode is; V8_NO_POSITION if unknown. */
int32_t v8_functions_position(struct v8_functions *functions, struct v8_function *function,
			      int32_t bytecode_offset);
/* The name of a function that has no source; NULL if it cannot be read. */
const char *v8_functions_builtin(struct v8_functions *functions, uint64_t shared);
