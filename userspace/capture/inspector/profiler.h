/* The cdp engine: runs V8's profiler over a session, and turns its profiles into events. */
#pragma once

#include "cdp/peer_clock.h"
#include "cdp/session.h"
#include "core/catalog.h"
#include "core/event.h"
#include "core/process/process.h"

/* Everything that is pointed to must outlive the profiler. */
struct profiler_options {
	struct cdp_session *session;
	struct peer_clock clock;
	/* These name the loop in its events; the probe's events must use the same. Neither is 0. */
	pid_t pid, tid;
	enum loop_role role;
	bool stands_for_process; /* no thread was chosen, so its workers were asked for too */
	bool has_workers; /* at the start */
	struct process_event about;
	const struct process *process; /* for source maps; NULL if it is not known to be local */
	uint64_t threshold_ns;
	struct catalog *catalog;
	struct event_sink sink;
	const struct warner *warner;
};

struct profiler;

/* How exactly it dates a stall's start and end. */
uint64_t profiler_resolution_ns(uint64_t threshold_ns);

/* Sends the process, its loop, and the pause that starting has caused. */
int profiler_start(const struct profiler_options *options, struct profiler **out, struct diag *d);
/* Call about every 100 ms. It never waits: events are sent from within cdp_pump(). */
void profiler_step(struct profiler *profiler);
/*
 * Sends the last events, removes all that was put into the target, and frees the profiler. Call it
 * before the session ends, also if the peer has gone; EVENT_PROCESS_EXIT is the caller's to send,
 * afterwards. Accepts NULL.
 */
void profiler_stop(struct profiler *profiler);
