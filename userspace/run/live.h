/* A live run: engine, names and analysis joined, from the attach to the report. */
#pragma once

#include "symbols/namer.h"
#include "userspace/analysis/analysis.h"
#include "userspace/capture/inspector/inspector.h"
#include "userspace/run/loop.h"

struct live_options {
	pid_list pids; /* may be empty if the inspector has a port */
	bool children; /* also every Node process under them, now or later */
	struct launch *launch; /* if set, the one pid is this program, which the run starts */
	const struct engine_kind *engine;
	const char *service; /* for every process; NULL: each has its own */
	enum js_names js_names;
	uint64_t threshold_ns;
	uint64_t warm_up_ns; /* which the report leaves out */
	uint64_t fixed_period_ns; /* of the eBPF engine's samples; 0: adaptive */
	bool requests, has_slow;
	uint64_t slow_ns; /* with has_slow: requests this long are kept in full */
	uint64_t io_threshold_ns; /* 0: the default */
	bool no_io;
	bool samples_allocations; /* all the time; else only while something calls for it */
	struct inspection_options inspection;
	struct stall_listener listener;
	struct event_sink tap; /* also hears every event, if it is set */
	struct warner warner; /* hears each warning as it comes; the report has them too */
};

/* eBPF, or ptrace where eBPF is not allowed. */
extern const struct engine_kind auto_engine;

/* NULL if --engine takes no such name. */
const struct engine_kind *engine_named(const char *name);
/* Refuses what the engine that was asked for cannot do. */
int engine_check_options(const struct live_options *options, struct diag *d);
struct engine_options engine_options_of(const struct live_options *live,
					const struct warner *warner);

static inline bool live_uses_inspector(const struct live_options *options)
{
	return engine_has(options->engine, ENGINE_USES_INSPECTOR) || options->inspection.wanted;
}

struct live;

/* Attaches to every pid, or to none. `options` must outlive the result. */
int live_start(const struct live_options *options, struct live **out, struct diag *d);
/* After the report, whose frames it owns. Accepts NULL. */
void live_free(struct live *live);

/* The run's start, its analysis, and the way in for further events and warnings. */
const struct intake *live_intake(const struct live *live);
size_t live_process_cnt(const struct live *live); /* before the stop */

/* Watches as run_loop_run() does. */
bool live_run(struct live *live, const struct run_plan *plan);
/* The report of all since the last cut; the next one starts here. The caller frees it. */
struct report *live_cut(struct live *live);
/* Why the run ended early, though a target lives on; else empty. */
struct diag live_failure(const struct live *live);
/* Ends the watching, and sends the last events. The next two do that too, if need be. */
void live_stop(struct live *live);
/* Ends the watching first, so that the pause is no part of the report. */
int live_take_snapshot(struct live *live, int fd, struct snapshot_listener listener,
		       struct diag *d);
/* Lets go of the targets. The caller frees the report. */
struct report *live_finish(struct live *live);
