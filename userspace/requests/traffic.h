/* All that --requests adds to one loop. It hears the loop's records and events in time order. */
#pragma once

#include "bpf/socket_records.h"
#include "symbols/named_stack.h"
#include "userspace/requests/calls/async_io.h"

struct traffic;

/* Takes the loop's `observer`. The loop must outlive the result. */
struct traffic *traffic_new(struct watched_loop *loop, const struct thread_slot *slot,
			    const struct engine_options *options, struct process_io *io);
void traffic_free(struct traffic *traffic); /* accepts NULL */

void traffic_begin_drain(struct traffic *traffic);
/* Every record, of whatever kind, before the follower has it. */
void traffic_take_record(struct traffic *traffic, const struct record_header *record);
/* A sample or a wait, once it has been named. */
void traffic_see_capture(struct traffic *traffic, uint64_t time_ns, const struct capture *capture,
			 const struct named_stack *stack);
/* After the stall that goes on at this time has been sent. */
void traffic_end_drain(struct traffic *traffic, uint64_t now_ns, bool last);
