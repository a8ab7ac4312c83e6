/* Adds up the time in which a stall could have been missed. Overlapping stretches count once. */
#include "userspace/analysis/analysis.h"

#define RECENT_MAX 64

void blind_time_add(struct blind_time *blind, struct report *report, uint64_t end_ns,
		    struct blind_event event)
{
	/* A stretch of unknown length may hide a stall, so it is at least as long as one. */
	uint64_t length_ns = event.duration_ns ?: MAX(report->threshold_ns, NS_PER_MS);
	struct blind_stretch added = { saturating_sub(end_ns, length_ns), end_ns };
	size_t kept_cnt = 0;

	/* Its earlier part was in the report before this one. */
	if (end_ns > report->start_ns)
		added.start_ns = MAX(added.start_ns, report->start_ns);
	report->quality.is_blind[event.reason] = true;
	array_for_each(known, &blind->recent) {
		if (known->start_ns <= added.end_ns && added.start_ns <= known->end_ns) {
			added.start_ns = MIN(added.start_ns, known->start_ns);
			added.end_ns = MAX(added.end_ns, known->end_ns);
		} else if (blind->recent.cnt == RECENT_MAX && known == blind->recent.items) {
			blind->older_ns += known->end_ns - known->start_ns;
		} else {
			blind->recent.items[kept_cnt++] = *known;
		}
	}
	blind->recent.cnt = kept_cnt;
	*array_push(&blind->recent) = added;
}

uint64_t blind_time_total_ns(const struct blind_time *blind)
{
	uint64_t total_ns = blind->older_ns;

	array_for_each(stretch, &blind->recent)
		total_ns += stretch->end_ns - stretch->start_ns;
	return total_ns;
}

void blind_time_finish(struct blind_time *blind, struct report *report)
{
	/* However short, it must not be rounded to nothing. */
	if (blind->recent.cnt)
		report->quality.blind_ns = MAX(blind_time_total_ns(blind), NS_PER_MS);
	array_free(&blind->recent);
	blind->older_ns = 0;
}
