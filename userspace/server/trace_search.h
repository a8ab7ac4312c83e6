#pragma once

#include "userspace/server/selection.h"
#include "userspace/server/summary_cache.h"

/* Asks each selected recording's index for `job`'s trace id. web/served.js describes the result. */
void trace_search_write(FILE *out, const struct library_listing *listing,
			const struct selection *selection, struct summary_cache *summaries,
			struct job_runner *job_runner, struct job job);
