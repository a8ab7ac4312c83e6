#include "userspace/requests/spans/lease.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/file.h"
#include "core/process/files.h"

#define TERM_NS (3 * NS_PER_S)
/* Time enough for another holder to renew it. */
#define NOTICE_NS (500 * NS_PER_MS)

/* That /proc may belong to another pid namespace, where the number is someone else's. */
static bool is_same_process(int folder_fd, const struct process *process)
{
	struct stat found, expected;
	struct statfs filesystem;
	struct task_stat stat;

	return !fstatfs(folder_fd, &filesystem) && filesystem.f_type == PROC_SUPER_MAGIC &&
	       !fstatat(folder_fd, "ns/pid", &found, 0) &&
	       !fstatat(process_proc_fd(process), "ns/pid", &expected, 0) &&
	       found.st_ino == expected.st_ino && task_stat_read(folder_fd, "stat", &stat) &&
	       stat.start_ticks == process_start_ticks(process);
}

static int open_thread(int root_fd, const struct process *process, pid_t pid, pid_t tid)
{
	char path[32];
	int fd = -1;

	snprintf(path, sizeof(path), "proc/%d", pid);

	int folder_fd = open_confined(root_fd, path, O_PATH | O_DIRECTORY,
				      RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS);

	snprintf(path, sizeof(path), "task/%d/statm", tid);
	if (folder_fd >= 0 && is_same_process(folder_fd, process))
		fd = open_confined(folder_fd, path, O_RDONLY, RESOLVE_NO_XDEV);
	file_close(folder_fd);
	return fd;
}

int lease_open(const struct node_process *node, pid_t tid, struct lease *out)
{
	const struct process *process = node->process;
	int root_fd = openat(process_proc_fd(process), "root", O_PATH | O_CLOEXEC);

	*out = (struct lease){ -1, process_own_tid(process, tid), node->clock_offset_ns };
	if (root_fd < 0)
		return -errno;
	out->fd = open_thread(root_fd, process, process_own_pid(process), out->tid);
	if (out->fd < 0) {
		out->tid = tid;
		out->fd = open_thread(root_fd, process, process_pid(process), tid);
	}
	close(root_fd);
	return out->fd < 0 ? -ENOENT : 0;
}

static int hold_for(const struct lease *lease, uint64_t term_ns)
{
	uint64_t until_ns = clock_now_ns() + (uint64_t)lease->clock_offset_ns + term_ns;
	const struct timespec times[2] = {
		{ .tv_nsec = UTIME_OMIT },
		{ (time_t)(until_ns / NS_PER_S), (long)(until_ns % NS_PER_S) },
	};
	struct stat status;

	if (!futimens(lease->fd, times))
		return 0;
	if (errno != EPERM || fstat(lease->fd, &status))
		return -errno;

	/* We have given up CAP_FOWNER. This changes only the calling thread. */
	uid_t own = (uid_t)setfsuid(status.st_uid);
	int err = futimens(lease->fd, times) ? -errno : 0;

	setfsuid(own);
	return err;
}

int lease_renew(const struct lease *lease)
{
	return hold_for(lease, TERM_NS);
}

void lease_close(struct lease *lease)
{
	if (lease->fd >= 0)
		hold_for(lease, NOTICE_NS);
	file_close(lease->fd);
	lease->fd = -1;
}
