/* The SDK's records of one loop: holds the lease, and looks for the buffer until there is one. */
#pragma once

#include "userspace/capture/watched.h"
#include "userspace/requests/spans/ring.h"

struct span_feed;

struct span_feed *span_feed_new(const struct watched_loop *loop);
void span_feed_free(struct span_feed *feed);

/* Call a few times a second. */
void span_feed_refresh(struct span_feed *feed);
/* Takes the next record, unless it is later than `until_ns`. */
bool span_feed_take(struct span_feed *feed, uint64_t until_ns, struct ring_record *out);
