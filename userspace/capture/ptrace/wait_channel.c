#include "userspace/capture/ptrace/wait_channel.h"

#include <asm/unistd.h>

#include "core/text.h"

/* The first whose text is a part of the name applies. */
static const struct {
	const char *text;
	struct wait_channel channel;
} channels[] = {
	{ "refrigerator", { true, -1 } },
	{ "do_freezer_trap", { true, -1 } },
	{ "get_signal", { true, -1 } }, /* where that is inlined */
	{ "futex", { false, __NR_futex } },
	{ "nanosleep", { false, __NR_clock_nanosleep } },
	{ "ep_poll", { false, __NR_epoll_pwait } },
	{ "epoll_wait", { false, __NR_epoll_pwait } },
	{ "locks_lock_inode_wait", { false, __NR_flock } },
	{ "pipe_read", { false, __NR_read } },
	{ "pipe_write", { false, __NR_write } },
	{ "do_wait", { false, __NR_wait4 } },
};

struct wait_channel wait_channel_read(const struct process *process, pid_t tid)
{
	struct wait_channel found = { false, -1 };
	char *name = process_thread_file(process, tid, "wchan");

	for (size_t i = 0; name && i < ARRAY_SIZE(channels); i++)
		if (strstr(name, channels[i].text)) {
			found = channels[i].channel;
			break;
		}
	free(name);
	return found;
}
