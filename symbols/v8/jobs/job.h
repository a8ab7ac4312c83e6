/* The values of a running job, and the promises that lead from it to those who wait. */
#pragma once

#include "bpf/job.h"
#include "symbols/v8/objects/values.h"

/*
 * Where a search for the job's owner starts. The words were copied at the sample, and no collection
 * has run since. If the thread has moved on, all that may have changed is left out: the frames'
 * contexts, `generator`, `handler`, and the promises that have been settled.
 */
struct v8_job {
	bool has_moved_on;
	bool has_lost_links; /* some of those before `promise` have been settled since */
	bool is_microtask;
	/* Innermost first, down to where native code called. A deep stack lacks its middle. */
	const struct job_frame *frames;
	size_t frame_cnt;
	uint64_t generator; /* of the async function that was resumed; else 0 */
	uint64_t handler; /* the `then` callback that runs; else 0 */
	uint64_t promise; /* the first of the chain; 0 if none */
};

/*
 * Those who wait for a pending promise, the latest first. Returns how many there are, which is
 * `max_cnt` + 1 if they do not all fit.
 */
size_t v8_promise_reactions(struct v8_values *values, uint64_t promise, struct v8_reaction *out,
			    size_t max_cnt);
/* From a copy of a promise: whether it is pending, and has reactions. */
bool v8_promise_copy_is_awaited(const uint64_t *words, size_t word_cnt);
/* The pending promise that a `resolve` or `reject` function settles; else 0. */
uint64_t v8_resolver_promise(struct v8_values *values, uint64_t function);

/* A promise that has been resolved with another. It waits for that only from a later microtask. */
struct v8_adoption {
	uint64_t inner, outer;
};

/* Those among the next `max_cnt` microtasks of that context's queue. Returns how many. */
size_t v8_queued_adoptions(struct v8_values *values, uint64_t context, struct v8_adoption *out,
			   size_t max_cnt);

/* An async function, or a generator of either kind. */
struct v8_generator {
	uint64_t function, context, receiver;
	struct v8_array registers; /* its parameters, then its locals; read with v8_array_get() */
	uint64_t promise; /* 0 if none */
	struct js_frame_ids ids; /* with the place of its `await`, if it is suspended */
};

bool v8_generator_read(struct v8_values *values, uint64_t tagged, struct v8_generator *out);
