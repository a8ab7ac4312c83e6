/*
 * The recordings under a folder, with their labels. It looks for changes only when it is asked, on
 * a thread of its own, so that a slow disk delays no answer for long. Thread-safe.
 */
#pragma once

#include "userspace/run/folders/folder.h"

struct library_entry {
	char path[FOLDER_PATH_SZ];
	char name[FOLDER_PATH_SZ]; /* the path as valid UTF-8, by which requests choose it */
	uint64_t sz;
	struct folder_signature signature;
	uint64_t revision; /* changes with its shards, unless the recording merely goes on */
	struct recording_label label;
};

struct library_listing {
	ARRAY_OF(struct library_entry) entries; /* the latest to start comes first */
	bool partial; /* the first scan of the folder has not ended */
	bool cut; /* the folder has more recordings, or deeper ones, than are scanned */
};

struct library;

/* `root_fd` must outlive the result. */
struct library *library_new(int root_fd);
void library_free(struct library *library); /* accepts NULL */

/* The caller frees the entries. */
struct library_listing library_list(struct library *library);
bool library_find(struct library *library, const char *name, struct library_entry *out);
