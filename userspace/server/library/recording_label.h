/* Whose a recording is and when it was made, from a few small reads, however long it is. */
#pragma once

#include "core/memory.h"
#include "userspace/recording/recording.h"

#define LABEL_TEXT_SZ 128
#define LABEL_SERVICES_MAX 4

/* What cannot be read stays zero. */
struct recording_label {
	char host[LABEL_TEXT_SZ];
	char services[LABEL_SERVICES_MAX][LABEL_TEXT_SZ]; /* of the processes at its start */
	size_t service_cnt;
	pid_t pid; /* of the first of them */
	char title[LABEL_TEXT_SZ];
	uint64_t id, first_sequence, last_sequence; /* which tell a copy */
	uint64_t start_wall_ns, end_wall_ns;
	bool ended; /* else it goes on or was cut short, and may reach beyond that end */
};

/* `sequences` are the numbers of the folder's shards, in order. */
void recording_label_read(int dir_fd, const sequence_list *sequences, struct recording_label *out);
