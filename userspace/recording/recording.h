/* Opens the folder of a recording, and indexes its shards by their headers and trailers. */
#pragma once

#include "core/diag.h"
#include "userspace/recording/format/shard_reader.h"

typedef ARRAY_OF(uint64_t) sequence_list;

struct indexed_shard {
	struct shard shard;
	uint64_t end_ns; /* of its latest event; if it is unfinished, at least that */
};

struct recording {
	int dir_fd;
	ARRAY_OF(struct indexed_shard) shards; /* in order, and at least one */
	sequence_list
		unreadable; /* shard files that are damaged or of another recording, in order */
	bool is_growing; /* its recorder is at work, and the last shard is up to date */
	bool is_mixed; /* half of the shards or more are of other recordings */
};

/* Fails unless some shard's header can be read, and for a newer format. */
int recording_open(const char *path, struct recording *out, struct diag *d);
/* The same, and it takes `dir_fd`, which may instead be the -errno of opening the folder. */
int recording_adopt(int dir_fd, const char *name, struct recording *out, struct diag *d);
void recording_release(struct recording *recording);

static inline const struct indexed_shard *last_shard(const struct recording *recording)
{
	return &recording->shards.items[recording->shards.cnt - 1];
}

/* Common clock to wall time, and back. Each shard has its own offset: the clock may have been set.
 */
uint64_t recording_wall_ns(const struct recording *recording, uint64_t time_ns);
uint64_t recording_time_ns(const struct recording *recording, uint64_t wall_ns);

/* Adds the numbers of the files that are named like shards, in order. Returns 0 or -errno. */
int recording_list(int dir_fd, sequence_list *out);
