/*
 * Takes the census of a process's heaps. It only reads, and needs only CAP_SYS_PTRACE. It opens
 * handles of its own and shares no state, so it may run on any thread.
 */
#pragma once

#include "core/facts/heap_census.h"

enum survey_stage {
	SURVEY_PREPARING,
	SURVEY_COUNTING,
	SURVEY_TRACING,
	SURVEY_WAITING, /* for the next reading, or for a collection to end */
};

struct survey_progress {
	enum survey_stage stage;
	pid_t tid;
	uint32_t reading; /* counts from 1 */
	uint32_t percent; /* of this stage */
};

struct heap_survey_options {
	pid_t pid;
	uint64_t start_ticks; /* if set, a process that has another is refused */
	pid_t tid; /* 0: the main thread and every worker */
	uint64_t window_ns; /* from the first reading to the last; 0: one reading, and no growth */
	uint32_t readings_max; /* 0: the default. Those between the two are taken only if quick */
	/*
	 * Called after every few milliseconds of work or of waiting. It may sleep. Once it returns
	 * false the survey ends, with what has been read so far.
	 */
	bool (*go_on)(void *context, const struct survey_progress *progress);
	void *context;
};

/* `out` starts zeroed, and the caller releases it also after a failure. Fails with no census. */
int heap_survey_take(const struct heap_survey_options *options, struct heap_survey *out,
		     struct diag *d);
