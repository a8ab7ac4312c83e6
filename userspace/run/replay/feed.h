/* Sends on the events of a window, as if a live run had watched just that. */
#pragma once

#include "userspace/run/replay/filters.h"
#include "userspace/run/replay/window.h"

struct feed;

/* All that is pointed to must outlive the feed. With a `service`, only its processes pass. */
struct feed *feed_new(const struct recording *recording, const struct replay_window *window,
		      struct request_filter *filter, const char *service, struct stored_sink sink);
/* Before the events of each shard, which may follow a gap. */
void feed_begin_shard(struct feed *feed, const struct shard *shard);
/* A shard_visit's `accept`, with the feed as its context. */
bool feed_accept(void *context, const struct stored_event *stored);
/* Adds a warning to the report. */
void feed_warn(void *context, struct warning warning);
/* Reports blind time. A stretch that ends where it starts is of unknown length. */
void feed_blind(struct feed *feed, enum blind_reason reason, struct time_range stretch);
/* Whether this shard, which lies after the window, may report blind time within the window. */
bool feed_awaits(const struct feed *feed, const struct shard *shard);
/* Sends what it has held back, and frees the feed. */
void feed_finish(struct feed *feed);
/* The time up to which events have been read. */
uint64_t feed_latest_ns(const struct feed *feed);

/* The number of the turn that an event belongs to; NULL for a kind that belongs to none. */
static inline const uint64_t *turn_of(const struct event *event)
{
	switch (event->kind) {
	case EVENT_SAMPLE:
		return &event->sample.turn;
	case EVENT_WAIT:
		return &event->wait.turn;
	case EVENT_STALL:
		return &event->stall.turn;
	case EVENT_CHILD:
		return &event->child.turn;
	case EVENT_GC:
		return &event->gc.turn;
	default:
		return NULL;
	}
}
