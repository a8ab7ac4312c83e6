/*
 * Fetches the SDK's records of one loop. The SDK records while there is a lease: the timestamp of
 * that thread's `statm` in the target's /proc, set a little ahead of its monotonic clock. So
 * nothing is written to its memory or its files, only its own user and root can take a lease,
 * several may hold it at once, and it expires if we are killed.
 */
#pragma once

#include "userspace/capture/watched.h"
#include "userspace/requests/spans/spans.h"

struct span_feed;

struct span_feed *span_feed_new(const struct watched_loop *loop);
void span_feed_free(struct span_feed *feed);

/* Call a few times a second. */
void span_feed_refresh(struct span_feed *feed);
/* For struct span_source. */
bool span_feed_take(void *context, uint64_t until_ns, struct ring_record *out);
