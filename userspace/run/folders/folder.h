/* A folder of recordings. Nothing here follows a symlink or "..", so nothing leads out of it. */
#pragma once

#include "userspace/recording/recording.h"

#define FOLDER_PATH_SZ 512

/* `path` is below `root_fd`, or "." for itself. Returns the folder's descriptor or -errno. */
int folder_open(int root_fd, const char *path);

struct shard_facts {
	uint64_t sequence, sz, changed_ns;
};

/* What is enough to tell later whether the shards have changed, and whether they only grew. */
struct folder_signature {
	uint64_t all, all_but_last; /* fingerprints of the shards' facts */
	struct shard_facts last;
};

/* A folder that holds files named like shards, or that may not be read. */
struct found_folder {
	const char *path;
	int fd; /* -1 if it may not be read */
	sequence_list sequences; /* in order */
	ARRAY_OF(struct shard_facts) shards; /* likewise */
	uint64_t sz; /* of its shards */
	struct folder_signature signature;
};

/* Whether its shards are those of then, but for later ones and for more bytes in the last. */
bool folder_only_grew(const struct found_folder *found, const struct folder_signature *earlier);

struct folder_visitor {
	bool (*visit)(void *context, const struct found_folder *found); /* false: enough */
	void *context;
};

/* Passes over hidden folders. Returns false if others were too many or too deep to look into. */
bool folder_walk(int root_fd, const struct folder_visitor *visitor);

/* Whose a recording is and when it was made, from a few small reads, however long it is. */
#define LABEL_TEXT_SZ 128
#define LABEL_SERVICES_MAX 4

/* What cannot be read stays zero. */
struct recording_label {
	char host[LABEL_TEXT_SZ];
	char services[LABEL_SERVICES_MAX][LABEL_TEXT_SZ]; /* of the processes at its start */
	size_t service_cnt;
	pid_t pid; /* of the first of them */
	uint64_t start_ticks; /* of that process */
	char title[LABEL_TEXT_SZ];
	uint64_t id, first_sequence, last_sequence; /* which tell a copy */
	uint64_t start_wall_ns, end_wall_ns;
	bool ended; /* else it goes on or was cut short, and may reach beyond that end */
};

/* `sequences` are the numbers of the folder's shards, in order. */
void recording_label_read(int dir_fd, const sequence_list *sequences, struct recording_label *out);
