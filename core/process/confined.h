/* Opens a path that the target controls, without being led elsewhere. */
#pragma once

#include <linux/openat2.h>
#include <stdint.h>

/*
 * openat2(2) of an existing file, with close-on-exec, also where the kernel lacks that call.
 * `resolve` holds RESOLVE_ flags. -1 with errno set on failure.
 */
int open_confined(int dir_fd, const char *path, int flags, uint64_t resolve);
/* The same without that call. It never leaves `dir_fd`, even if no flag asks for that. */
int open_by_steps(int dir_fd, const char *path, int flags, uint64_t resolve);
