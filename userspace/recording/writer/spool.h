/*
 * Writes the files of recordings on a thread of its own, so that no caller waits for the disk. It
 * creates every file that it writes to, and removes none but those and the ones it was handed.
 */
#pragma once

#include <sys/stat.h>

#include "core/diag.h"
#include "userspace/recording/format/bytes.h"

struct spool;
/* The folder of one recording. */
struct spool_folder;

/* Creates the folder if need be. Fails if it holds a recording, or another spool has it. */
int spool_open(const char *path, struct spool **out, struct diag *d);
/* From now on a full disk is no failure: what has been handed over waits for room. */
void spool_outlast_full_disk(struct spool *spool);
/* Waits until all is on disk, but not for room. Frees the spool, and returns the first error. */
int spool_close(struct spool *spool, struct diag *d);
/* Borrowed. */
int spool_dir_fd(const struct spool *spool);

/* One within the spool's, made when it is first written to; with "." the spool's own. */
struct spool_folder *spool_add_folder(struct spool *spool, const char *name, uint64_t recording_id);
/* A shard of an earlier run. They must come oldest first, before any other use of the folder. */
void spool_inherit(struct spool_folder *folder, uint64_t sequence, const struct stat *status);
/* Takes the bytes. The first bytes of a shard end the one before. */
void spool_append(struct spool_folder *folder, uint64_t sequence, struct bytes bytes);
/* Nothing more is appended. The folder goes, and is freed, with its last shard. */
void spool_end_folder(struct spool_folder *folder);
/* What the user's budget drops is marked, so that readers do not take it for lost. */
void spool_remove_oldest(struct spool_folder *folder, bool is_for_budget);

const char *spool_folder_name(const struct spool_folder *folder);
/* The latest shard that an append found to be no longer in its place; 0 if there was none. */
uint64_t spool_taken_sequence(const struct spool_folder *folder);

struct shard_path {
	char text[400];
};

/* For messages. With a `sequence` of 0, the folder's. */
struct shard_path spool_shard_path(const struct spool_folder *folder, uint64_t sequence);

struct spool_status {
	size_t backlog_sz; /* handed over, but not yet written */
	uint64_t stored_sz; /* of the shards on disk */
	size_t removal_cnt; /* asked for, but not yet done */
	bool is_stuck; /* the disk is full, and it has nothing that it could remove */
	bool has_failed; /* nothing more is written */
};

struct spool_status spool_status(struct spool *spool);
