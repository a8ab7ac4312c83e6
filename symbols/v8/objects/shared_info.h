/* Reads a SharedFunctionInfo: what all closures of one function have in common. */
#pragma once

#include "symbols/v8/code/positions.h"
#include "symbols/v8/layout/isolate.h"

#define V8_NO_SCRIPT (-1)

struct v8_shared {
	struct v8_object object;
	uint64_t script; /* tagged; 0 if it has none */
	struct js_frame_ids ids; /* without a bytecode offset */
};

bool v8_shared_read(struct v8_isolate *isolate, uint64_t tagged, struct v8_shared *out);
/* Through its Script's table of functions. */
bool v8_shared_of_script(struct v8_isolate *isolate, const struct v8_object *script,
			 int32_t literal_id, struct v8_shared *out);

/* False for builtins, native bindings and the exports of Wasm modules. */
static inline bool v8_has_source(const struct js_frame_ids *ids)
{
	return ids->script_id != V8_NO_SCRIPT && ids->literal_id >= 0;
}

static inline bool v8_same_function(const struct js_frame_ids *a, const struct js_frame_ids *b)
{
	return a->script_id == b->script_id && a->literal_id == b->literal_id;
}

/*
 * Its name or else its inferred name, which the caller frees, and where it starts in its script.
 * NULL if they cannot be read.
 */
char *v8_shared_name(struct v8_isolate *isolate, const struct v8_shared *shared, int32_t *start);
bool v8_shared_name_is_inferred(struct v8_isolate *isolate, const struct v8_shared *shared);
/* The name of a function that has no source. */
char *v8_shared_builtin_name(struct v8_isolate *isolate, const struct v8_shared *shared);
/* Where it starts and ends in its script. */
bool v8_shared_range(struct v8_isolate *isolate, const struct v8_shared *shared, int32_t *start,
		     int32_t *end);
bool v8_shared_is_class_constructor(const struct v8_layout *layout, const struct v8_shared *shared);
bool v8_shared_bytecode(struct v8_isolate *isolate, const struct v8_shared *shared,
			struct v8_object *out);

/* From a BytecodeArray, or the baseline Code or InterpreterData that stands in its place. */
bool v8_bytecode_behind(struct v8_memory *memory, uint64_t tagged, struct v8_object *out);
bool v8_bytecode_positions(struct v8_isolate *isolate, const struct v8_object *bytecode,
			   v8_positions *out);
