/* The answers that span all recordings: their list, and a trace search. See web/served.js. */
#pragma once

#include "userspace/report/json/writer.h"
#include "userspace/server/jobs/summary_cache.h"
#include "userspace/server/site/selection.h"

/* The selected recordings, with the summaries that are ready. */
void listing_write(FILE *out, const struct library_listing *listing,
		   const struct selection *selection, struct summary_cache *summaries);

/* Asks each selected recording's index for `job`'s trace id. */
void trace_search_write(FILE *out, const struct library_listing *listing,
			const struct selection *selection, struct summary_cache *summaries,
			struct job_runner *job_runner, struct site_job job);

typedef ARRAY_OF(const char *) name_list;

/* Writes the names sorted, each once. Frees the list. */
void listing_put_names(struct json_writer *writer, const char *key, name_list *names);
