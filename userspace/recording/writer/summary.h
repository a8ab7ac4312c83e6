/*
 * Reduces the events of a shard to a few, from which analysis still gets the same stalls and
 * totals. It holds events rather than verdicts, so a later version judges old recordings anew.
 */
#pragma once

#include "userspace/recording/format/schema.h"

struct shard_summary;

struct shard_summary *summary_new(struct stored_sink sink);
void summary_accept(struct shard_summary *summary, const struct stored_event *stored);
/* Sends what it still holds, and frees it. */
void summary_finish(struct shard_summary *summary);

/* A part of it: sums the samples and waits outside stalls, by stack. All zeroes is empty. */
struct sample_pool {
	struct pool_entry *entries;
};

void sample_pool_add(struct sample_pool *pool, const struct stored_event *piece);
/* Sends and forgets the sums of one thread. They belong to no turn. */
void sample_pool_flush(struct sample_pool *pool, pid_t tid, const struct stored_sink *sink);
