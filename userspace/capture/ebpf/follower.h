/* Turns one thread's records, and the state in its slot, into events. */
#pragma once

#include "userspace/capture/ebpf/cpu_holder.h"
#include "userspace/capture/ebpf/program.h"
#include "userspace/capture/ebpf/requests/loop_requests.h"

struct follower;

/* The slot must have its settings, and `io` is NULL without --requests. All arguments must outlive
 * the result. */
struct follower *follower_new(struct program *program, struct watched_loop *loop,
			      struct thread_slot *slot, const struct engine_options *options,
			      struct process_io *io, struct holder_names *holders);
void follower_free(struct follower *follower); /* accepts NULL */

/*
 * A drain takes three steps. What is open is noted first and sent last, so that whatever ended in
 * between is known to have ended.
 */
void follower_note_state(struct follower *follower);
void follower_take_record(struct follower *follower, const struct record_header *record);
void follower_send_state(struct follower *follower, bool last);
