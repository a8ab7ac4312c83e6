/* One thread under its inspector: the probe's events and, for the cdp engine, V8's profiler. */
#pragma once

#include "cdp/heap_snapshot.h"
#include "core/catalog.h"
#include "core/event.h"
#include "userspace/capture/inspector/access.h"

/* What is pointed to must outlive the inspector. */
struct inspector_options {
	struct access_options access; /* its target may also be a worker */
	struct probe_settings probe;
	bool profiles; /* it is the engine */
	bool names_target; /* the user chose the thread */
	bool heap_stats;
	bool forces_snapshot; /* even where the memory may not hold it */
	struct catalog *catalog;
	struct event_sink sink;
};

struct inspector;

/* Connects and puts the probe in, but sends no event yet. */
int inspector_open(const struct inspector_options *options, struct inspector **out, struct diag *d);
/* Sends events from now on. `from_ns` is when the engine began to see the loop. */
int inspector_begin(struct inspector *inspector, uint64_t from_ns, struct diag *d);

/* Readable when a step is due; -1 once there is no connection. */
int inspector_fd(const struct inspector *inspector);
/*
 * Never blocks while all is well; call it several times a second, or the probe leaves. When the
 * thread ends, it lets go at once. It fails, once, if it has lost a thread that lives on.
 */
int inspector_step(struct inspector *inspector, struct diag *d);

/* Sends the events up to `until_ns`, and takes the probe and the profiler out. */
void inspector_end(struct inspector *inspector, uint64_t until_ns);
int inspector_take_snapshot(struct inspector *inspector, int fd, struct snapshot_listener listener,
			    struct diag *d);
/* Leaves the process as it was found. Accepts NULL. */
void inspector_free(struct inspector *inspector);
