/*
 * Runs each job in a process of its own, within limits of time and memory, so that no
 * recording can take the server down. Thread-safe.
 */
#pragma once

#include "userspace/server/jobs/job.h"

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
