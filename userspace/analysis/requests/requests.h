/* Joins requests to the stalls that they caused or waited behind, and keeps the worst. */
#pragma once

#include "userspace/analysis/analysis.h"

#define REQUESTS_KEPT_MAX 1000
#define FAILED_REQUESTS_KEPT_MAX 500

struct request_analysis;

struct request_analysis *request_analysis_new(void);
void request_analysis_free(struct request_analysis *analysis);
/* For its on_request(). */
void request_analysis_set_listener(struct request_analysis *analysis,
				   struct stall_listener listener);
/* Keeps only the requests with this trace id, which must outlive the analysis. */
void request_analysis_keep_only(struct request_analysis *analysis, const char *trace_id);

/* Takes the events of core/request_event.h, and those of spans. */
void request_analysis_accept(struct request_analysis *analysis, struct report *report,
			     const struct event *event);
/* Settles the stall's `request`, which is what its samples show, once the cause is known. */
void request_analysis_blame(struct request_analysis *analysis, uint64_t turn, struct stall *stall);
/* Counts a stall against its route, once in each report. */
void request_analysis_count(struct request_analysis *analysis, const struct stall *stall);
/* Puts its results into the report, and starts afresh. */
void request_analysis_finish(struct request_analysis *analysis, struct report *report);

/* Counts a stall's route among those of its finding. */
void finding_add_route(struct finding *finding, const struct guilty_request *guilty);
void finding_merge_routes(struct finding *into, const struct finding *from);

/* The thread pools that were seen full, one for each process. All zeroes is none. */
typedef ARRAY_OF(struct full_pool *) full_pools;

void full_pools_add(full_pools *pools, const struct event *event);
/* Adds the findings to a report that has its duration, and starts afresh. */
void full_pools_finish(full_pools *pools, struct report *report);
