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
};

struct analysis;

struct analysis *analysis_new(struct stall_listener listener);
/* Turns resonance off, for events with inexact times. Call it before the first event. */
void analysis_forgo_resonance(struct analysis *analysis);
/* Keeps no other requests. The id must outlive the analysis. */
void analysis_keep_only_trace(struct analysis *analysis, const char *trace_id);
void analysis_accept(struct analysis *analysis, const struct event *event);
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
