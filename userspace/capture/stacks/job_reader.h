/*
 * Searches the values of one loop's jobs while they run, and keeps the answers until the captures
 * are named. Any thread may call it.
 */
#pragma once

#include "bpf/capture.h"
#include "symbols/v8/jobs/starter.h"
#include "symbols/v8/work/work.h"

struct job_answer {
	struct job_stamp stamp;
	struct v8_starter starter;
	struct v8_work work;
};

struct job_reader;

/* The layout and the process must outlive the result. */
struct job_reader *job_reader_new(const struct v8_layout *layout, const struct process *process,
				  const struct capture_subject *subject);
void job_reader_free(struct job_reader *reader); /* accepts NULL */

/* False if a collection, or the end of the job, spoiled the search. Accepts NULL. */
bool job_reader_search(struct job_reader *reader, const struct job_copy *job);
/* For job_search_is_due(). Accepts NULL. */
struct search_plan job_reader_plan(struct job_reader *reader);
/* The answer for this moment, or else the nearest one for the same job. Accepts NULL. */
bool job_reader_answer(struct job_reader *reader, struct job_stamp stamp, struct job_answer *out);
