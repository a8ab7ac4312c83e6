/* Keeps a recording within its size and age: when shards end, are thinned, and are dropped. */
#pragma once

#include "core/memory.h"
#include "userspace/store/spool.h"

#define RETENTION_SIZE_MIN (64 * KIB)

struct kept_shard {
	uint64_t sz, end_ns;
};

/* Set the limits, and leave the rest zero. */
struct retention {
	uint64_t max_sz, retain_ns; /* 0: no limit */
	ARRAY_OF(struct kept_shard) finished; /* oldest first */
	uint64_t used_sz, open_sz; /* by all shards, and by the open one */
	uint64_t thinned_to_ns; /* for the next shard's header */
};

void retention_release(struct retention *retention);

/* Where a shard ends, by size and by time, if it begins when the recording has this age. */
size_t retention_shard_sz(const struct retention *retention);
uint64_t retention_shard_ns(const struct retention *retention, uint64_t age_ns);

/* Drops what is too old, or stands in the way of `sz` more bytes in the open shard. */
void retention_make_room(struct retention *retention, struct spool *spool, size_t sz,
			 uint64_t now_ns);
void retention_end_shard(struct retention *retention, uint64_t end_ns);
