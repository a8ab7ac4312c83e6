#include "userspace/capture/ptrace/turn_edges.h"

#include "core/clock.h"

#define GUESS_MAX_NS NS_PER_MS
#define FEW_ITERATIONS 8

static struct turn_edge date_end(const struct look *before, const struct look *after)
{
	uint64_t slept_ns = saturating_sub(after->idle_ns, before->idle_ns);
	uint64_t by_ns =
		after->poll_entry_ns ? MIN(after->poll_entry_ns, after->time_ns) : after->time_ns;
	uint64_t range_ns = saturating_sub(by_ns, before->time_ns + slept_ns);
	uint64_t guess_ns = MIN(range_ns / 2, GUESS_MAX_NS);

	/* It is still in the very poll that ended the turn. */
	if (after->poll_entry_ns && !slept_ns && after->iteration_cnt - before->iteration_cnt <= 1)
		return (struct turn_edge){ before->time_ns + range_ns, 0 };
	return (struct turn_edge){ before->time_ns + guess_ns, range_ns - guess_ns };
}

/* A loop that is now asleep, and has done little else, was most likely busy with the stall. */
static struct turn_edge date_stall_end(const struct look *before, const struct look *after,
				       struct turn_edge end)
{
	if (!after->poll_entry_ns || after->iteration_cnt - before->iteration_cnt > FEW_ITERATIONS)
		return end;
	return (struct turn_edge){ end.time_ns + end.uncertainty_ns, end.uncertainty_ns };
}

static struct turn_edge date_start(const struct look *before, const struct look *after,
				   const struct turn_edges *edges)
{
	uint64_t from_ns = before->poll_entry_ns ? edges->woken_ns : edges->end.time_ns;

	if (before->poll_entry_ns && after->iteration_cnt == before->iteration_cnt)
		return (struct turn_edge){ from_ns, 0 };

	/* A later timer may have moved the clock on; the turn then only seems younger. */
	uint64_t by_ns = MAX(from_ns, MIN(after->clock_ns + NS_PER_MS, after->time_ns));
	uint64_t likely_ns = (MIN(MAX(from_ns, after->clock_ns), by_ns) + by_ns) / 2;

	return (struct turn_edge){ likely_ns, likely_ns - from_ns };
}

bool turn_edges_find(const struct look *before, const struct look *after, struct turn_edges *out)
{
	if (after->iteration_cnt == before->iteration_cnt && after->idle_ns == before->idle_ns &&
	    after->poll_entry_ns == before->poll_entry_ns)
		return false;

	uint64_t woken_ns = before->poll_entry_ns + saturating_sub(after->idle_ns, before->idle_ns);

	out->woken_ns = MIN(MAX(woken_ns, before->time_ns), after->time_ns);
	out->end = date_end(before, after);
	out->stall_end = date_stall_end(before, after, out->end);
	out->start = date_start(before, after, out);
	return true;
}
