/*
 * While one callback runs, and the promise jobs that it sets off, the frames that called it do not
 * change: Node's C++ above the entry into JavaScript, and below that the frames that go through
 * the timers or immediates, which point at the one in hand.
 */
#include "userspace/requests/dispatch.h"

#include "core/text.h"

#define WORD_SZ sizeof(uint64_t)
#define SAVED_WORDS 2 /* a frame pointer and a return address */
#define TIMERS_URL "node:internal/timers"

void dispatches_see_capture(struct dispatches *dispatches, uint64_t time_ns,
			    const struct capture *capture, const struct named_stack *stack)
{
	bool in_timers = false, has_boundary = !capture->reached_entry;

	dispatches->captured_ns = time_ns;
	dispatches->boundary = 0;
	dispatches->outermost = dispatches->outermost_own = NULL;
	dispatches->async_id = capture->async_id;
	for (size_t i = 0; i < stack->cnt; i++)
		if (stack->frames[i]->origin == ORIGIN_APP)
			dispatches->outermost_own = stack->frames[i];
	for (size_t i = stack->cnt; i-- > 0 && !dispatches->outermost;) {
		const struct frame *frame = stack->frames[i];

		if (frame->kind != FRAME_JS || stack->raw_indexes[i] == RAW_INDEX_NONE)
			continue;
		if (frame->origin == ORIGIN_APP || frame->origin == ORIGIN_PACKAGE)
			dispatches->outermost = frame;
		if (text_equals(frame->url, TIMERS_URL)) {
			in_timers = true;
		} else if (!has_boundary && frame->origin != ORIGIN_UNKNOWN) {
			/* A caller's variables lie above the frame of what it has called. */
			dispatches->boundary = in_timers
						       ? capture->frames[stack->raw_indexes[i]].fp +
								 SAVED_WORDS * WORD_SZ
						       : capture->js_entry_fp;
		}
		has_boundary |= !text_equals(frame->url, TIMERS_URL);
	}
}

/* Down to `boundary`. Below the entry only pointers count: numbers there may be scratch. */
static bool same_callers(const struct dispatch_record *a, const struct dispatch_record *b,
			 uint64_t boundary)
{
	uint64_t below_cnt = (a->js_entry_sp - boundary) / WORD_SZ;

	if (!boundary || a->js_entry_sp != b->js_entry_sp || a->header.turn != b->header.turn)
		return false;
	for (size_t i = DISPATCH_BELOW_WORDS - MIN(below_cnt, DISPATCH_BELOW_WORDS);
	     i < ARRAY_SIZE(a->words); i++)
		if (a->words[i] != b->words[i] && (i >= DISPATCH_BELOW_WORDS || a->words[i] & 1))
			return false;
	return true;
}

/* A collection moves what the callers point at, and deep in a stack they are not found. */
static bool goes_on(const struct dispatches *dispatches, const struct dispatch_record *record,
		    bool has_same_callers)
{
	const struct dispatch_record *seen = &dispatches->seen;

	/* Promise jobs have the same callers, and the next may be another request's. */
	if (dispatches->outermost_own && dispatches->seen_own &&
	    !frame_same_function(dispatches->outermost_own, dispatches->seen_own))
		return false;
	return has_same_callers ||
	       (seen->header.turn == record->header.turn &&
		seen->js_entry_sp == record->js_entry_sp && dispatches->outermost &&
		dispatches->seen_outermost &&
		frame_same_function(dispatches->outermost, dispatches->seen_outermost));
}

void dispatches_take_record(struct dispatches *dispatches, const struct dispatch_record *record)
{
	uint64_t time_ns = record->header.time_ns;
	bool has_same_callers = dispatches->since_ns &&
				same_callers(&dispatches->seen, record, dispatches->seen_boundary);

	if (time_ns != dispatches->captured_ns) {
		if (has_same_callers)
			dispatches->writes_at_ns = time_ns;
		return;
	}
	if (!dispatches->since_ns || dispatches->has_written ||
	    !goes_on(dispatches, record, has_same_callers)) {
		dispatches->since_ns = time_ns;
		if (!has_same_callers) {
			dispatches->callers_since_ns = time_ns;
			dispatches->seen_boundary = 0;
		}
		dispatches->seen_outermost = dispatches->seen_own = NULL;
		dispatches->has_written = false;
	}
	dispatches->seen = *record;
	dispatches->seen_boundary = dispatches->boundary ?: dispatches->seen_boundary;
	dispatches->seen_outermost = dispatches->outermost ?: dispatches->seen_outermost;
	dispatches->seen_own = dispatches->outermost_own ?: dispatches->seen_own;
}

void dispatches_see_writer(struct dispatches *dispatches, struct stack stack)
{
	dispatches->writer = WRITER_UNKNOWN;
	for (size_t i = 0; i < stack.cnt && dispatches->writer != WRITER_SAME; i++)
		if (stack.frames[i]->origin == ORIGIN_APP)
			dispatches->writer =
				dispatches->seen_own && frame_same_function(stack.frames[i],
									    dispatches->seen_own)
					? WRITER_SAME
					: WRITER_OTHER;
}

uint64_t dispatches_writer_since(const struct dispatches *dispatches, uint64_t time_ns)
{
	return dispatches->writes_at_ns == time_ns ? dispatches->since_ns : 0;
}
