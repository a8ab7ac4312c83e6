/* A job reads recordings to answer one request. It has no pointers: another process runs it. */
#pragma once

#include <stdio.h>

#include "userspace/run/folders/folder.h"
#include "userspace/run/replay.h"
#include "userspace/server/listener.h"

#define JOB_TRACE_ID_SZ 256

/* In milliseconds since 1970; 0 is no limit. */
struct wall_range {
	uint64_t from_ms, to_ms;
};

/* A part of one recording. */
struct excerpt {
	char path[FOLDER_PATH_SZ];
	struct wall_range range;
	char service[LABEL_TEXT_SZ]; /* empty: all */
};

enum job_kind {
	JOB_SUMMARY,
	JOB_REPORT,
	JOB_COMPARISON,
	JOB_TRACE,
};

struct site_job {
	enum job_kind kind;
	struct excerpt subject, baseline;
	char trace_id[JOB_TRACE_ID_SZ];
};

/* Writes JSON and returns STATUS_OK, or writes one line on why not and returns another status. */
int job_execute(int root_fd, const struct site_job *job, FILE *out);

/* What the list of recordings shows of one, as a JSON object. web/served.js describes it. */
void summary_of_report(FILE *out, const struct report *report, const struct replay *replay);
/* `err` is that of opening or replaying it. */
void summary_of_failure(FILE *out, int err, const char *message);

/*
 * Runs each job in a process of its own, within limits of time and memory, so that no
 * recording can take the server down. Thread-safe.
 */
struct job_runner;

/* Forks: call it before any thread starts, and before opening what jobs must not inherit. */
int job_runner_open(int root_fd, struct job_runner **out, struct diag *d);
/* Ends the jobs that run, and fails later ones. */
void job_runner_close(struct job_runner *runner);
void job_runner_free(struct job_runner *runner); /* accepts NULL */

struct job_answer {
	int status;
	char *text; /* as job_execute() wrote it. The caller frees it */
};

struct job_answer job_runner_run(struct job_runner *runner, const struct site_job *job);
