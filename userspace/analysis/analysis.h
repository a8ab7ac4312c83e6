/* Reads events, never the live system, and makes the report. It streams, in bounded memory. */
#pragma once

#include "userspace/analysis/report.h"

/* Is called as each stall ends, and earlier for a stuck one. Any function may be NULL. */
struct stall_listener {
	void (*on_stall)(void *context, const struct stall *stall);
	void (*on_wake_delay)(void *context, const struct wake_delay *delay);
	/* Once it is known what explains the lag, or that nothing does. */
	void (*on_lag)(void *context, const struct lag *lag);
	void (*on_slow_io)(void *context, const struct slow_io *operation);
	void *context;
	/* For a finding that is no stall: as it sets in, and, no longer `ongoing`, as it ends. */
	void (*on_finding)(void *context, const struct finding *finding, uint64_t time_ns);
	/* Before the analysis reads it. */
	void (*on_event)(void *context, const struct event *event);
	/* Each that is kept in full, once the stalls that it met have ended. */
	void (*on_request)(void *context, const struct kept_request *request);
	/* At each cut, and at the finish. */
	void (*on_report)(void *context, const struct report *report);
};

struct analysis;
struct history;

struct analysis *analysis_new(struct stall_listener listener);
/* Turns resonance off, for events with inexact times. Call it before the first event. */
void analysis_forgo_resonance(struct analysis *analysis);
/*
 * For the events of a service: this many recordings follow one another, each with its EVENT_RUN,
 * on one clock and with ids that differ. Call it before the first event; 0 changes nothing.
 */
void analysis_join_recordings(struct analysis *analysis, size_t recording_cnt);
/*
 * The report starts this long after the run, or once the main loops' stalls that began by then
 * have ended. Call it before the first event.
 */
void analysis_set_warm_up(struct analysis *analysis, uint64_t warm_up_ns);
/* Keeps no other requests. The id must outlive the analysis. */
void analysis_keep_only_trace(struct analysis *analysis, const char *trace_id);
/* Each report then reaches back as far as the history does, which must outlive the analysis. */
void analysis_keep_history(struct analysis *analysis, struct history *history);
void analysis_accept(struct analysis *analysis, const struct event *event);
const struct memory_analysis *analysis_memory(const struct analysis *analysis);
/* So far, with those still going on. */
uint64_t analysis_stall_cnt(const struct analysis *analysis);
/*
 * The report of all since the last cut, up to the latest event; the next one starts there. A stall
 * that goes on is in both. The caller frees it.
 */
struct report *analysis_cut(struct analysis *analysis);
/* Frees the analysis. The caller frees the report, before the catalog of its frames. */
struct report *analysis_finish(struct analysis *analysis);

/* Its service, or else the script or program in its title. The caller frees it. */
char *service_of(const struct process_event *process);

/* CPU time by source, from the first and the last reading of each. All zeroes is empty. */
struct cpu_meters {
	ARRAY_OF(struct cpu_meter) list;
	size_t latest; /* the index of the one that was read last */
};

void cpu_meters_add(struct cpu_meters *meters, const struct event *counter);
/* Adds the usage to the report, and empties the meters. */
void cpu_meters_finish(struct cpu_meters *meters, struct report *report);

/* The most that a report keeps of the inspector's measurements. */
#define LAGS_KEPT_MAX 1000
#define OWN_PAUSES_KEPT_MAX 100
#define SLOW_IOS_KEPT_MAX 500
#define SLOW_IO_GROUPS_KEPT_MAX 100

/* Each calls the listener, if there is one. This one owns the lag's blame. */
void inspection_add_lag(struct report *report, const struct stall_listener *listener,
			struct lag *lag);
void inspection_add_slow_io(struct report *report, const struct stall_listener *listener,
			    const struct loop_id *loop, const struct event *event);
void inspection_add_own_pause(struct report *report, const struct own_pause *pause);
void inspection_add_memory(struct report *report, const struct memory_event *memory);

/* Puts the lists in order. */
void inspection_finish(struct inspection *inspection);
/* What a report that follows `previous` starts with. */
struct inspection inspection_continue(const struct inspection *previous);
void inspection_release(struct inspection *inspection);

struct blind_stretch {
	uint64_t start_ns, end_ns;
};

/* The time in which a stall could have been missed; overlaps count once. All zeroes is none. */
struct blind_time {
	ARRAY_OF(struct blind_stretch) recent; /* none overlaps another */
	uint64_t older_ns;
};

/* Adds the stretch that ends at `end_ns`, and notes its reason in the report. */
void blind_time_add(struct blind_time *blind, struct report *report, uint64_t end_ns,
		    struct blind_event event);
uint64_t blind_time_total_ns(const struct blind_time *blind);
/* Puts the sum in the report, and empties `blind`. */
void blind_time_finish(struct blind_time *blind, struct report *report);
