/* Finds the time in which a stall could have been missed because no engine was on a loop. */
#pragma once

#include "userspace/capture/watched.h"

/*
 * Sends blind time that is still going on: about once a second, or at once if `now`. It moves
 * `untold_since_ns` on, which is 0 if there is none. `header` gives the time, process and thread.
 */
void blind_send_part(const struct event_sink *sink, struct event header, enum blind_reason reason,
		     uint64_t *untold_since_ns, bool now);

/*
 * For a loop that began during the run but was found late: sends its time so far as blind time, if
 * it has worked long enough for a stall.
 */
void blind_send_before_attach(const struct watched_loop *loop, uint64_t run_start_ns,
			      uint64_t threshold_ns);

/* The CPU time of the process's threads that have ended, such as workers that nobody saw. */
uint64_t blind_ended_threads_cpu_ns(const struct process *process);
