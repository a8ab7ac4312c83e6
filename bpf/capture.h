/* A thread at one moment: everything that could change before user space names its frames. */
#pragma once

#include "bpf/arch/machine.h"
#include "bpf/job.h"
#include "bpf/v8_offsets.h"

#define CAPTURE_FRAME_MAX 224
#define CAPTURE_KERNEL_MAX 32
#define CAPTURE_PATH_SZ 384
#define CAPTURE_PAYLOAD_SZ (30 * 1024)

enum raw_frame_kind {
	RAW_NATIVE, /* only the pc is known: C++, a stub, or JavaScript of a V8 we cannot read */
	RAW_JS,
	RAW_GAP, /* the middle of a deep stack */
};

struct raw_frame {
	__u64 pc; /* 0: unknown */
	__u64 fp;
	struct js_frame_ids ids;
	__u64 kind;
};

struct raw_window {
	__u64 address;
	__u32 offset, sz; /* within the payload */
};

struct raw_call {
	__s64 number; /* negative outside a system call */
	__u64 arguments[3];
	__u32 file_mode, device_major; /* of the descriptor; 0: unknown */
	__u32 path_sz;
	/* The path is then a list of NUL-terminated names, from the file up to the root (empty). */
	__u32 path_in_parts;
	char path[CAPTURE_PATH_SZ];
};

struct capture {
	struct cpu_registers registers;
	__u64 anchor_fp; /* where JavaScript called native code; 0 if `frames` start at the pc */
	__u64 js_entry_fp; /* the outermost entry into JavaScript; 0 if there is none */
	__u64 async_id; /* the bits of Node's executionAsyncId */
	__u16 vm_state;
	__u16 frame_cnt, kernel_cnt;
	__u16 reached_entry; /* the walk got all the way to js_entry_fp */
	__u32 payload_sz;
	struct raw_window inner, outer; /* the two ends of the native frames at the top */
	struct raw_window base; /* just below js_entry_fp: the frames that dispatch callbacks */
	struct raw_window awaiting; /* a struct js_frame_ids for each async caller; no address */
	struct job_stamp job;
	struct raw_call call;
	struct v8_string_copy regex;
	struct raw_sizes sizes;
	__u64 interrupt_pc; /* kernel_pcs up to this one are the timer's own; 0: none are */
	__u64 kernel_pcs[CAPTURE_KERNEL_MAX];
	union {
		struct raw_frame frames[CAPTURE_FRAME_MAX]; /* innermost first; windows follow */
		__u8 payload[CAPTURE_PAYLOAD_SZ];
	};
};

/* What a capture must know of its thread. */
struct capture_subject {
	__u64 stack_top;
	__u64 isolate; /* 0: V8's memory is not read */
	__u64 async_id_address; /* 0: unknown */
	__u64 loop_time_address;
	__u64 mutex_extra_sz; /* see bpf/libuv/abi.h */
	__u64 gc_state_address, gc_counts_address; /* 0: unknown */
	struct v8_offsets v8;
};

/* How far a capture has got. */
struct stack_walk {
	struct capture_subject subject;
	__u64 fp, pc; /* of the next frame */
	__u64 first_fp;
	__u64 resume_fp; /* while crossing the C++ between two stretches of JavaScript */
	__u32 is_long; /* the turn is, so more is worth reading */
	__u32 crossed_cnt;
	__u32 seeking; /* for a frame in the outer end of a deep stack */
	__u64 function, function_map, script; /* the last ones checked, which saves reads */
	struct js_frame_ids function_ids;
	__s32 script_id;
	__u64 path_dentry, path_mount;
	const void *reader; /* for whoever defines target_read() */
};
