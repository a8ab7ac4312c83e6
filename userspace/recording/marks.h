/*
 * Two marks that a recorder leaves for readers: the last shard that its budget dropped, and that it
 * is still running. Both stay true if it is killed, and neither takes room on the disk.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The number of the last shard that the budget dropped from this folder; 0 if it dropped none. */
uint64_t mark_dropped_through(int dir_fd, uint64_t recording_id);
/* Changes that number from `old` to `new`. With 0, the mark is removed. Returns 0 or -errno. */
int mark_move_dropped(int dir_fd, uint64_t recording_id, uint64_t old, uint64_t new);

/*
 * Tells, until `holder_fd` is closed, that the folder with this inode is being written to.
 * `holder_fd` is that folder or the one above, so one descriptor serves all of an agent's.
 */
void mark_set_writing(int holder_fd, uint64_t inode, bool is_writing);

enum recorder_kind {
	RECORDER_NONE, /* or it cannot be known, as from another machine */
	RECORDER_OWN,
	RECORDER_AGENT,
};

/* Who has told that it is writing to this folder. */
enum recorder_kind mark_recorder(int dir_fd);
