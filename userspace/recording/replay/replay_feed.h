/* Gives an analysis the events of a window, as if a live run had watched just that. */
#pragma once

#include "userspace/recording/replay/replay_window.h"

struct feed;

/* All three must outlive the feed. */
struct feed *feed_new(const struct recording *recording, const struct window *window,
		      const struct replay_options *options, bool by_summaries);
/* Before the events of each shard, which may follow a gap. */
void feed_begin_shard(struct feed *feed, const struct shard *shard);
/* A shard_visit's `accept`, with the feed as its context. */
bool feed_accept(void *context, const struct stored_event *stored);
/* Adds a warning to the report. */
void feed_warn(void *context, struct warning warning);
/* Tells of a stretch that is not known. One that ends where it starts is of unknown length. */
void feed_blind(struct feed *feed, enum blind_reason reason, struct hole stretch);
/* Whether this shard, though it lies after the window, may tell of blind time within it. */
bool feed_awaits(const struct feed *feed, const struct shard *shard);
/* Frees the feed. The caller frees the report, which has no loop if the window had none. */
struct report *feed_finish(struct feed *feed);
/* How far the reading has come. */
uint64_t feed_latest_ns(const struct feed *feed);
