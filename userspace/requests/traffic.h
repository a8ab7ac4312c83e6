/*
 * The entry to this module: one loop's records and events go in, in time order, and request events
 * come out. Nothing here reads a process or a clock.
 */
#pragma once

#include "userspace/requests/calls/pool.h"
#include "userspace/requests/http2/http2.h"

/* What the pointers lead to must outlive the result. */
struct traffic_options {
	struct loop_outlet outlet;
	uint64_t start_ns, threshold_ns, slow_ns;
	uint64_t loop_address;
	const struct protocol_row *protocols;
	struct caller_source callers;
	struct span_source spans;
	struct handler_source handlers;
	bool lacks_http2; /* RECORD_HTTP2 cannot come */
	const struct io_limits *limits;
	struct pool_watch *pool; /* NULL if it is not followed */
};

/* Every record up to `now_ns` has been taken, and the stall that goes on then has been observed. */
struct drain_end {
	uint64_t now_ns;
	uint64_t unready_ns; /* the loop has read whatever had come by then */
	uint64_t loop_ended_ns; /* 0: it still runs */
	bool is_last; /* so nothing is kept back, and what is open is reported */
};

struct traffic;

struct traffic *traffic_new(struct traffic_options options);
void traffic_free(struct traffic *traffic);

/* Every record, of whatever kind. */
void traffic_take_record(struct traffic *traffic, const struct record_header *record);
void traffic_see_sample(struct traffic *traffic, const struct callback_sample *sample);
/* Every event of the loop, before it is sent. It may be given a context. */
void traffic_observe(void *traffic, struct event *event);
void traffic_end_drain(struct traffic *traffic, struct drain_end end);
/* Adds what has come since the last such call. */
void traffic_add_needs(struct traffic *traffic, struct probe_needs *needs);
