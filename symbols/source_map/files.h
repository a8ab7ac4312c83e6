/* The target's files, with what tells whether they have changed. */
#pragma once

#include "core/process/process.h"
#include "symbols/source_map/listing.h"

/* All zeroes for a file that could not be opened. Times are nanoseconds since 1970. */
struct file_stamp {
	uint64_t inode;
	size_t sz;
	int64_t changed_ns; /* ctime: set by the kernel, also on a chmod or a new link */
	int64_t modified_ns; /* mtime: whatever a copy or an image made it */
};

/* Returns the descriptor or -errno. */
int stamped_open(const struct process *process, const char *path, struct file_stamp *stamp);
/* Returns the descriptor, or -ESTALE if the contents may differ from those that were stamped. */
int stamped_reopen(const struct process *process, const char *path, const struct file_stamp *stamp);
/* Takes `fd`, which may be negative. NULL if it is, or if the file is too large. */
struct listing *stamped_read(int fd, const struct file_stamp *stamp);
/* The first few megabytes of a script that is too large to be read whole; or NULL. */
struct listing *stamped_read_start(int fd, const struct file_stamp *stamp);
/* Is `text` in the last few kilobytes? */
bool stamped_ends_with(int fd, const struct file_stamp *stamp, const char *text);
/* Whether an open file has been written to since. Its being renamed or removed does not count. */
bool stamped_was_rewritten(int fd, const struct file_stamp *stamp);
/* The sourceMappingURL comment that ends a script on disk. Its text is NULL if there is none. */
struct map_url script_file_map_url(const struct process *process, const char *path);
