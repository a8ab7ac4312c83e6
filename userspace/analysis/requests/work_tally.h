/* Sums a turn's time by the request that its samples show, and names the one behind a stall. */
#pragma once

#include "core/event.h"
#include "userspace/analysis/requests/request_report.h"
#include "userspace/analysis/stalls/tally.h"

/* All zeroes is empty. */
struct work_tally {
	ARRAY_OF(struct guilty_request) rows; /* one for each route and unit of work */
	struct weight_tally votes;
	uint64_t total_ns;
	size_t latest_row; /* from 1; 0: the latest sample showed none */
	uint64_t stackless_ns; /* since that sample */
};

/* One sample or wait. `culprit` is the frame that it blames, or NULL. */
void work_tally_add(struct work_tally *tally, const struct frame *culprit,
		    const struct activity *activity, uint64_t ns);
/* Whose work the stall with that culprit was. `own_ns` is 0 if no one route's. */
struct guilty_request work_tally_judge(const struct work_tally *tally, const struct frame *culprit);
void work_tally_clear(struct work_tally *tally);

/* What one sample shows. Its route is empty if it shows nothing, and `own_ns` is 0. */
struct guilty_request work_label(const struct work *work);
