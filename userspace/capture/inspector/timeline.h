/*
 * Cuts stalls out of consecutive profiles. A profile alone cannot tell a stall from a loop that is
 * never idle, so the heartbeat says when the loop was held, and the profile says by what.
 */
#pragma once

#include "userspace/capture/inspector/stretch.h"

#define TIMELINE_HOLDS_MAX 4096

/* A time in which the loop neither slept nor ran the heartbeat. */
struct loop_hold {
	uint64_t start_ns, end_ns;
	uint64_t cpu_ns; /* of the whole process */
	uint64_t others_cpu_ns; /* the part of it that is known to be other threads' */
	uint64_t major_faults; /* of the whole process */
	enum stall_state state;
	bool since_attach;
};

/* Set the members up to `holds`, the times to the start of the run; the rest starts as zeroes. */
struct profile_timeline {
	struct stretch_output output;
	uint64_t threshold_ns, resolution_ns;
	uint64_t sent_until_ns, sampled_until_ns;
	ARRAY_OF(struct loop_hold) holds; /* in time order; only the last may not have ended */
	uint64_t gone_ns; /* when the thread was found to have gone without a word; else 0 */
	struct loop_hold entered; /* whose turn is the current one; all zeroes for none */
};

/* One that has not ended is replaced by the next that is added. */
void timeline_add_hold(struct profile_timeline *timeline, const struct loop_hold *hold);
/* Every hold that began before the profile's end must have been added. */
void timeline_add_profile(struct profile_timeline *timeline, const struct v8_profile *profile);
/* The same for a time, up to `end_ns`, of which there is no profile. */
void timeline_add_silence(struct profile_timeline *timeline, uint64_t end_ns);
/* The thread has exited without a last profile. */
void timeline_add_exit(struct profile_timeline *timeline);
void timeline_release(struct profile_timeline *timeline);
