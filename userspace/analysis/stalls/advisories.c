#include "userspace/analysis/stalls/advisories.h"

#define ADVISORIES_KEPT_MAX 50
/* Fewer could be chance. */
#define PIECES_MIN 3

/* A cause is worth a word above either share: of all the time watched, or of the busy time. */
static const struct {
	enum cause cause;
	double percent, busy_percent;
} rules[] = {
	{ CAUSE_SYNC_IO, 0.5, 5 },	  { CAUSE_GC, 5, 100 },
	{ CAUSE_JSON, 10, 100 },	  { CAUSE_REGEX, 10, 100 },
	{ CAUSE_CRYPTO, 10, 100 },	  { CAUSE_COMPRESSION, 10, 100 },
	{ CAUSE_CHILD_PROCESS, 10, 100 }, { CAUSE_MODULE_LOAD, 10, 100 },
	{ CAUSE_LOCK_WAIT, 10, 100 },	  { CAUSE_STDOUT, 10, 100 },
	{ CAUSE_EXCEPTIONS, 10, 100 },	  { CAUSE_THROTTLED, 10, 100 },
	{ CAUSE_PAGING, 10, 100 },	  { CAUSE_CPU_HOG, 50, 100 },
};

static double percent_of(uint64_t part, uint64_t whole)
{
	return whole ? MIN(100.0 * (double)part / (double)whole, 100.0) : 0;
}

static int largest_first(const void *a, const void *b)
{
	return COMPARE(((const struct advisory *)b)->total_ns,
		       ((const struct advisory *)a)->total_ns);
}

static void keep_largest(struct report *report)
{
	array_sort(&report->advisories, largest_first);
	while (report->advisories.cnt > ADVISORIES_KEPT_MAX)
		verdict_release(&report->advisories.items[--report->advisories.cnt].verdict);
}

void advisories_add(struct report *report, const struct loop_summary *loop,
		    const struct account *ordinary, const struct surroundings *surroundings)
{
	for (size_t i = 0; i < ARRAY_SIZE(rules); i++) {
		struct ballot ballot = { ordinary, PLAIN_READING, rules[i].cause };
		struct advisory advisory = { .loop = loop->id, .verdict.cause = ballot.cause };

		ballot_shares(&ballot, advisory.verdict.share_ns);
		advisory.total_ns = advisory.verdict.share_ns[ballot.cause];
		/* Computing is what a loop is for, unless one function does it all. */
		if (ballot.cause == CAUSE_CPU_HOG) {
			const struct frame *hottest =
				ballot_frame(&ballot, TOPIC_RUNNING, &advisory.total_ns);

			if (!hottest || hottest->origin == ORIGIN_UNKNOWN)
				continue;
		}
		advisory.percentage = percent_of(advisory.total_ns, loop->watched_ns);
		advisory.busy_percentage = percent_of(advisory.total_ns, ordinary->total_ns);
		if (ordinary->piece_cnts[ballot.cause] < PIECES_MIN ||
		    (advisory.percentage <= rules[i].percent &&
		     advisory.busy_percentage <= rules[i].busy_percent))
			continue;
		ballot_blame(&ballot, &advisory.verdict);
		ballot_evidence(&ballot, &advisory.verdict);
		add_surrounding_evidence(&advisory.verdict, surroundings);
		*array_push(&report->advisories) = advisory;
	}
	keep_largest(report);
}
