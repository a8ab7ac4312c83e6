#include "userspace/capture/ebpf/requests/feed.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/file.h"
#include "core/process/files.h"
#include "userspace/capture/ebpf/requests/ring.h"

#define TERM_NS (3 * NS_PER_S)
/* Time enough for another holder to renew the lease. */
#define NOTICE_NS (500 * NS_PER_MS)
#define RENEWAL_NS (100 * NS_PER_MS)
/* V8 reserves gigabytes of addresses around the buffer, unless it is told not to. */
#define RESERVATION_MIN_SZ (1024 * MIB)
#define FIRST_PAUSE_NS (50 * NS_PER_MS)
#define LONGEST_PAUSE_NS (10 * NS_PER_S)

struct lease {
	int fd; /* -1: none. The kernel keeps the date only while the file is open or cached */
	pid_t tid; /* as that /proc numbers the thread */
	int64_t clock_offset_ns;
};

struct span_feed {
	const struct node_process *node;
	struct lease lease;
	uint64_t renewed_ns;
	uint64_t mapped_page_cnt, next_search_ns, pause_ns;
	struct sdk_ring *ring; /* NULL until it is found */
	uint64_t copied_ns;
};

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

/* Returns 0 or -errno. */
static int lease_open(const struct node_process *node, pid_t tid, struct lease *out)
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

/* Reading the mappings of a large heap takes milliseconds, so it is done ever more rarely. */
static void search(struct span_feed *feed, bool from_now)
{
	const struct process *process = feed->node->process;
	char *statm = file_read_at(process_proc_fd(process), "statm", KIB, NULL);
	uint64_t page_cnt = statm ? strtoull(statm, NULL, 10) : 0, now_ns = clock_now_ns();
	bool has_reserved =
		page_cnt >= feed->mapped_page_cnt + RESERVATION_MIN_SZ / (uint64_t)getpagesize();

	free(statm);
	feed->mapped_page_cnt = page_cnt;
	if (!has_reserved && now_ns < feed->next_search_ns)
		return;
	feed->pause_ns = has_reserved || from_now ? FIRST_PAUSE_NS
						  : MIN(2 * feed->pause_ns, LONGEST_PAUSE_NS);
	feed->next_search_ns = now_ns + feed->pause_ns;

	uint64_t address = ring_find(process, feed->lease.tid);

	if (address)
		feed->ring = ring_new(process, address, feed->node->clock_offset_ns, from_now);
}

struct span_feed *span_feed_new(const struct watched_loop *loop)
{
	struct span_feed *feed = must_calloc(1, sizeof(*feed));

	feed->node = loop->owner->node;
	/* Where the thread has no /proc, the SDK does nothing. */
	if (lease_open(feed->node, loop->tid, &feed->lease))
		return feed;
	search(feed, true);

	int err = hold_for(&feed->lease, TERM_NS);

	if (err && loop->tid == process_pid(feed->node->process))
		warner_say(loop->owner->naming->warner, WARNING_REQUESTS,
			   "process %d: cannot ask for its spans through its /proc: %s; if it uses "
			   "the SDK, run loopscope as root or as its user",
			   loop->tid, strerror(-err));
	return feed;
}

void span_feed_free(struct span_feed *feed)
{
	ring_free(feed->ring);
	if (feed->lease.fd >= 0)
		hold_for(&feed->lease, NOTICE_NS);
	file_close(feed->lease.fd);
	free(feed);
}

static void copy(struct span_feed *feed)
{
	feed->copied_ns = clock_now_ns();
	ring_copy(feed->ring, feed->copied_ns);
}

void span_feed_refresh(struct span_feed *feed)
{
	uint64_t now_ns = clock_now_ns();

	if (feed->lease.fd < 0)
		return;
	if (now_ns >= feed->renewed_ns + RENEWAL_NS) {
		feed->renewed_ns = now_ns;
		hold_for(&feed->lease, TERM_NS);
	}
	if (!feed->ring)
		search(feed, false);
	if (feed->ring)
		copy(feed);
}

bool span_feed_take(void *context, uint64_t until_ns, struct ring_record *out)
{
	struct span_feed *feed = context;

	if (!feed->ring)
		return false;
	/* A drain goes on into records that the kernel wrote after it began. */
	if (until_ns > feed->copied_ns && ring_is_empty(feed->ring))
		copy(feed);
	return ring_take(feed->ring, until_ns, out);
}
