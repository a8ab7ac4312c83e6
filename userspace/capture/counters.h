/*
 * Sends the resource counters of threads, heaps, processes, cgroups and the host, as often as a
 * fixed share of a core allows. With many processes, the idle ones take turns. A thread that has
 * not run sends nothing. When it has run again, its old reading is sent first, dated at the round
 * before. So any two readings in a row bound the time in which they changed.
 */
#pragma once

#include "userspace/capture/watched.h"
#include "userspace/target/cgroup_memory.h"

struct counters;

/* `sink` must outlive the result. */
struct counters *counters_new(const struct event_sink *sink);
void counters_free(struct counters *counters); /* accepts NULL */

/* The sink for the loops' events. It forwards them, with a heap reading before each stall. */
const struct event_sink *counters_inlet(const struct counters *counters);

/* Sends its first readings. The process must be removed before it is freed. */
void counters_add(struct counters *counters, const struct watched_process *process);
/* Accepts one that was never added. */
void counters_remove(struct counters *counters, const struct watched_process *process);

/* For a process whose main loop has just ended, before it is removed. */
enum recent_kill counters_recent_kill(const struct counters *counters,
				      const struct watched_process *process);

/* The first reading of a new loop's heap. */
void counters_send_heap(const struct watched_loop *loop);
/* Reads the counters that are due. With `last`, reads all of them, for every loop. */
void counters_update(struct counters *counters, bool last);
