/* A live run: engine, names and analysis joined, from the attach to the report. */
#pragma once

#include <poll.h>

#include "symbols/namer.h"
#include "userspace/analysis/analysis.h"
#include "userspace/run/inspectors.h"
#include "userspace/target/launch.h"

/* Generated code must be named before it is replaced, or its process dies. */
#define LIVE_DRAIN_INTERVAL_NS (100 * NS_PER_MS)

struct live_options {
	pid_list pids; /* may be empty if the inspector has a port */
	bool children; /* also every Node process under them, now or later */
	struct launch *launch; /* if set, the one pid is this program, which the run starts */
	const char *engine; /* a name, or "auto" */
	const char *service; /* for every process; NULL: each has its own */
	enum js_names js_names;
	uint64_t threshold_ns;
	uint64_t fixed_period_ns; /* of the eBPF engine's samples; 0: adaptive */
	bool requests, has_slow;
	uint64_t slow_ns; /* requests this long are kept in full; without it, from the threshold on
			   */
	uint64_t io_threshold_ns; /* 0: the default */
	bool no_io;
	struct inspection_options inspection;
	struct stall_listener listener;
	struct event_sink tap; /* also hears every event, if it is set */
	struct warner warner; /* hears each warning as it comes; the report has them too */
};

/* For live_options.engine. NULL if --engine takes no such name. */
const char *engine_named(const char *name);

#define IO_THRESHOLD_DEFAULT_MS 500

/* The length from which an asynchronous operation is reported; 0: none is. */
static inline uint64_t live_slow_io_ns(const struct live_options *options)
{
	return options->no_io ? 0 : options->io_threshold_ns ?: IO_THRESHOLD_DEFAULT_MS * NS_PER_MS;
}

struct live;

/* Attaches to every pid, or to none. `options` must outlive the result. */
int live_start(const struct live_options *options, struct live **out, struct diag *d);
/* After the report, whose frames it owns. Accepts NULL. */
void live_free(struct live *live);

/* The start of the run. */
const struct event *live_run_event(const struct live *live);
/* What it hears goes into the report. */
const struct warner *live_warner(const struct live *live);
/* What it hears becomes an event of the run. */
const struct event_sink *live_sink(const struct live *live);
size_t live_process_cnt(const struct live *live);
uint64_t live_stall_cnt(const struct live *live);

enum live_state {
	LIVE_RUNNING,
	LIVE_STOP_ASKED,
	LIVE_TARGETS_GONE,
};

/* For a run that starts now. A duration of 0 has no end. */
static inline uint64_t live_deadline_ns(uint64_t duration_ns)
{
	return duration_ns ? clock_now_ns() + duration_ns : UINT64_MAX;
}

/* Waits for any of the inputs, or the deadline. Returns whether the first is readable. */
bool live_await(struct pollfd *inputs, size_t cnt, uint64_t deadline_ns);
/* Runs for a moment: at most until `deadline_ns`, or until `stop_fd` is readable. */
enum live_state live_step(struct live *live, uint64_t deadline_ns, int stop_fd);
/* The report of all since the last cut; the next one starts here. The caller frees it. */
struct report *live_cut(struct live *live);
/* Why the run ended early, though a target lives on; else empty. Ask before the finish. */
struct diag live_failure(const struct live *live);
/* Ends the watching, and sends the last events. The next two do that too, if need be. */
void live_stop(struct live *live);
/* Ends the watching first, so that the pause is no part of the report. */
int live_take_snapshot(struct live *live, int fd, struct snapshot_listener listener,
		       struct diag *d);
/* Lets go of the targets. The caller frees the report. */
struct report *live_finish(struct live *live);
