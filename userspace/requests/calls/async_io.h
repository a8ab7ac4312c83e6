/* The asynchronous operations of one process and of each of its loops, under --requests. */
#pragma once

#include "userspace/capture/engine.h"
#include "userspace/requests/attribution.h"
#include "userspace/requests/calls/landmarks.h"

struct process_io;
struct loop_io;

/* Follows only what `landmarks` has. It and the process must outlive the result. */
struct process_io *process_io_new(const struct watched_process *process,
				  const struct landmarks *landmarks,
				  const struct engine_options *options);
void process_io_free(struct process_io *process); /* accepts NULL; after its loops */

/* All arguments must outlive the result. */
struct loop_io *loop_io_new(struct process_io *process, const struct watched_loop *loop,
			    const volatile struct thread_slot *slot,
			    struct attribution *attribution);
void loop_io_free(struct loop_io *io);

/* Every record of the loop, after the attribution has seen it. */
void loop_io_take_record(struct loop_io *io, const struct record_header *record);
/* Empty for site 0. Borrowed until the next record is taken. */
struct stack loop_io_stack_at(struct loop_io *io, uint64_t site);
/* Call before the drain, so that no answer which comes meanwhile is taken for missing. */
void loop_io_begin_drain(struct loop_io *io);
/* Every record up to `known_ns` has been taken. The last time, what is open is reported. */
void loop_io_end_drain(struct loop_io *io, uint64_t known_ns, bool last);
