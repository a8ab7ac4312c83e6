/* One thread under its inspector: the probe's events and, for the cdp engine, V8's profiler. */
#pragma once

#include "cdp/heap_snapshot.h"
#include "userspace/capture/engine.h"
#include "userspace/capture/inspector/access.h"

/* What the inspector needs beyond struct engine_options. What it points to must outlive it. */
struct inspector_setting {
	struct access_options access;
	const pid_list *pids; /* empty: only the port is known */
	/* If not, it runs beside another engine, and a target that it cannot reach is a warning. */
	bool finds_stalls;
	struct catalog *catalog;
	struct event_sink sink;
	struct diag *failure; /* gets the reason, if it finds stalls and loses a living target */
	struct probe_settings probe; /* the engine sets these as it opens */
};

/* Of the engine's first target. */
int inspector_engine_take_snapshot(struct engine *engine, int fd, struct snapshot_listener listener,
				   struct diag *d);

struct inspector;

/* Connects and puts the probe in, but sends no event yet. */
int inspector_open(const struct inspector_setting *setting, pid_t pid, struct inspector **out,
		   struct diag *d);
/* Sends events from now on. `from_ns` is when the engine began to see the loop. */
int inspector_begin(struct inspector *inspector, uint64_t from_ns, struct diag *d);

/* Readable when a step is due; -1 once there is no connection. */
int inspector_fd(const struct inspector *inspector);
/*
 * Never blocks while all is well. Call it several times a second, or the probe removes itself.
 * Disconnects when the thread ends. Fails, once, if it has lost a thread that still runs.
 */
int inspector_step(struct inspector *inspector, struct diag *d);

/* Sends the events up to `until_ns`, and takes the probe and the profiler out. */
void inspector_end(struct inspector *inspector, uint64_t until_ns);
int inspector_take_snapshot(struct inspector *inspector, int fd, struct snapshot_listener listener,
			    struct diag *d);
/* Leaves the process as it was found. Accepts NULL. */
void inspector_free(struct inspector *inspector);

/* Fails with -ENOMEM if a heap snapshot may not fit. `process` is NULL for a bare port. */
int snapshot_room_check(struct cdp_session *session, const struct process *process, struct diag *d);
