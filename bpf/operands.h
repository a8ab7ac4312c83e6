/*
 * What the frames of a finished walk work on: the running regex, and the sizes of receivers and
 * arguments. These are read at the sample, since a moment later the same slots may hold those of
 * the next call. Like the walk, this runs in the kernel and in user space.
 */
#pragma once

#include "bpf/stack_walk.h"

#define MEASURED_ARGUMENT_MAX 4
#define REGEX_SLOT_CNT 8
#define REGEX_FRAME_CNT 6
#define REGEX_STEP_CNT (1 + REGEX_SLOT_CNT + 2 * REGEX_FRAME_CNT)

#define V8_FIRST_NON_STRING_TYPE 128
#define V8_STRING_LENGTH 12
#define V8_JS_ARRAY_LENGTH 24
#define V8_COLLECTION_TABLE 24
#define V8_TABLE_ENTRY_CNT 16

/* Beyond every length if it is no Smi. */
WALK_FUNCTION __u64 smi_length(__u64 word)
{
	return (__u32)word ? ~0ULL : word >> 32;
}

/* Every failed read gives 0, so an empty value has no size either. */
WALK_FUNCTION struct raw_size size_of(const struct stack_walk *walk, __u64 object)
{
	const struct v8_offsets *v8 = &walk->subject.v8;
	__u16 type = type_of(walk, object);
	__u32 unit = RAW_NO_SIZE;
	__u64 length = 0;

	if (type < V8_FIRST_NON_STRING_TYPE) {
		unit = RAW_CHARACTERS;
		length = (__u32)read_field(walk, object, V8_STRING_LENGTH);
	} else if (type == v8->js_array_type) {
		unit = RAW_ELEMENTS;
		length = smi_length(read_field(walk, object, V8_JS_ARRAY_LENGTH));
	} else if (type == v8->typed_array_type) {
		unit = RAW_BYTES;
		length = read_field(walk, object, v8->view_byte_length);
	} else if (type == v8->js_map_type || type == v8->js_set_type) {
		unit = RAW_ENTRIES;
		length = smi_length(read_field(walk, read_field(walk, object, V8_COLLECTION_TABLE),
					       V8_TABLE_ENTRY_CNT));
	} else if (type == v8->regexp_type) {
		return (struct raw_size){ 0, RAW_REGEX };
	}
	if (!length || length >> RAW_LENGTH_BITS)
		return (struct raw_size){ 0, RAW_NO_SIZE };
	return (struct raw_size){ (__u32)length, unit };
}

/* A call's receiver, and then its arguments. */
struct operands {
	__u64 address, cnt;
};

WALK_FUNCTION struct operands operands_of(const struct stack_walk *walk, __u64 fp)
{
	__u64 receiver = EXIT_FRAME_RECEIVER + walk->subject.v8.exit_padding_sz;

	if (is_heap_object(read_word(walk, fp + FRAME_SLOT(context_or_marker))))
		return (struct operands){ fp + FRAME_RECORD_SZ,
					  (__u16)read_word(walk, fp + FRAME_SLOT(argument_cnt)) };
	return (struct operands){ fp + receiver,
				  (read_word(walk, fp + EXIT_FRAME_ARGUMENT_CNT) >> 32) -
					  (receiver - FRAME_RECORD_SZ) / sizeof(__u64) };
}

/* 0 if the call has no such operand. */
WALK_FUNCTION __u64 read_operand(const struct stack_walk *walk, struct operands operands,
				 __u64 index)
{
	return index < operands.cnt ? read_word(walk, operands.address + index * sizeof(__u64)) : 0;
}

/* In long turns, call this after the walk until it returns 0. It measures the next frame. */
WALK_FUNCTION int measure_frame(const struct stack_walk *walk, struct capture *capture)
{
	__u64 index = capture->sizes.frame_cnt;

	PIN(index);
	/* During a collection, a slot may point to where its object no longer is. */
	if (index >= SIZED_FRAME_MAX || index >= capture->frame_cnt ||
	    capture->vm_state == V8_STATE_GC)
		return 0;

	const struct raw_frame *frame = &capture->frames[index];
	__auto_type sizes = &capture->sizes.frames[index];

	capture->sizes.frame_cnt++;
	sizes->receiver = sizes->argument = (struct raw_size){ 0, RAW_NO_SIZE };
	if (frame->kind != RAW_JS)
		return 1;

	struct operands operands = operands_of(walk, frame->fp);
	int is_builtin = frame->ids.script_id < 0;
	__u64 last = is_builtin ? 1 : MEASURED_ARGUMENT_MAX;

	NOT_UNROLLED
	for (__u64 i = !is_builtin; i <= last && i < operands.cnt; i++) {
		struct raw_size size = size_of(walk, read_operand(walk, operands, i));

		if (!i)
			sizes->receiver = size;
		else if (is_builtin || size.length > sizes->argument.length)
			sizes->argument = size;
	}
	return 1;
}

/* Returns whether `object` is a regex. */
WALK_FUNCTION int copy_pattern(const struct stack_walk *walk, struct capture *capture, __u64 object)
{
	const struct v8_offsets *v8 = &walk->subject.v8;
	__u16 type = type_of(walk, object);
	__u32 offset = type == v8->regexp_type ? v8->regexp_source : v8->regexp_data_source;

	if (!type || (type != v8->regexp_type && type != v8->regexp_data_type))
		return 0;

	__u64 source = read_field(walk, object, offset);
	__u64 sz = WALK_PAGE_SZ - (source - 1) % WALK_PAGE_SZ;

	capture->regex.tagged = source;
	if (!target_read(walk, capture->regex.bytes, V8_STRING_COPY_SZ, source - 1))
		return 1;
	PIN(sz);
	if (sz <= V8_STRING_COPY_SZ)
		target_read(walk, capture->regex.bytes, (__u32)sz, source - 1);
	return 1;
}

/*
 * The frame of compiled regex code holds its subject, in one of two slots. Gives the word where
 * such a frame has its regex, or 0.
 */
WALK_FUNCTION __u64 read_regex_frame(const struct stack_walk *walk, const struct capture *capture,
				     struct raw_size *subject_size)
{
	__u64 fp = capture->registers.fp;

	if (fp < capture->registers.sp || fp >= capture->js_entry_fp)
		return 0;

	__u64 subject = read_word(walk, fp + REGEX_FRAME_SUBJECT);

	if (type_of(walk, subject) >= V8_FIRST_NON_STRING_TYPE)
		subject = read_word(walk, fp + REGEX_FRAME_MARKED_SUBJECT);
	*subject_size = size_of(walk, subject);
	return subject_size->unit == RAW_CHARACTERS ? read_word(walk, fp + REGEX_FRAME_REGEX) : 0;
}

WALK_FUNCTION int has_script(const struct raw_frame *frame)
{
	return frame->kind == RAW_JS && frame->ids.script_id >= 0;
}

/*
 * Looks for the running regex: in the frame of its compiled code; among the arguments of the call
 * into V8's runtime; then as an operand of a builtin such as replace. Returns whether to go on.
 */
WALK_FUNCTION int find_regex(const struct stack_walk *walk, struct capture *capture, __u32 step)
{
	if (!capture->js_entry_fp ||
	    (!capture->anchor_fp && capture->frame_cnt && has_script(&capture->frames[0])))
		return 0;

	struct raw_size subject_size = { 0, RAW_NO_SIZE };
	__u64 object;

	if (!step) {
		object = read_regex_frame(walk, capture, &subject_size);
	} else if (step <= REGEX_SLOT_CNT) {
		object = read_word(walk,
				   walk->first_fp + FRAME_RECORD_SZ + (step - 1) * sizeof(__u64));
	} else {
		__u64 operand = step - 1 - REGEX_SLOT_CNT, index = operand / 2;

		PIN(index);
		if (index >= REGEX_FRAME_CNT || index >= capture->frame_cnt ||
		    has_script(&capture->frames[index]))
			return 0;
		if (capture->frames[index].kind != RAW_JS)
			return 1;
		object = read_operand(walk, operands_of(walk, capture->frames[index].fp),
				      operand % 2);
	}
	if (!copy_pattern(walk, capture, object))
		return 1;
	capture->sizes.subject = subject_size;
	return 0;
}
