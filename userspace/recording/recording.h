/* The folder of a recording, and the index that the ends of its shards make. */
#pragma once

#include "core/diag.h"
#include "userspace/recording/format/shard_reader.h"

struct indexed_shard {
	struct shard shard;
	uint64_t end_ns; /* of its latest event; if it is unfinished, at least that */
};

struct recording {
	int dir_fd;
	ARRAY_OF(struct indexed_shard) shards; /* in order, and at least one */
	ARRAY_OF(uint64_t)
	unreadable; /* the numbers of files that are none of its shards, in order */
	bool is_growing; /* its recorder is at work, and the last shard is up to date */
	bool is_mixed; /* no more shards are its own than are strays, so it may be the wrong one */
};

/* Fails unless some shard's header can be read, and for a newer format. */
int recording_open(const char *path, struct recording *out, struct diag *d);
/* The same for a folder's descriptor, which it takes, or the -errno of opening that. */
int recording_adopt(int dir_fd, const char *name, struct recording *out, struct diag *d);
void recording_release(struct recording *recording);

typedef ARRAY_OF(uint64_t) sequence_list;

/* Adds the numbers of the files that are named like shards, in order. Returns 0 or -errno. */
int recording_list(int dir_fd, sequence_list *out);
