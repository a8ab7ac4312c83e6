/*
 * While one callback runs, and the promise jobs that it sets off, the frames that called it do not
 * change: Node's C++ above the entry into JavaScript, and below that the frames that go through
 * the timers or immediates, which point at the one in hand.
 */
#include "userspace/requests/dispatch.h"

#include "core/memory.h"

#define WORD_SZ sizeof(uint64_t)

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
	if (dispatches->latest.outermost_own && dispatches->seen_own &&
	    !frame_same_function(dispatches->latest.outermost_own, dispatches->seen_own))
		return false;
	return has_same_callers ||
	       (seen->header.turn == record->header.turn &&
		seen->js_entry_sp == record->js_entry_sp && dispatches->latest.outermost &&
		dispatches->seen_outermost &&
		frame_same_function(dispatches->latest.outermost, dispatches->seen_outermost));
}

void dispatches_take_record(struct dispatches *dispatches, const struct dispatch_record *record)
{
	uint64_t time_ns = record->header.time_ns;
	bool has_same_callers = dispatches->since_ns &&
				same_callers(&dispatches->seen, record, dispatches->seen_boundary);

	if (time_ns != dispatches->latest.time_ns) {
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
	dispatches->seen_boundary = dispatches->latest.boundary ?: dispatches->seen_boundary;
	dispatches->seen_outermost = dispatches->latest.outermost ?: dispatches->seen_outermost;
	dispatches->seen_own = dispatches->latest.outermost_own ?: dispatches->seen_own;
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
