/*
 * Writes a recording's files on a thread of its own, so that no caller waits for the disk. It
 * creates every file that it writes to, and removes none but those.
 */
#pragma once

#include "core/diag.h"
#include "userspace/store/bytes.h"

struct spool;

/* Creates the folder if need be. Fails if it holds a recording, or another spool has it. */
int spool_open(const char *path, struct spool **out, struct diag *d);
/* Waits until all is on disk, and frees the spool. Returns the first error of any write. */
int spool_close(struct spool *spool, struct diag *d);

/* Takes the bytes. The first bytes of a shard end the one before. */
void spool_append(struct spool *spool, uint64_t sequence, struct bytes bytes);
void spool_remove_oldest(struct spool *spool);

/* What has been handed over, but not yet written. */
size_t spool_backlog_sz(struct spool *spool);
/* After a failure, nothing more is written. */
bool spool_has_failed(struct spool *spool);
