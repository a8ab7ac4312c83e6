#include "userspace/capture/ptrace/image.h"

#include <string.h>

#include "userspace/capture/still_thread.h"

/* 0 if the subject has no such word. */
static uint64_t word_address(const struct capture_subject *subject, enum image_word word)
{
	const struct v8_offsets *v8 = &subject->v8;
	const uint64_t offsets[WORD_CNT] = {
		[WORD_EXIT_FP] = v8->c_entry_fp,	[WORD_ENTRY_FP] = v8->js_entry_sp,
		[WORD_FAST_CALL_FP] = v8->fast_call_fp, [WORD_FAST_CALL_PC] = v8->fast_call_pc,
		[WORD_VM_STATE] = v8->vm_state,
	};

	if (word == WORD_ASYNC_ID)
		return subject->async_id_address;
	return subject->isolate && offsets[word] ? subject->isolate + offsets[word] : 0;
}

static int target_read(const struct stack_walk *walk, void *out, __u32 sz, __u64 address)
{
	const struct thread_image *image = walk->reader;
	uint64_t offset = address - image->stack_address;

	for (enum image_word word = 0; address && sz == sizeof(uint64_t) && word < WORD_CNT; word++)
		if (address == word_address(image->subject, word)) {
			memcpy(out, &image->words[word], sz);
			return 0;
		}

	size_t copied_sz = offset < image->stack_sz ? MIN(sz, image->stack_sz - offset) : 0;

	if (copied_sz)
		memcpy(out, image->stack + offset, copied_sz);
	if (copied_sz == sz || process_read(image->process, address + copied_sz,
					    (uint8_t *)out + copied_sz, sz - copied_sz))
		return 0;
	memset(out, 0, sz);
	return -1;
}

#include "bpf/stack_walk.h"

void image_copy_words(struct thread_image *image)
{
	for (enum image_word word = 0; word < WORD_CNT; word++) {
		uint64_t address = word_address(image->subject, word);

		image->words[word] = address ? process_read_word(image->process, address) : 0;
	}
}

void image_copy(struct thread_image *image)
{
	static const struct capture_subject no_stack;
	uint64_t from = image->capture->registers.sp - WALK_RED_ZONE_SZ;
	uint64_t top = image->subject->stack_top;

	image_copy_words(image);
	image->stack_address = from;
	image->stack_sz = process_read_some(image->process, from, image->stack,
					    top > from ? MIN(top - from, IMAGE_STACK_SZ) : 0);
	still_thread_capture(image->process, &no_stack, image->capture);
}

void image_walk(const struct thread_image *image)
{
	struct stack_walk walk = { .subject = *image->subject, .reader = image };
	struct capture *capture = image->capture;

	walk_begin(&walk, capture);
	for (int step = 0; step < WALK_STEP_MAX && walk_step(&walk, capture); step++)
		;
	for (int name = 0; name < WINDOW_CNT; name++)
		copy_stack(&walk, capture, name);
	for (int slot = 0; slot < WALK_REGEX_SLOTS && find_regex(&walk, capture, slot); slot++)
		;
}
