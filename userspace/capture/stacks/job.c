/*
 * Tells one callback from the next, so that one long one is not taken for many short ones.
 * Node gives each timer, tick and I/O callback its own async id, but not each promise job. There,
 * the frames that called the job serve: they do not change while it runs, and they point at the
 * job's own objects. A collection that moves those changes the fingerprint once or twice, which is
 * far from the dozens that make a verdict.
 */
#include "userspace/capture/stacks/activity.h"

#include "core/fingerprint.h"
#include "core/text.h"

/* Of the heap pointers above a frame, but for its arguments, which the function may assign to. */
static uint32_t hash_callers(const struct capture *capture, size_t raw_index, uint64_t seed)
{
	const struct raw_window *base = &capture->base;
	uint64_t fp = capture->frames[raw_index].fp, hash = fingerprint_word(0, seed);
	uint16_t argument_cnt =
		(uint16_t)capture_word(capture, base, fp + FRAME_SLOT(argument_cnt));
	uint64_t from = fp + JS_FRAME_FIRST_ARGUMENT + argument_cnt * WORD_SZ;

	for (uint64_t at = MAX(from, base->address); at < base->address + base->sz; at += WORD_SZ) {
		uint64_t word = capture_word(capture, base, at);

		if (word & 1)
			hash = fingerprint_word(hash, word);
	}
	return MAX((uint32_t)(hash >> 32), JOB_NONE + 1);
}

void job_fingerprint(const struct capture *capture, const struct named_stack *stack,
		     struct activity *activity)
{
	if (capture->js_entry_fp && !capture->reached_entry)
		return;
	activity->job = activity->drain = JOB_NONE;
	for (size_t i = stack->cnt; i-- > 0;) {
		const struct frame *frame = stack->frames[i];

		if (frame->kind != FRAME_JS || stack->raw_indexes[i] == RAW_INDEX_NONE)
			continue;
		if (frame->origin == ORIGIN_UNKNOWN) {
			activity->job = JOB_UNKNOWN;
			return;
		}
		if (frame->origin == ORIGIN_APP || frame->origin == ORIGIN_PACKAGE) {
			activity->job =
				hash_callers(capture, stack->raw_indexes[i], capture->async_id);
			return;
		}
		if (text_equals(frame->name, "processTicksAndRejections"))
			activity->drain = hash_callers(capture, stack->raw_indexes[i], 0);
	}
}
