/*
 * What the stack walk must know of one V8 build. User space derives it
 * (symbols/v8/layout/layout.h), and the kernel side finds it beside each thread's state, so one
 * program serves several versions. Offsets are bytes from an object's untagged address.
 */
#pragma once

#include <linux/types.h>

/* For promises, and the microtasks that they cause. */
struct v8_job_offsets {
	__u32 current_microtask; /* in the Isolate; 0: jobs are not read */
	__u16 task_handler, reaction_next, function_context;
	__u16 oddball_type, await_context_type;
	__u16 promise_type, reaction_type, capability_type;
	__u16 fulfil_task_type, reject_task_type, thenable_task_type;
	__u16 async_function_type, async_generator_type, generator_request_type;
};

struct v8_offsets {
	/* In the Isolate. */
	__u32 c_entry_fp;
	__u32 fast_call_fp;
	__u32 fast_call_pc;
	__u32 js_entry_sp;
	__u32 vm_state; /* 0: unknown */

	/* In heap objects. */
	__u16 function_shared;
	__u16 shared_script;
	__u16 shared_literal_id;
	__u16 script_id;
	__u16 debug_info_script; /* a DebugInfo may stand where the Script is expected */
	__u16 bytecode_data;
	__u16 regexp_source;
	__u16 regexp_data_source;
	__u16 view_byte_length;

	/* Instance types; 0 where this build has no such type. */
	__u16 first_function_type;
	__u16 last_function_type;
	__u16 script_type;
	__u16 debug_info_type;
	__u16 bytecode_array_type;
	__u16 regexp_type;
	__u16 regexp_data_type;
	__u16 js_array_type, js_map_type, js_set_type, typed_array_type;

	/* Frame types, as v8dbg_frametype_* gives them. */
	__u16 entry_frame;
	__u16 construct_entry_frame;
	__u16 builtin_exit_frame;
	__u16 exit_padding_sz; /* in a builtin's exit frame, before the receiver */

	struct v8_job_offsets job;
};

#define V8_STATE_GC 1
#define V8_STATE_ATOMICS_WAIT 7
#define V8_STATE_UNKNOWN 0xffff

/* What identifies a JavaScript frame after the GC has moved everything. */
struct js_frame_ids {
	__u64 shared; /* the tagged SharedFunctionInfo at the time: only a hint later */
	__s32 script_id; /* -1: a builtin, which has no script */
	__s32 literal_id;
	__s32 bytecode_offset; /* from the first bytecode; -1 unless the frame is interpreted */
	__u32 padding;
};

/* As a bytecode offset: the function does not run, and is shown where it starts. */
#define V8_AT_START (-2)

/* The first bytes of a string object, copied while it could not move. */
#define V8_STRING_COPY_SZ 256
struct v8_string_copy {
	__u64 tagged; /* 0: none */
	__u8 bytes[V8_STRING_COPY_SZ]; /* from its map word on; zeroes where unreadable */
};

enum raw_unit {
	RAW_NO_SIZE,
	RAW_CHARACTERS,
	RAW_ELEMENTS,
	RAW_BYTES,
	RAW_ENTRIES,
	RAW_REGEX, /* it has no length, but the string beside it is a subject */
};

/* The longest string fits. A larger array or buffer has no size. */
#define RAW_LENGTH_BITS 29

struct raw_size {
	__u32 length : RAW_LENGTH_BITS;
	__u32 unit : 32 - RAW_LENGTH_BITS;
};

#define SIZED_FRAME_MAX 24

/* The sizes of what the innermost frames were called with. */
struct raw_sizes {
	__u32 frame_cnt; /* 0 outside long turns */
	struct raw_size subject; /* if compiled regex code runs */
	struct {
		struct raw_size receiver; /* only of a builtin */
		struct raw_size argument; /* a builtin's first; another function's largest */
	} frames[SIZED_FRAME_MAX];
};
