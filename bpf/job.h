/* The job that a thread runs (a promise job, or a callback), as copied at one moment. */
#pragma once

#include <linux/types.h>

#define JOB_LINK_MAX 64
#define JOB_FRAME_MAX 48
#define JOB_OUTER_FRAMES 16 /* of those, in a deeper stack */
#define JOB_ARGUMENT_MAX 6

enum reaction_kind {
	REACTION_THEN, /* or catch, or finally */
	REACTION_AWAIT,
	REACTION_RESOLVE, /* it only settles another promise: a returned one, or a race */
	REACTION_ALL,
	REACTION_ALL_SETTLED,
	REACTION_ANY,
};

/* One of those that wait for a promise. Values are tagged words. */
struct v8_reaction {
	__u64 kind;
	__u64 generator; /* of the function that awaits; else 0 */
	__u64 on_fulfil, on_reject; /* either may be `undefined` */
	__u64 promise; /* the one that it settles in turn; 0 if none */
};

/* The values in one JavaScript frame. */
struct job_frame {
	__u64 function, context;
	__u64 argument_cnt; /* at most JOB_ARGUMENT_MAX */
	__u64 receiver, arguments[JOB_ARGUMENT_MAX];
};

/* Names the job of a capture, so that what is found out later can be matched with it. */
struct job_stamp {
	__u64 time_ns; /* 0: the job was not read */
	__u64 id; /* the same for as long as the job runs; 0: unknown */
};

/* Read again later, it tells whether a collection has run, or the thread has moved on. */
struct job_token {
	__u64 collections; /* the count of mark-compacts, and above it that of all collections */
	__u64 is_collecting;
	__u64 microtask; /* 0: none runs */
	__u64 callback; /* a fingerprint, where no microtask runs; 0: unknown */
};

/* The chain holds at this link for as long as the promise is pending with this one reaction. */
struct job_link {
	__u64 promise, reaction;
};

/* Its tagged words are good until the next collection. */
struct job_copy {
	struct job_stamp stamp;
	struct job_token token;
	__u64 generator, handler, promise; /* as in struct v8_job */
	__u64 next_promise; /* of the walk */
	__u32 link_cnt;
	__u32 frame_cnt; /* beyond JOB_FRAME_MAX, the last JOB_OUTER_FRAMES places are a ring */
	struct job_link links[JOB_LINK_MAX];
	struct job_frame frames[JOB_FRAME_MAX];
};

/* A shorter sleep in a young turn is not worth a search of the heap. */
#define JOB_SEARCH_GAP_MIN_NS 4000000ULL
#define JOB_SEARCH_GAP_MAX_NS 100000000ULL

/* The time from one search to the next, in a turn of this age. */
static inline __attribute__((always_inline)) __u64 job_search_gap_ns(__u64 age_ns)
{
	__u64 gap_ns = age_ns / 8;

	if (gap_ns < JOB_SEARCH_GAP_MIN_NS)
		return JOB_SEARCH_GAP_MIN_NS;
	return gap_ns < JOB_SEARCH_GAP_MAX_NS ? gap_ns : JOB_SEARCH_GAP_MAX_NS;
}

/* What the latest search says of the next one of the same job. */
struct search_plan {
	__u64 job_id; /* 0: it says nothing */
	__u64 earliest_ns; /* 0: at once, since a collection spoiled it */
};

static inline __attribute__((always_inline)) int
job_search_is_due(const struct search_plan *plan, struct job_stamp job, __u64 usual_ns)
{
	if (job.id && job.id == plan->job_id)
		return !plan->earliest_ns ||
		       (job.time_ns >= plan->earliest_ns && job.time_ns >= usual_ns);
	return job.time_ns >= usual_ns;
}
