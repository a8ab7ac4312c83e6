/* Narrows a replay to some routes, one stall or one service, before the worst are chosen. */
#pragma once

#include "core/event.h"
#include "userspace/analysis/requests/request_report.h"

/* All zeroes passes everything. */
struct request_filter {
	const char *route; /* a part of "METHOD /route"; NULL: any */
	uint64_t turn; /* of the stall, whose loop's events alone may be given; 0: any */
	uint64_t blamed[BLAMES_MAX], blamed_cnt; /* as a ring */
	uint64_t last_behind;
	uint64_t met_cnt, failed_cnt; /* of the requests that ran in the stall or waited for it */
};

bool request_filter_passes(struct request_filter *filter, const struct event *event);
/* Removes the routes whose final names do not match, and corrects the totals. */
void request_filter_finish(const struct request_filter *filter, struct request_report *report);

/* Passes the events of one service's processes, and those that may concern any process. */
struct service_filter {
	const char *service; /* NULL: everything passes */
	struct other_process *others; /* by pid */
};

/* It must see each process's EVENT_PROCESS before that process's other events. */
bool service_filter_passes(struct service_filter *filter, const struct event *event);
void service_filter_release(struct service_filter *filter);
