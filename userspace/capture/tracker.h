/* Keeps an engine on the loops of a set of processes, as threads and processes come and go. */
#pragma once

#include "userspace/capture/engine.h"

struct tracker;

/* All arguments must outlive the result. */
struct tracker *tracker_new(struct engine *engine, const struct event_sink *sink);
/* Lets go of every process. Accepts NULL. */
void tracker_free(struct tracker *tracker);

/*
 * Takes `node`, also on failure. Fails with -EAGAIN if it has no event loop yet. `naming` must last
 * until the update that tells of its exit is over.
 */
int tracker_add(struct tracker *tracker, struct node_process *node, const struct naming *naming,
		struct diag *d);
bool tracker_follows(const struct tracker *tracker, pid_t pid);
size_t tracker_process_cnt(const struct tracker *tracker);
/* The process just added was part of the run from its start: report its unwatched time. */
void tracker_note_late(struct tracker *tracker, pid_t pid);
/* Until then, has the loop's allocations sampled and its write queues read. A sink may call it. */
void tracker_look_closer(struct tracker *tracker, pid_t pid, pid_t tid, uint64_t until_ns);
/* From now on, a process that was held at its first line can only be stopped by a debugger. */
void tracker_note_startup_tracer_gone(struct tracker *tracker);
const struct event_sink *tracker_sink(const struct tracker *tracker);

/* Sends what has happened, and notices new threads and exits. Call about ten times a second. */
void tracker_update(struct tracker *tracker, bool last);
