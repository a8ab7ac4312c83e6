/*
 * Captures a thread's stack. This one source runs in the kernel, at a tick or a context switch, and
 * in user space, on a thread that is asleep or stopped. The includer defines
 *
 *	int target_read(const struct stack_walk *walk, void *out, __u32 sz, __u64 address)
 *
 * which returns 0, or zeroes `out` and returns non-zero.
 *
 * V8 keeps frame pointers; glibc and OpenSSL do not. So the walk starts at the frame where the
 * Isolate says JavaScript called out, and the native frames below that are copied as bytes for an
 * unwinder. C++ frames can look like V8's, so no marker is believed while crossing them. The
 * collector moves functions, so each is reduced at once to its script id and literal id.
 * Checked on V8 10.2 to 14.6, without pointer compression.
 */
#pragma once

#include "bpf/capture.h"

#define WALK_FUNCTION static inline __attribute__((always_inline))
/* Keeps a bounds check next to its use, where the verifier needs it. */
#define PIN(value) __asm__ volatile("" : "+r"(value))
/* The verifier's time grows with a program's length, and is most of loopscope's start. */
#ifdef __bpf__
#define NOT_UNROLLED _Pragma("nounroll")
#else
#define NOT_UNROLLED
#endif

#define WALK_STEP_MAX 320
#define WALK_INNER_FRAMES 80 /* a deeper stack keeps these, and about as many as ... */
#define WALK_OUTER_FRAMES 110 /* ... these at its other end */
#define WALK_CROSSED_MAX 16
#define WALK_FRAME_MAX_SZ 4096
#define WALK_PAGE_SZ 4096
#define WALK_INNER_SZ (12 * 1024UL)
#define WALK_OUTER_SZ (4 * 1024UL)
#define WALK_LEAF_SZ 1024
#define WALK_BASE_SZ 1536

#define V8_MAP_TYPE_OFFSET 12

WALK_FUNCTION int is_heap_object(__u64 word)
{
	return (word & 3) == 1;
}

WALK_FUNCTION __u64 read_word(const struct stack_walk *walk, __u64 address)
{
	__u64 word;

	target_read(walk, &word, sizeof(word), address);
	return word;
}

/* While the collector moves an object, its first word is the untagged address of the copy. */
WALK_FUNCTION __u64 map_of(const struct stack_walk *walk, __u64 object)
{
	__u64 word = read_word(walk, object - 1);

	return word && !(word & 7) ? read_word(walk, word) : word;
}

WALK_FUNCTION __u16 type_in_map(const struct stack_walk *walk, __u64 map)
{
	return is_heap_object(map) ? (__u16)read_word(walk, map - 1 + V8_MAP_TYPE_OFFSET) : 0xffff;
}

WALK_FUNCTION __u16 type_of(const struct stack_walk *walk, __u64 object)
{
	return is_heap_object(object) ? type_in_map(walk, map_of(walk, object)) : 0xffff;
}

#ifdef __bpf__
/* These two are used a hundred times, so are not inlined. Here target_read() needs no walk. */
__noinline __u64 word_at(__u64 address)
{
	return read_word(NULL, address);
}

__noinline int type_at(__u64 object)
{
	return type_of(NULL, object);
}

#define read_word(walk, address) ((void)(walk), word_at(address))
#define type_of(walk, object) ((void)(walk), type_at(object))
#endif

WALK_FUNCTION __u64 read_field(const struct stack_walk *walk, __u64 object, __u32 offset)
{
	return read_word(walk, object - 1 + offset);
}

WALK_FUNCTION __s32 script_id_of(struct stack_walk *walk, __u64 script)
{
	const struct v8_offsets *v8 = &walk->subject.v8;

	if (script == walk->script)
		return walk->script_id;
	walk->script = script;

	__u16 type = type_of(walk, script);

	if (v8->debug_info_type && type == v8->debug_info_type) {
		script = read_field(walk, script, v8->debug_info_script);
		type = type_of(walk, script);
	}
	walk->script_id = -1;
	if (type == v8->script_type)
		walk->script_id = (__s32)(read_field(walk, script, v8->script_id) >> 32);
	return walk->script_id;
}

/* Leaves the ids in walk->function_ids, if `function` is one. */
WALK_FUNCTION int identify_function(struct stack_walk *walk, __u64 function)
{
	const struct v8_offsets *v8 = &walk->subject.v8;

	if (!is_heap_object(function))
		return 0;
	if (function == walk->function)
		return 1;

	__u64 map = map_of(walk, function);

	if (!map || map != walk->function_map) {
		__u16 type = type_in_map(walk, map);

		if (type < v8->first_function_type || type > v8->last_function_type)
			return 0;
		walk->function_map = map;
	}

	__u64 shared = read_field(walk, function, v8->function_shared);

	walk->function = function;
	walk->function_ids.shared = shared;
	walk->function_ids.literal_id = (__s32)read_field(walk, shared, v8->shared_literal_id);
	walk->function_ids.script_id =
		script_id_of(walk, read_field(walk, shared, v8->shared_script));
	return 1;
}

/* In the top frame the slot lags behind; the interpreter has the true offset in a register. */
WALK_FUNCTION __s32 bytecode_offset(const struct stack_walk *walk, const struct capture *capture,
				    const struct frame_words *words)
{
	const struct v8_offsets *v8 = &walk->subject.v8;
	const struct cpu_registers *registers = &capture->registers;
	__u64 offset = words->bytecode_offset >> 32, first = v8->bytecode_data - 1;

	if ((__u32)words->bytecode_offset ||
	    type_of(walk, words->bytecode_array) != v8->bytecode_array_type)
		return -1;
	if (!capture->frame_cnt && !capture->anchor_fp &&
	    registers->bytecode_array == words->bytecode_array &&
	    registers->bytecode_offset - first < read_field(walk, words->bytecode_array, 8) >> 32)
		offset = registers->bytecode_offset;
	return offset > first ? (__s32)(offset - first) : 0;
}

WALK_FUNCTION void walk_begin(struct stack_walk *walk, struct capture *capture)
{
	const struct v8_offsets *v8 = &walk->subject.v8;
	__u64 isolate = walk->subject.isolate;

	walk->fp = capture->registers.fp;
	walk->pc = capture->registers.pc;
	walk->resume_fp = walk->function = walk->function_map = walk->script = 0;
	walk->script_id = -1;
	walk->seeking = 0;
	capture->frame_cnt = capture->reached_entry = 0;
	capture->anchor_fp = capture->js_entry_fp = capture->async_id = 0;
	capture->vm_state = V8_STATE_UNKNOWN;
	capture->regex.tagged = capture->sizes.frame_cnt = 0;
	capture->sizes.subject = (struct raw_size){ 0, RAW_NO_SIZE };
	if (walk->subject.async_id_address)
		capture->async_id = read_word(walk, walk->subject.async_id_address);
	if (isolate) {
		__u64 exit_fp = read_word(walk, isolate + v8->c_entry_fp);
		__u64 fast_fp = v8->fast_call_fp ? read_word(walk, isolate + v8->fast_call_fp) : 0;

		capture->js_entry_fp = read_word(walk, isolate + v8->js_entry_sp);
		if (v8->vm_state)
			capture->vm_state = (__u16)read_word(walk, isolate + v8->vm_state);
		if (!capture->js_entry_fp) {
			walk->fp = 0;
		} else if (fast_fp > capture->registers.sp && (!exit_fp || exit_fp > fast_fp)) {
			capture->anchor_fp = walk->fp = fast_fp;
			walk->pc = read_word(walk, isolate + v8->fast_call_pc);
		} else if (exit_fp > capture->registers.sp) {
			capture->anchor_fp = walk->fp = exit_fp;
			walk->pc = 0;
		}
	}
	walk->first_fp = walk->fp;
}

/* Jumps to the outer end, so that a stack of any depth costs the same. */
WALK_FUNCTION int skip_middle(struct stack_walk *walk, const struct capture *capture)
{
	__u64 outer_sz =
		(walk->fp - walk->first_fp) / WALK_INNER_FRAMES * WALK_OUTER_FRAMES & ~7ULL;

	if (capture->js_entry_fp <= walk->fp + outer_sz)
		return 0;
	walk->fp = capture->js_entry_fp - outer_sz;
	walk->pc = walk->resume_fp = 0;
	walk->seeking = 1;
	return 1;
}

/* Returns whether the walk goes on. */
WALK_FUNCTION int leave_frame(struct stack_walk *walk, const struct frame_words *words)
{
	int rises = words->caller_fp > walk->fp;

	walk->fp = words->caller_fp;
	walk->pc = words->return_address;
	if (!walk->resume_fp)
		return rises;
	if (!rises || walk->fp >= walk->resume_fp || ++walk->crossed_cnt >= WALK_CROSSED_MAX) {
		walk->fp = walk->resume_fp;
		walk->pc = walk->resume_fp = 0;
	}
	return 1;
}

WALK_FUNCTION void classify_frame(struct stack_walk *walk, const struct capture *capture,
				  const struct frame_words *words, struct raw_frame *frame)
{
	const struct v8_offsets *v8 = &walk->subject.v8;
	__u64 marker = words->context_or_marker >> 1, function = words->function;

	if (!(words->context_or_marker & 1)) {
		if ((marker == v8->entry_frame || marker == v8->construct_entry_frame) &&
		    words->previous_exit_fp > walk->fp &&
		    words->previous_exit_fp < capture->js_entry_fp) {
			walk->resume_fp = words->previous_exit_fp;
			walk->crossed_cnt = 0;
		}
		if (marker != v8->builtin_exit_frame)
			return;
		function = words->exit_target;
	}
	if (!identify_function(walk, function))
		return;
	frame->kind = RAW_JS;
	frame->ids = walk->function_ids;
	frame->ids.bytecode_offset =
		frame->ids.script_id < 0 ? -1 : bytecode_offset(walk, capture, words);
}

/* Records one frame. Returns whether the walk goes on. */
WALK_FUNCTION int walk_step(struct stack_walk *walk, struct capture *capture)
{
	__u64 index = capture->frame_cnt, fp = walk->fp;
	struct frame_words words;

	PIN(index);
	if (index >= CAPTURE_FRAME_MAX || (fp & 7) || fp < capture->registers.sp ||
	    fp >= walk->subject.stack_top)
		return 0;

	struct raw_frame *frame = &capture->frames[index];

	frame->pc = walk->pc;
	frame->fp = fp;
	frame->kind = RAW_NATIVE;
	if (index == WALK_INNER_FRAMES && skip_middle(walk, capture)) {
		frame->kind = RAW_GAP;
		capture->frame_cnt++;
		return 1;
	}
	if (target_read(walk, &words, sizeof(words),
			fp - __builtin_offsetof(struct frame_words, caller_fp)))
		return 0;
	if (walk->seeking) {
		walk->seeking = words.caller_fp - fp - 1 >= WALK_FRAME_MAX_SZ ||
				!(words.context_or_marker & 1) ||
				!identify_function(walk, words.function);
		if (!walk->seeking)
			return leave_frame(walk, &words);
		walk->fp += sizeof(__u64);
		return 1;
	}
	if (walk->subject.isolate && !walk->resume_fp)
		classify_frame(walk, capture, &words, frame);
	capture->frame_cnt++;
	capture->reached_entry = fp == capture->js_entry_fp;
	return !capture->reached_entry && leave_frame(walk, &words);
}

/* Page by page, since a large buffer on the stack may hold pages that were never touched. */
WALK_FUNCTION void copy_window(const struct stack_walk *walk, struct capture *capture,
			       struct raw_window *window, __u64 from, __u64 to)
{
	window->address = from;
	window->offset = capture->payload_sz;
	window->sz = 0;
	for (unsigned int page = 0; page <= WALK_INNER_SZ / WALK_PAGE_SZ && from < to; page++) {
		__u64 offset = capture->payload_sz, sz = WALK_PAGE_SZ - from % WALK_PAGE_SZ;

		if (sz > to - from)
			sz = to - from;
		PIN(offset);
		PIN(sz);
		if (offset > CAPTURE_PAYLOAD_SZ - WALK_PAGE_SZ || sz > WALK_PAGE_SZ)
			return;
		target_read(walk, capture->payload + offset, (__u32)sz, from);
		capture->payload_sz += (__u32)sz;
		window->sz += (__u32)sz;
		from += sz;
	}
}

enum window_name {
	WINDOW_BASE,
	WINDOW_OUTER,
	WINDOW_INNER,
	WINDOW_CNT
};

/* Call for each window in turn, after the walk. The inner one starts at `lowest`. */
WALK_FUNCTION void copy_stack(const struct stack_walk *walk, struct capture *capture, int name,
			      __u64 lowest)
{
	__u64 from = lowest, to = walk->subject.stack_top;
	struct raw_window *window = &capture->inner;

	if (capture->anchor_fp)
		to = capture->anchor_fp + FRAME_RECORD_SZ;
	else if (capture->reached_entry && to > lowest + WALK_LEAF_SZ)
		to = lowest + WALK_LEAF_SZ;

	if (name == WINDOW_BASE) {
		capture->payload_sz = capture->frame_cnt * (__u32)sizeof(struct raw_frame);
		window = &capture->base;
		to = capture->js_entry_fp;
		from = to ? to - WALK_BASE_SZ : 0;
	} else if (name == WINDOW_OUTER) {
		window = &capture->outer;
		from = capture->anchor_fp && to > lowest + WALK_INNER_SZ ? to - WALK_OUTER_SZ : to;
	} else if (to > lowest + WALK_INNER_SZ) {
		to = lowest + WALK_INNER_SZ;
	}
	copy_window(walk, capture, window, from, to);
}
