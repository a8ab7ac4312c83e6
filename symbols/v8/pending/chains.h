/* Follows a promise to the functions that wait for it, and finds their request. */
#pragma once

#include "symbols/v8/pending/pending.h"
#include "symbols/v8/pending/reader.h"

#define CHAIN_LINKS_MAX 96

/* Starts as all zeroes. Its words are good until the next collection. */
struct chain_walk {
	struct v8_chain chain;
	enum v8_script_owner owner; /* of the call that is nearest to being the application's */
	uint64_t call; /* that one's generator, which several chains may share; 0 for a callback */
	struct job_start {
		uint64_t generator, handler, promise; /* as in struct v8_job */
	} start;
	uint64_t links[CHAIN_LINKS_MAX]; /* the promises whose waiters it has gone through */
	size_t link_cnt;
	uint64_t generators[V8_CHAIN_MAX]; /* of its innermost suspended functions */
	size_t generator_cnt;
	struct js_frame_ids then_callback; /* the application's first; `shared` is 0 if none */
};

static inline bool promise_is_awaited(struct v8_pending *reader, uint64_t promise)
{
	return v8_promise_reactions(reader->values, promise, &(struct v8_reaction){ 0 }, 1);
}

/* Each ends before a promise that several wait for, since each of those is a chain of its own. */
void chain_from_reaction(struct v8_pending *reader, const struct v8_reaction *reaction,
			 struct chain_walk *walk);
/* From a promise, or from what holds a `resolve` function or a callback, as a queue's entry does.
 */
void chain_from_waiter(struct v8_pending *reader, uint64_t waiter, struct chain_walk *walk);
/* From a function that will be called, whoever's it is. */
void chain_from_callback(struct v8_pending *reader, uint64_t function, struct chain_walk *walk);

/* False if it is not surely one route's or one unit's. `receiver` may be 0. */
bool chain_find_request(struct v8_pending *reader, struct job_start start, uint64_t receiver,
			struct request_tally *out);
