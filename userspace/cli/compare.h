/* What `loopscope compare` shares with --compare and --fail-on-stall. */
#pragma once

#include "core/diag.h"
#include "userspace/analysis/comparison.h"
#include "userspace/report/run_digest.h"

/* A recording or a JSON report, read for comparing. */
struct saved_run {
	struct digest digest;
	struct timeline *timeline; /* NULL for a JSON report */
	struct replay *replay; /* which owns the timeline's frames */
};

/* `out` is all zeroes. The caller releases it, also after a failure. */
int saved_run_load(const char *path, struct saved_run *out, struct diag *d);
void saved_run_release(struct saved_run *run);

/* The exit status of --fail-on-stall, beside those of commands.h. */
#define EXIT_STALLED 3

/* The value of --fail-on-stall. */
int parse_stall_limit(const char *text, double *out_ms, struct diag *d);
/* `status`, unless there is a limit and the stall reaches it. Says so, then. */
int apply_stall_limit(double limit_ms, double worst_ms, int status);
