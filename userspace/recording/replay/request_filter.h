/* Narrows a replay's requests to some routes, or to one stall, before the worst are chosen. */
#pragma once

#include "core/event.h"
#include "userspace/analysis/requests/request_report.h"

/* All zeroes passes everything. */
struct request_filter {
	const char *route; /* a part of "METHOD /route"; NULL: any */
	uint64_t turn; /* of the stall, whose loop's events alone may be given; 0: any */
	uint64_t blamed[BLAMES_MAX], blamed_cnt; /* as a ring */
	uint64_t last_behind;
	uint64_t met_cnt,
		failed_cnt; /* of the requests that ran in the stall or waited behind it */
};

bool request_filter_passes(struct request_filter *filter, const struct event *event);
/* Takes out what only the final names of routes rule out, and mends the totals. */
void request_filter_finish(const struct request_filter *filter, struct request_report *report);
