/* A loop of this very process, with a buffer that the test writes as the SDK would. */
#pragma once

#include "userspace/capture/ebpf/requests/feed.h"
#include "userspace/capture/ebpf/requests/ring.h"
#include "userspace/requests/spans/spans.h"

struct span_stage {
	struct node_process node;
	struct watched_process process;
	struct watched_loop loop;
	struct loop_outlet outlet;
	struct span_feed *feed;
	struct ring_header *header;
	struct ring_slot *slots;
	struct spans *spans;
	uint64_t start_ns; /* the times below count from here */
};

/* `head` is where the writer stands when the reader attaches. */
void span_stage_open(struct span_stage *stage, struct event_sink sink,
		     struct trace_listener listener, uint32_t head);
void span_stage_close(struct span_stage *stage);

/* A text may be NULL. */
void span_stage_put(struct span_stage *stage, enum ring_kind kind, uint32_t number, uint64_t at_ns,
		    uint32_t parent, const char *name, const char *id);
/* Plays what has been put, and gives the reader an event of that moment, if not NULL. */
void span_stage_play(struct span_stage *stage, uint64_t at_ns, struct event *event);
