/*
 * Carries out each job in a process of its own, within limits of time and memory, so that no
 * recording can take the server down. Thread-safe.
 */
#pragma once

#include "userspace/server/job.h"

struct workshop;

/* Forks: call it before any thread starts, and before anything is opened that jobs must not have.
 */
int workshop_open(int root_fd, struct workshop **out, struct diag *d);
/* Ends the jobs that run, and fails later ones. */
void workshop_close(struct workshop *workshop);
void workshop_free(struct workshop *workshop); /* accepts NULL */

struct answer {
	int status;
	char *text; /* as job_carry_out() wrote it. The caller frees it */
};

struct answer workshop_run(struct workshop *workshop, const struct job *job);
