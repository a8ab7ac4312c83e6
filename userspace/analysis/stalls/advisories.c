/* Names what takes much of a loop's time without ever stalling it. */
#include "userspace/analysis/advice/advice.h"
#include "userspace/analysis/stalls/loop.h"

#define ADVISORIES_KEPT_MAX 50
/* Fewer could be chance. */
#define PIECES_MIN 3
/* Of the time watched. Computing is reported from here on if a row of advice knows it for waste. */
#define KNOWN_WASTE_PERCENT 25

/* Computing is what a loop is for, unless one function does it all. */
static uint64_t hottest_function_ns(const struct piece_set *pieces)
{
	uint64_t ns;
	const struct frame *hottest = pieces_top_frame(pieces, TOPIC_RUNNING, &ns);

	return hottest && hottest->origin != ORIGIN_UNKNOWN ? ns : 0;
}

static bool is_known_waste(const struct piece_set *pieces, const struct blame *shares)
{
	struct blame blame = *shares;

	pieces_clues(pieces, &blame);

	const struct advice_row *row = advice_for(&blame);

	blame_release(&blame);
	return row && row->why;
}

void advisories_add(struct report *report, const struct loop_summary *loop,
		    const struct account *ordinary, const struct surroundings *surroundings)
{
	for (enum cause cause = 0; cause < CAUSE_CNT; cause++) {
		const struct cause_descriptor *limits = &cause_descriptors[cause];
		struct piece_set pieces = { ordinary, NO_STALL_TRAITS, cause };
		struct advisory advisory = { .loop = loop->id, .blame.cause = cause };

		pieces_shares(&pieces, advisory.blame.share_ns);
		advisory.total_ns = advisory.blame.share_ns[cause];

		bool is_waste =
			cause == CAUSE_CPU_HOG &&
			percent_of(advisory.total_ns, loop->watched_ns) > KNOWN_WASTE_PERCENT &&
			is_known_waste(&pieces, &advisory.blame);

		if (cause == CAUSE_CPU_HOG && !is_waste)
			advisory.total_ns = hottest_function_ns(&pieces);
		advisory.percentage = MIN(percent_of(advisory.total_ns, loop->watched_ns), 100.0);
		advisory.busy_percentage =
			MIN(percent_of(advisory.total_ns, ordinary->total_ns), 100.0);
		if (ordinary->piece_cnts[cause] < PIECES_MIN ||
		    (!is_waste && advisory.percentage <= limits->advisory_percent &&
		     advisory.busy_percentage <= limits->advisory_busy_percent))
			continue;
		pieces_blame(&pieces, &advisory.blame);
		if (timers_explain(report, &advisory, ordinary)) {
			blame_release(&advisory.blame);
			continue;
		}
		pieces_evidence(&pieces, &advisory.blame);
		pieces_clues(&pieces, &advisory.blame);
		add_surrounding_evidence(&advisory.blame, surroundings);
		*array_push(&report->advisories) = advisory;
	}
	sort_descending(&report->advisories, total_ns);
	while (report->advisories.cnt > ADVISORIES_KEPT_MAX)
		blame_release(&report->advisories.items[--report->advisories.cnt].blame);
}
