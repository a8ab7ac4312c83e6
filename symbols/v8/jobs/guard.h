/*
 * Reads a job's values some time after they were copied, while its thread runs on. Two things can
 * go wrong: a collection moves them, or the thread starts another job, which may have the very same
 * stack. The token shows both.
 */
#pragma once

#include "bpf/capture.h"
#include "symbols/v8/jobs/job.h"

enum v8_job_state {
	V8_JOB_RUNS,
	V8_JOB_MOVED_ON, /* or it cannot be told from the next */
	V8_JOB_COLLECTED, /* none of its words can be trusted */
};

struct job_token v8_job_token(const struct process *process, const struct capture_subject *subject);
enum v8_job_state v8_job_check(const struct process *process, const struct capture_subject *subject,
			       const struct job_token *token);
/* It means something only if no collection has run. */
bool v8_link_holds(const struct process *process, const struct capture_subject *subject,
		   const struct job_link *link);

struct v8_job_search {
	struct v8_values *values;
	const struct capture_subject *subject;
	/*
	 * It starts with v8_values_allow(). It is called again if the thread moves on meanwhile,
	 * and must then start afresh.
	 */
	void (*search)(void *context, const struct v8_job *job);
	void *context;
};

/* Returns whether what the last call of `search` found is true of the copied moment. */
bool v8_job_search(const struct v8_job_search *search, const struct job_copy *copy);
