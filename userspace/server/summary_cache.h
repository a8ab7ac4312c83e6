/*
 * The summaries of recordings, made in the background while they are being asked for, and made
 * again when a recording changes. Thread-safe.
 */
#pragma once

#include "userspace/server/library.h"
#include "userspace/server/workshop.h"

struct summary_cache;

/* `workshop` must outlive the result. */
struct summary_cache *summary_cache_new(struct workshop *workshop);
/* Waits for the jobs that run, so close the workshop first. Accepts NULL. */
void summary_cache_free(struct summary_cache *cache);

/* The latest one, as JSON, which the caller frees; NULL if there is none yet. Never waits. */
char *summary_cache_get(struct summary_cache *cache, const struct library_entry *entry,
			struct wall_range range);
