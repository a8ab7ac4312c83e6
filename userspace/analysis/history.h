/*
 * Lets an analysis be cut often, and each report still cover a longer time: the last minute, say.
 * It keeps sums for a dozen slices of that time, so its size does not depend on the length.
 *
 * Such a report has the findings, the loops' totals, the blind time and the hottest functions of
 * the whole time. Of the stalls it lists only each loop's latest. It has no percentiles, no CPU
 * figures, and only the advisories about memory.
 */
#pragma once

#include "userspace/analysis/report.h"

struct history;

/* A report reaches back at least `length_ns`, and at most a twelfth further. */
struct history *history_new(uint64_t length_ns);
/* Before the catalog of its frames. Accepts NULL. */
void history_free(struct history *history);

/* Takes in the time since the last cut, and makes `report`, not yet finished, that of all. */
void history_extend(struct history *history, struct report *report);
/* Once that report is finished. */
void history_finish(struct history *history, struct report *report);
/* An on_finding for the analysis's listener, whose context is the history. */
void history_note_finding(void *context, const struct finding *finding, uint64_t time_ns);

/* A loop's figures between the last two cuts; NULL if it was not there. */
const struct loop_summary *history_last_period(const struct history *history, pid_t tid);
