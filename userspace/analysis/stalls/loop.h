/* Follows the events of one loop. */
#pragma once

#include "userspace/analysis/analysis.h"
#include "userspace/analysis/requests/requests.h"
#include "userspace/analysis/resonance/resonance.h"
#include "userspace/analysis/stalls/lag_join.h"
#include "userspace/analysis/stalls/timers.h"
#include "userspace/analysis/stalls/turn.h"

#define STALLS_KEPT_MAX 1000
#define FINDINGS_KEPT_MAX 200

/* A loop's time by the function that was running, in stalls or not. All zeroes is empty. */
struct profile {
	struct profiled_function *functions;
};

/* What all loops of an analysis share. */
struct analysis_common {
	struct report *report;
	struct stall_listener listener;
	struct sign_cache signs;
	struct resonator *resonator;
	struct request_analysis *requests;
	uint64_t stall_cnt;
	uint64_t threshold_ns; /* of the latest run */
};

struct loop_analysis {
	UT_hash_handle hh;
	struct analysis_common *common;
	struct loop_summary summary;
	struct surroundings surroundings;
	struct turn turn;
	uint64_t named_ns, unnamed_ns; /* of that turn, with a culprit and with one of no name */
	struct account ordinary; /* the turns that were no stalls */
	struct profile profile;
	struct timer_watch timers;
	struct histogram turn_lengths;
	uint64_t period_start_ns; /* of the report that is being made */
	struct lag_join lags;
	uint64_t own_pause_end_ns; /* of the latest */

	struct stall_event ongoing; /* turn 0: none */
	uint64_t ongoing_id, ongoing_until_ns; /* id 0: so far, it is loopscope's own pause */
	uint64_t announced_ns; /* when the listener was last told, or would have been */
	enum cause announced_cause;

	struct gc_event sampled_pause; /* duration 0: none */
	uint64_t sampled_pause_end_ns;
	struct {
		uint64_t time_ns, allocated_bytes;
	} first_allocation;
};

/* From the loop's EVENT_LOOP. */
struct loop_analysis *loop_analysis_new(struct analysis_common *common, const struct event *event);
void loop_analysis_accept(struct loop_analysis *loop, const struct event *event);
/* The engine has sent all that happened before this time. */
void loop_analysis_settle(struct loop_analysis *loop, uint64_t until_ns);
/* Adds the loop's results to the report, and starts counting afresh. */
void loop_analysis_cut(struct loop_analysis *loop, uint64_t end_ns);
/* Adds the loop's results to the report, and frees it. */
void loop_analysis_finish(struct loop_analysis *loop, uint64_t end_ns);

void profile_add(struct profile *profile, const struct time_piece *piece, uint64_t ns);
/* Adds the hottest functions to the report's, and empties the profile. */
void profile_finish(struct profile *profile, const struct loop_summary *loop,
		    struct report *report);
/* For a service, once all its loops are in the report. */
void profile_finish_service(struct report *report);

/* Each keeps the worst, groups all into findings, and takes ownership of the blame. */
void findings_add_stall(struct report *report, struct stall *stall);
void findings_add_wake_delay(struct report *report, struct wake_delay *delay);
/* Adds a copy of a finding of another report, which has not been finished. */
void findings_add_sum(struct report *report, const struct finding *sum);
/* Tells the listener that a finding which is no stall has set in, or has ended. */
void findings_announce(const struct stall_listener *listener, const struct finding *finding,
		       uint64_t time_ns);
/* Joins, grades and orders the findings, once the report has its duration. */
void findings_finish(struct report *report);
/* For a service, last of all: makes one finding of a fault that several loops have. */
void findings_join_processes(struct report *report);
/* `ordinary` holds the pieces of the loop's turns that were no stalls. */
void advisories_add(struct report *report, const struct loop_summary *loop,
		    const struct account *ordinary, const struct surroundings *surroundings);
