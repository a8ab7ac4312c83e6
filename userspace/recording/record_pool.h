/* Sums the samples and waits that lie outside stalls, by what the thread was doing. */
#pragma once

#include "userspace/recording/format/schema.h"

/* All zeroes is empty. */
struct pool {
	struct pool_entry *entries;
};

void pool_add(struct pool *pool, const struct stored_event *piece);
/* Sends and forgets the sums of one thread. They belong to no turn. */
void pool_flush(struct pool *pool, pid_t tid, const struct stored_sink *sink);
