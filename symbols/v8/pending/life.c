/*
 * A function whose promise nothing can settle any more stays in its page until a collection frees
 * it. Only a trace from the roots tells it from one that lives. The trace ends as soon as it has
 * reached them all, which is early unless there is such garbage.
 */
#include "core/clock.h"
#include "symbols/v8/census/tracer.h"
#include "symbols/v8/pending/scan.h"

#define TRACE_CPU_MAX_NS NS_PER_S
/* A whole trace takes this many times as long as a walk. One that cannot end is kept short. */
#define WALKS_PER_TRACE 3
#define SHORT_TRACE_CPU_NS (250 * NS_PER_MS)
#define READ_CNT 200

struct life_search {
	struct scan *scan;
	uint64_t deadline_ns;
};

static bool is_in_question(const struct scan *scan, const struct scanned_wait *wait)
{
	return wait->wait.cnt && wait->wait.life == LIFE_UNSURE && scan_goes_on(scan) &&
	       sighting_holds(scan->reader, wait->promise);
}

static bool look_at_marks(void *context, struct v8_frontier *frontier)
{
	const struct life_search *search = context;
	bool any_is_left = false;

	array_for_each(wait, &search->scan->waits) {
		if (!is_in_question(search->scan, wait))
			continue;
		if (v8_frontier_is_marked(frontier, wait->promise.word, false))
			wait->wait.life = LIFE_SURE;
		else
			any_is_left = true;
	}
	return any_is_left && clock_cpu_ns() < search->deadline_ns;
}

static void judge_unreached(struct scan *scan, struct scanned_wait *wait)
{
	struct v8_pending *reader = scan->reader;

	pending_begin(reader, READ_CNT);

	bool still_waits = promise_is_awaited(reader, wait->promise.word);

	if (!pending_end(reader))
		return;
	if (still_waits)
		wait->wait.life = LIFE_UNREACHABLE;
	else
		wait->wait.cnt = 0;
}

void scan_life(struct scan *scan, uint64_t walk_cpu_ns)
{
	bool can_end = walk_cpu_ns * WALKS_PER_TRACE < TRACE_CPU_MAX_NS;
	struct life_search search = { scan, clock_cpu_ns() + (can_end ? TRACE_CPU_MAX_NS
								      : SHORT_TRACE_CPU_NS) };
	bool any_is_in_question = false;

	array_for_each(wait, &scan->waits)
		any_is_in_question |= is_in_question(scan, wait);
	if (!any_is_in_question ||
	    !v8_trace_marks(scan->reader->view, &scan->reader->offsets,
			    (struct v8_mark_watcher){ look_at_marks, &search }))
		return;
	array_for_each(wait, &scan->waits)
		if (is_in_question(scan, wait))
			judge_unreached(scan, wait);
}
