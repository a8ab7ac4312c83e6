/* What the name of the kernel function in which a thread sleeps gives away. */
#pragma once

#include "core/process/process.h"

struct wait_channel {
	bool frozen; /* by a cgroup's freezer */
	int64_t syscall_number; /* a call that sleeps there; negative if none is known */
};

struct wait_channel wait_channel_read(const struct process *process, pid_t tid);
