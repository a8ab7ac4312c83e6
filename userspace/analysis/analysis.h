/* Reads events, never the live system, and makes the report. It streams, in bounded memory. */
#pragma once

#include "userspace/analysis/report.h"

/* Hears of each stall as it ends, and of a stuck one before that. Either function may be NULL. */
struct stall_listener {
	void (*on_stall)(void *context, const struct stall *stall);
	void (*on_wake_delay)(void *context, const struct wake_delay *delay);
	void *context;
};

struct analysis;

struct analysis *analysis_new(struct stall_listener listener);
void analysis_accept(struct analysis *analysis, const struct event *event);
/* So far, with those still going on. */
uint64_t analysis_stall_cnt(const struct analysis *analysis);
/* Frees the analysis. The caller frees the report, before the catalog of its frames. */
struct report *analysis_finish(struct analysis *analysis);
