/*
 * Profiles for other tools, as docs/reference/exports.md describes them. Each writes a settled
 * timeline to a stream, which the caller flushes and checks.
 */
#pragma once

#include <stdio.h>

#include "userspace/analysis/timeline/timeline.h"

/* A trace spells out every call, so it takes far more room for each slice. */
#define TRACE_SLICES_MAX 32768

/*
 * Each row has: the name, for NAME_export(); the option; the most slices that its timeline may
 * have; and its line of --help. See docs/internals/adding-an-export.md.
 */
#define EXPORTS(X)                                                                            \
	X(cpuprofile, "save-profile", TIMELINE_SLICES_MAX,                                    \
	  "--save-profile FILE ... a .cpuprofile, for Chrome DevTools or speedscope")         \
	X(folded, "folded", TIMELINE_SLICES_MAX,                                              \
	  "--folded FILE       ... folded stacks, for flamegraph.pl")                         \
	X(pprof, "pprof", TIMELINE_SLICES_MAX, "--pprof FILE        ... a profile for pprof") \
	X(trace, "trace", TRACE_SLICES_MAX, "--trace FILE        ... a Chrome trace, for Perfetto")

typedef void export_fn(FILE *out, const struct report *report, const struct timeline *timeline);

#define AS_EXPORT_PROTOTYPE(name, option, slices_max, help) export_fn name##_export;
EXPORTS(AS_EXPORT_PROTOTYPE)

/* That format holds one thread: the loop of the first finding, or else the first. May be NULL. */
const struct timeline_loop *cpuprofile_loop(const struct report *report,
					    const struct timeline *timeline);
