/*
 * The summaries of recordings, made in the background while they are being asked for, and made
 * again when a recording changes. Thread-safe.
 */
#pragma once

#include "userspace/server/jobs/job.h"
#include "userspace/server/site/selection.h"

struct summary_cache;

/* `job_runner` must outlive the result. */
struct summary_cache *summary_cache_new(struct job_runner *job_runner);
/* Waits for the jobs that run, so close the job runner first. Accepts NULL. */
void summary_cache_free(struct summary_cache *cache);

/*
 * Of the selection's range and service, as JSON, which the caller frees; NULL if there is none yet.
 * It may be behind a recording that goes on, but is never of shards that have changed. Never waits.
 */
char *summary_cache_get(struct summary_cache *cache, const struct library_entry *entry,
			const struct selection *selection);

/* Whether a recording holds a service. Its label names only the first few. */
enum presence {
	PRESENCE_NONE,
	PRESENCE_UNREADABLE, /* no service's name can be read */
	PRESENCE_UNREAD, /* the label does not name it, and the reading has not ended */
	PRESENCE_FOUND,
};

/* Of the selection's service, in its range. Never waits. */
enum presence summary_cache_presence(struct summary_cache *cache, const struct library_entry *entry,
				     const struct selection *selection);
