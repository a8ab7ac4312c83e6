/* Decides when a running loop's stack is worth its cost, and takes it the cheapest way. */
#pragma once

#include "userspace/capture/stacks/snapshot.h"

struct sampler;

struct sampler *sampler_new(const struct watched_loop *loop, uint64_t threshold_ns);
void sampler_free(struct sampler *sampler); /* accepts NULL */

/* Call at every look, with the time since the last and the part of it spent in turns. */
void sampler_note_time(struct sampler *sampler, uint64_t passed_ns, uint64_t busy_ns);
void sampler_note_turn_end(struct sampler *sampler, bool was_stall);
/* Whether a turn of this age is long enough for more than its stacks to be read. */
bool sampler_is_bursting(const struct sampler *sampler, uint64_t age_ns);
/* The running time from one stack to the next, in a turn of this age. */
uint64_t sampler_period_ns(const struct sampler *sampler, uint64_t age_ns);

/* Fails as snapshot_thread(); with -EAGAIN also if it waits for a CPU or must not be stopped. */
int sampler_take(struct sampler *sampler, const struct capture_subject *subject, uint64_t age_ns,
		 struct capture *out, struct job_copy *job, uint64_t *stopped_ns, struct diag *d);
/* How long that kept the thread from running. After a long hold, it is not stopped for a while. */
void sampler_note_hold(struct sampler *sampler, uint64_t held_ns);
