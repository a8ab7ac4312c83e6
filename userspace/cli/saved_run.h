/* A recording or a JSON report, read for `loopscope compare` or --compare. */
#pragma once

#include "core/diag.h"
#include "core/facts/heap_census.h"
#include "userspace/analysis/compare/comparison.h"
#include "userspace/report/json/digest.h"

struct saved_run {
	const char *service, *from, *to; /* the part of a folder to read, as in replay_options */
	uint64_t warm_up_ns; /* likewise */
	struct digest digest;
	struct heap_survey heaps; /* of a report of `loopscope heap`, which has no digest */
	struct timeline *timeline; /* NULL for a JSON report */
	struct replay *replay; /* which owns the timeline's frames */
};

/* `out` is all zeroes, but for the part to read. The caller releases it, also after a failure. */
int saved_run_load(const char *path, struct saved_run *out, struct diag *d);
/* The same, but it also takes a report of `loopscope heap`. */
int saved_run_load_any(const char *path, struct saved_run *out, struct diag *d);
void saved_run_release(struct saved_run *run);
