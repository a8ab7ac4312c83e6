/*
 * Keeps the recordings of one spool within a size and an age: when shards end, are thinned, and are
 * dropped. The oldest shard goes first, whichever recording it is of.
 */
#pragma once

#include "core/memory.h"
#include "userspace/recording/writer/spool.h"

/* For each recording that is being written. */
#define RETENTION_SIZE_MIN (64 * KIB)

struct kept_shard {
	struct spool_folder *folder;
	uint64_t sz;
	int64_t end_ns; /* below 0 if it is from before the boot */
	bool is_last; /* of a recording that has ended */
};

/* Set the first group, and leave the rest zero. */
struct retention {
	struct spool *spool;
	uint64_t max_sz, retain_ns; /* 0: no limit */
	uint64_t shard_overhead_sz; /* what a shard is taken to need beyond its bytes */
	struct warner warner; /* is told of a full disk, and of a shard that was moved away */
	struct warner log; /* is told of each recording that is dropped whole */

	size_t writer_cnt; /* of recordings that are being written */
	ARRAY_OF(struct kept_shard) finished; /* oldest first; the owner frees the list */
	uint64_t used_sz; /* by all shards, finished or not */
	uint64_t unrecorded_cnt; /* events that came while the disk was behind */
	uint64_t most_stored_sz; /* on disk at any one time */
	bool has_filled_disk, warned_of_dropping;
	uint64_t warned_of_wait_ns; /* 0: never */
};

/* Where a shard ends, by size and by time, if it begins when the recording has this age. */
size_t retention_shard_sz(const struct retention *retention);
uint64_t retention_shard_ns(const struct retention *retention, uint64_t age_ns);
/* For the header of a shard that begins now. */
uint64_t retention_thinned_to_ns(const struct retention *retention);
bool retention_fits_another_writer(const struct retention *retention);

/* Drops what is too old, or stands in the way of `sz` more bytes in an open shard. */
void retention_make_room(struct retention *retention, size_t sz, uint64_t now_ns);
/*
 * If the disk is full, drops the oldest shard, but keeps half of the most that was ever stored:
 * what else fills the disk would take all the room that is made. Returns false if the spool must
 * wait.
 */
bool retention_relieve_disk(struct retention *retention, uint64_t now_ns);
/* Room has been made for all of it. From now on it may be dropped. */
void retention_end_shard(struct retention *retention, struct kept_shard shard);
