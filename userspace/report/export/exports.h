/*
 * Profiles for other tools, as docs/reference/exports.md describes them. Each writes a settled
 * timeline to a stream, which the caller flushes and checks.
 */
#pragma once

#include <stdio.h>

#include "userspace/analysis/timeline/timeline.h"

void folded_export(FILE *out, const struct report *report, const struct timeline *timeline);
void pprof_export(FILE *out, const struct report *report, const struct timeline *timeline);
void trace_export(FILE *out, const struct report *report, const struct timeline *timeline);
void cpuprofile_export(FILE *out, const struct report *report, const struct timeline *timeline);

/* That format holds one thread: the loop of the first finding, or else the first. May be NULL. */
const struct timeline_loop *cpuprofile_loop(const struct report *report,
					    const struct timeline *timeline);
