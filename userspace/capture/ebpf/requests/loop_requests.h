/* Joins userspace/requests/ to a live process, under --requests. */
#pragma once

#include "bpf/records.h"
#include "userspace/capture/ebpf/program.h"
#include "userspace/capture/ebpf/requests/landmarks.h"
#include "userspace/capture/engine.h"
#include "userspace/capture/watched.h"

/* What the loops of one process share. */
struct process_io;
struct loop_requests;

/* Follows only what `landmarks` has. All but the options must outlive the result. */
struct process_io *process_io_new(struct program *program, const struct watched_process *process,
				  const struct landmarks *landmarks,
				  const struct engine_options *options);
void process_io_free(struct process_io *io); /* accepts NULL; after its loops */

/* Takes the loop's `observer`. All arguments must outlive the result. */
struct loop_requests *loop_requests_new(struct process_io *io, struct watched_loop *loop,
					const struct thread_slot *slot,
					const struct engine_options *options);
void loop_requests_free(struct loop_requests *requests); /* accepts NULL */

/* Call before the drain, so that no answer which comes meanwhile is taken for missing. */
void loop_requests_begin_drain(struct loop_requests *requests);
/* Every record, of whatever kind, before the follower has it. */
void loop_requests_take_record(struct loop_requests *requests, const struct record_header *record);
/* A sample or a wait, once it has been named. */
void loop_requests_see_capture(struct loop_requests *requests, const struct capture_record *record,
			       const struct named_stack *stack);
/* After the stall that goes on at this time has been sent. */
void loop_requests_end_drain(struct loop_requests *requests, uint64_t now_ns, bool last);
