/* The parts of the text report. One with nothing to say writes nothing. */
#pragma once

#include "userspace/report/text/page.h"

/* The header, and the line that sums up. */
void text_summary(struct page *page, const struct report *report);
/* Slow I/O, lag and memory. */
void text_inspection(struct page *page, const struct report *report);
void text_own_pauses(struct page *page, const struct report *report);
void text_worst_stalls(struct page *page, const struct report *report);
void text_loops(struct page *page, const struct report *report);
void text_cpu(struct page *page, const struct report *report);
void text_hot_functions(struct page *page, const struct report *report);
/* Losses, omissions, the engine's limits and warnings. */
void text_caveats(struct page *page, const struct report *report);

static inline bool has_several_loops(const struct report *report)
{
	return report->loops.cnt + report->omitted.loops > 1;
}
