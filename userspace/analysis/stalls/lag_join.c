#include "userspace/analysis/stalls/lag_join.h"

#include <string.h>

#include "core/clock.h"

#define drop_item(array, index)                                       \
	memmove(&(array)->items[index], &(array)->items[(index) + 1], \
		(--(array)->cnt - (index)) * sizeof((array)->items[0]))

static uint64_t overlap_ns(const struct loop_hold *hold, uint64_t start_ns, uint64_t end_ns)
{
	return saturating_sub(MIN(hold->start_ns + hold->duration_ns, end_ns),
			      MAX(hold->start_ns, start_ns));
}

static uint64_t covered_ns(const struct loop_hold *hold, const struct lag *lag)
{
	return overlap_ns(hold, saturating_sub(lag->end_ns, lag->duration_ns + lag->clock_error_ns),
			  lag->end_ns + lag->clock_error_ns);
}

/*
 * The hold that covers most of the lag; NULL if less than half is covered. Until all holds are
 * known, one must cover that much by itself.
 */
static const struct loop_hold *explanation_of(const struct lag_join *join, const struct lag *lag,
					      bool settled)
{
	const struct loop_hold *largest = NULL;
	uint64_t largest_ns = 0, total_ns = 0;

	array_for_each(hold, &join->holds) {
		uint64_t ns = covered_ns(hold, lag);

		total_ns += ns;
		if (ns > largest_ns) {
			largest = hold;
			largest_ns = ns;
		}
	}
	return (settled ? total_ns : largest_ns) * 2 >= lag->duration_ns ? largest : NULL;
}

/* Returns whether the lag at `index` has left the list. */
static bool try_to_join(struct lag_join *join, size_t index, bool settled)
{
	struct lag lag = join->waiting.items[index];
	const struct loop_hold *hold = explanation_of(join, &lag, settled);

	if (!hold && !settled)
		return false;
	if (hold) {
		lag.reason = hold->reason;
		lag.stall_id = hold->stall_id;
		lag.held_ns = hold->duration_ns;
		lag.blame = blame_copy(&hold->blame);
		memcpy(lag.own_pause, hold->own_pause, sizeof(lag.own_pause));
	}
	drop_item(&join->waiting, index);
	join->on_joined(join->context, &lag);
	return true;
}

void lag_join_settle(struct lag_join *join, uint64_t until_ns)
{
	for (size_t i = 0; i < join->waiting.cnt;) {
		const struct lag *lag = &join->waiting.items[i];

		if (!try_to_join(join, i, lag->end_ns + lag->clock_error_ns < until_ns))
			i++;
	}
}

void lag_join_add_hold(struct lag_join *join, const struct loop_hold *hold)
{
	if (join->holds.cnt == LAG_JOIN_KEPT_MAX) {
		blame_release(&join->holds.items[0].blame);
		drop_item(&join->holds, 0);
	}

	struct loop_hold *kept = array_push(&join->holds);

	*kept = *hold;
	kept->blame = blame_copy(&hold->blame);
	lag_join_settle(join, 0);
}

void lag_join_add_lag(struct lag_join *join, const struct lag *lag)
{
	if (join->waiting.cnt == LAG_JOIN_KEPT_MAX)
		try_to_join(join, 0, true);
	*array_push(&join->waiting) = *lag;
	try_to_join(join, join->waiting.cnt - 1, false);
}

uint64_t lag_join_own_ns(const struct lag_join *join, uint64_t start_ns, uint64_t end_ns)
{
	uint64_t own_ns = 0;

	/* They come in the order in which they end, and one may contain an earlier one. */
	for (size_t i = join->holds.cnt; i-- > 0;) {
		const struct loop_hold *hold = &join->holds.items[i];
		uint64_t ns =
			hold->reason == LAG_OWN_PAUSE ? overlap_ns(hold, start_ns, end_ns) : 0;

		own_ns += ns;
		if (ns)
			end_ns = hold->start_ns;
	}
	return own_ns;
}

void lag_join_finish(struct lag_join *join)
{
	while (join->waiting.cnt)
		try_to_join(join, 0, true);
	release_all(&join->holds, release_blame);
	array_free(&join->waiting);
}
