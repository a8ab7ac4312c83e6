/* Gives an analysis the events of a window, as if a live run had watched just that. */
#pragma once

#include "userspace/run/replay/window.h"

struct feed;

/* All three must outlive the feed. */
struct feed *feed_new(const struct recording *recording, const struct replay_window *window,
		      const struct replay_options *options, bool by_summaries);
/* Before the events of each shard, which may follow a gap. */
void feed_begin_shard(struct feed *feed, const struct shard *shard);
/* A shard_visit's `accept`, with the feed as its context. */
bool feed_accept(void *context, const struct stored_event *stored);
/* Adds a warning to the report. */
void feed_warn(void *context, struct warning warning);
/* Reports blind time. A stretch that ends where it starts is of unknown length. */
void feed_blind(struct feed *feed, enum blind_reason reason, struct hole stretch);
/* Whether this shard, which lies after the window, may report blind time within the window. */
bool feed_awaits(const struct feed *feed, const struct shard *shard);
/* Frees the feed. The caller frees the report, which has no loop if the window had none. */
struct report *feed_finish(struct feed *feed);
/* The time up to which events have been read. */
uint64_t feed_latest_ns(const struct feed *feed);
