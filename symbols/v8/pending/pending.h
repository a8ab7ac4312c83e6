/*
 * What one Isolate waits for, from its heap and with no pause: suspended functions, timers, and
 * pools of connections. docs/internals/pending.md has the method.
 */
#pragma once

#include "core/facts/pending.h"
#include "symbols/v8/census/view.h"

#define V8_CHAIN_MAX 24

/* The functions that wait for one another, innermost first. A callback is at V8_AT_START. */
struct v8_chain {
	size_t cnt;
	struct js_frame_ids calls[V8_CHAIN_MAX];
};

struct v8_pool {
	struct pool_event state; /* without its target and its duration */
	uint64_t identity; /* the same until a collection moves it */
	uint32_t socket_fd; /* of one of its connections; 0 if unknown */
};

/* Waits that are alike. */
struct v8_wait {
	uint64_t cnt;
	uint32_t chain; /* an index */
	uint32_t request, pool; /* indexes plus 1; 0 for none, or unknown */
	enum pending_life life;
	bool is_timer, repeats;
	bool is_holder; /* as in struct suspended_event; never at DEPTH_WHOLE */
	uint64_t delay_ms;
	uint64_t started_ms; /* the earliest, counted from the start of Node's environment */
};

struct v8_waits {
	ARRAY_OF(struct v8_wait) waits;
	ARRAY_OF(struct v8_chain) chains;
	ARRAY_OF(struct request_tally) requests; /* without counts */
	ARRAY_OF(struct v8_pool) pools;
	bool is_partial; /* time ran out, or collections kept moving the young objects */
};

void v8_waits_release(struct v8_waits *waits);

enum v8_pending_depth {
	DEPTH_POOLS, /* the pools that the last walk found, and the newest of their waiters */
	DEPTH_WALK, /* also walks the heap, for pools and for all that awaits a promise */
	DEPTH_WHOLE, /* also every waiter, the timers, and whether the functions are garbage */
};

struct v8_pending;

/* Fails as v8_view_open() does. `offsets` are those of the Isolate's reader. */
int v8_pending_open(const struct v8_heap_source *source, const struct v8_offsets *offsets,
		    struct v8_pending **out, struct diag *d);
void v8_pending_free(struct v8_pending *reader); /* accepts NULL */

/*
 * `out` starts zeroed, and the caller releases it in any case. Returns 0; -ESTALE if a pool has
 * moved, which only a walk mends; -EAGAIN if full collections kept spoiling the reading; or
 * -ECANCELED if the pace has ended it, or the heap has gone.
 */
int v8_pending_read(struct v8_pending *reader, enum v8_pending_depth depth, struct v8_waits *out);

/* What the JavaScript object behind one of libuv's handles tells. Texts are masked, or empty. */
struct v8_handle_owner {
	bool was_accepted; /* by a server */
	bool may_have_request; /* it has one, or speaks TLS or HTTP/2, where that does not show */
	bool is_responding; /* the head of the response has been sent */
	uint64_t queued_bytes;
	ARRAY_OF(struct request_tally) requests; /* that are open, without counts */
	char program[PENDING_TEXT_SZ]; /* of a child process */
};

/*
 * `wrap` is the handle's data. All zeroes where it cannot be read. The requests are read until that
 * CPU time, or not at all for 0; the caller frees them.
 */
void v8_pending_handle_owner(struct v8_pending *reader, uint64_t wrap,
			     uint64_t requests_deadline_ns, struct v8_handle_owner *out);
