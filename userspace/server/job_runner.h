/*
 * Carries out each job in a process of its own, within limits of time and memory, so that no
 * recording can take the server down. Thread-safe.
 */
#pragma once

#include "userspace/server/job.h"

struct job_runner;

/* Forks: call it before any thread starts, and before anything is opened that jobs must not have.
 */
int job_runner_open(int root_fd, struct job_runner **out, struct diag *d);
/* Ends the jobs that run, and fails later ones. */
void job_runner_close(struct job_runner *job_runner);
void job_runner_free(struct job_runner *job_runner); /* accepts NULL */

struct answer {
	int status;
	char *text; /* as job_carry_out() wrote it. The caller frees it */
};

struct answer job_runner_run(struct job_runner *job_runner, const struct job *job);
