/*
 * Generated code, found from a pc alone: a loop that was optimized while it ran executes code that
 * its function does not point to.
 */
#pragma once

#include "symbols/v8/cache.h"
#include "symbols/v8/objects/shared_info.h"

/* V8 keeps code in chunks of this size and alignment, and larger code at the start of its own. */
#define V8_CODE_CHUNK_SZ (256 * KIB)
#define V8_CODE_FINGERPRINT_SZ 64

enum v8_code_kind {
	V8_CODE_OTHER, /* a stub, or a copy of the interpreter's trampoline */
	V8_CODE_REGEX,
	V8_CODE_BASELINE,
	V8_CODE_MAGLEV,
	V8_CODE_TURBOFAN,
};

struct v8_inlined_call {
	struct js_frame_ids callee;
	struct v8_position in_caller;
};

/* A call whose frames are known exactly. */
struct v8_call_site {
	int32_t return_offset;
	int32_t exit_offset; /* where it returns instead, once the code has been invalidated */
	uint32_t first_frame, frame_cnt; /* in call_frames, innermost first */
};

struct v8_code {
	enum v8_code_kind kind;
	uint64_t start, end; /* of its instructions */
	/* Baseline code does not know its function, so it has none until v8_code_adopt(). */
	bool has_owner;
	struct js_frame_ids owner;
	bool has_positions;
	v8_positions positions; /* by instruction offset */
	ARRAY_OF(struct v8_inlined_call) inlined_calls;
	ARRAY_OF(struct v8_call_site) call_sites; /* by offset */
	ARRAY_OF(struct js_frame_ids) call_frames;
	uint64_t object; /* the Code, untagged */
	uint8_t fingerprint[V8_CODE_FINGERPRINT_SZ];
};

/* The address of the last header in front of `pc`; 0 if there is none, as in Wasm code. */
uint64_t v8_code_find_header(const struct v8_isolate *isolate, uint64_t pc);
/* False, with nothing to release, unless that code covers `pc` and can be read. */
bool v8_code_load(struct v8_isolate *isolate, uint64_t header, uint64_t pc, struct v8_code *out);
/* Makes this function the owner of baseline code, if that was compiled from its bytecode. */
bool v8_code_adopt(struct v8_isolate *isolate, struct v8_code *code,
		   const struct v8_shared *shared);
/* Is this very code still there? */
bool v8_code_is_unchanged(const struct v8_isolate *isolate, const struct v8_code *code);
/* The memory that its tables hold. */
size_t v8_code_tables_size(const struct v8_code *code);
void v8_code_release(struct v8_code *code);

/* Fills in `code`, whose kind and extent are set, from its Code object. */
bool v8_optimized_read(struct v8_isolate *isolate, const struct v8_object *object,
		       struct v8_code *code);
