/* Finds the application's code that began a job's work, where no frame or promise leads to it. */
#pragma once

#include "symbols/v8/jobs/job.h"

#define V8_STARTER_CALLER_MAX 16

/* Either a callback, or those who await a promise that the job will resolve. Zeroes if unknown. */
struct v8_starter {
	struct js_frame_ids callers[V8_STARTER_CALLER_MAX]; /* innermost first */
	size_t caller_cnt;
	/* For an anonymous callback: the function that it is written in, and that handed it over.
	 */
	bool has_enclosing;
	struct js_frame_ids enclosing;
	uint64_t promise, callback; /* whichever gave the answer; good until the next collection */
};

#define V8_SCRIPT_OWNER_CNT 256

enum v8_script_owner {
	V8_SCRIPT_UNKNOWN,
	V8_SCRIPT_OF_NODE, /* or of V8 */
	V8_SCRIPT_OF_PACKAGE,
	V8_SCRIPT_OF_APPLICATION,
};

/* A cache, by script id. All zeroes is an empty one. */
struct v8_script_owners {
	struct {
		int32_t id;
		enum v8_script_owner owner;
	} scripts[V8_SCRIPT_OWNER_CNT];
};

/*
 * Returns whether a search was needed: it is not where the application is among the job's frames or
 * async callers. Call it within the guard, and empty `owners` if that refuses.
 */
bool v8_starter_find(struct v8_values *values, struct v8_script_owners *owners,
		     const struct v8_job *job, struct v8_starter *out);
/*
 * The same search from one value, such as an entry of a queue, for the nearest promise that anyone
 * waits for, or callback of the application. Only `promise` or `callback` is of use in the result.
 */
void v8_starter_behind(struct v8_values *values, struct v8_script_owners *owners, uint64_t value,
		       struct v8_starter *out);
enum v8_script_owner v8_closure_owner(struct v8_values *values, struct v8_script_owners *owners,
				      const struct v8_closure *closure);
