/* The served folder. Nothing here follows a symlink or "..", so nothing leads out of it. */
#pragma once

#include "userspace/store/recording.h"

#define FOLDER_PATH_SZ 512

/* `path` is below `root_fd`, or "." for itself. Returns the folder's descriptor or -errno. */
int folder_open(int root_fd, const char *path);

/* A folder that holds files named like shards, or that may not be read. */
struct found_folder {
	const char *path;
	int fd; /* -1 if it may not be read */
	sequence_list sequences; /* in order */
	uint64_t sz; /* of its shards */
	uint64_t signature; /* changes when any of them does */
};

struct folder_visitor {
	bool (*visit)(void *context, const struct found_folder *found); /* false: enough */
	void *context;
};

/* Passes over hidden folders. Returns false if others were too many or too deep to look into. */
bool folder_walk(int root_fd, const struct folder_visitor *visitor);
