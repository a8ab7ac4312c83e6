/* The job that a thread runs (a promise job, or a callback), as copied at one moment. */
#pragma once

#include <linux/types.h>

#define JOB_LINK_MAX 40
#define JOB_FRAME_MAX 48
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
