#include "core/process/process.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/uio.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/file.h"
#include "core/shortage.h"

struct process {
	pid_t pid, own_pid;
	uint64_t start_ticks;
	int proc_fd, pid_fd;
	int pagemap_fd; /* -1 unless reads must avoid swapped pages */
};

#define PF_EXITING 0x4
#define PF_SIGNALED 0x400
#define PAGEMAP_SWAPPED (UINT64_C(1) << 62)
#define PAGEMAP_STEP_CNT ((size_t)64)

/* Field numbers of proc(5). */
enum stat_field {
	STAT_PARENT = 4,
	STAT_FLAGS = 9,
	STAT_MINOR_FAULTS = 10,
	STAT_MAJOR_FAULTS = 12,
	STAT_USER_TIME = 14,
	STAT_SYSTEM_TIME = 15,
	STAT_THREADS = 20,
	STAT_START_TIME = 22,
	STAT_VIRTUAL_SIZE = 23,
	STAT_RSS = 24,
	STAT_STACK_START = 28,
	STAT_WAITS = 35,
	STAT_IO_DELAY = 42,
	STAT_EXIT_CODE = 52,
};

bool task_stat_parse(const char *text, struct task_stat *out)
{
	/* The name may hold anything, parentheses too. */
	char *open = strchr(text, '('), *close = strrchr(text, ')');
	uint64_t fields[STAT_EXIT_CODE + 1];

	if (!open || !close || close < open || strlen(close) < 4)
		return false;

	char *cursor = close + 3;

	for (size_t i = STAT_PARENT; i < ARRAY_SIZE(fields); i++)
		fields[i] = strtoull(cursor, &cursor, 10);
	*out = (struct task_stat){
		.state = close[2],
		.exiting = fields[STAT_FLAGS] & PF_EXITING,
		.signalled = fields[STAT_FLAGS] & PF_SIGNALED,
		.has_memory = fields[STAT_VIRTUAL_SIZE] != 0,
		.shows_wait = fields[STAT_WAITS] != 0,
		.wait_status = (int)fields[STAT_EXIT_CODE],
		.parent = (pid_t)fields[STAT_PARENT],
		.minor_faults = fields[STAT_MINOR_FAULTS],
		.major_faults = fields[STAT_MAJOR_FAULTS],
		.user_ns = clock_ticks_to_ns(fields[STAT_USER_TIME]),
		.system_ns = clock_ticks_to_ns(fields[STAT_SYSTEM_TIME]),
		.thread_cnt = fields[STAT_THREADS],
		.start_ticks = fields[STAT_START_TIME],
		.rss_bytes = fields[STAT_RSS] * (uint64_t)getpagesize(),
		.stack_start = fields[STAT_STACK_START],
		.io_wait_ns = clock_ticks_to_ns(fields[STAT_IO_DELAY]),
	};
	snprintf(out->name, sizeof(out->name), "%.*s", (int)(close - open - 1), open + 1);
	return true;
}

/* Takes `text`, which may be NULL. */
static bool take_stat(char *text, struct task_stat *out)
{
	bool found = text && task_stat_parse(text, out);

	free(text);
	return found;
}

bool task_stat_read(int dir_fd, const char *path, struct task_stat *out)
{
	return take_stat(file_read_at(dir_fd, path, 4 * KIB, NULL), out);
}

char *process_thread_file(const struct process *process, pid_t tid, const char *name)
{
	char path[48];

	snprintf(path, sizeof(path), "task/%d/%s", tid, name);
	return file_read_at(process->proc_fd, path, MIB, NULL);
}

bool process_thread_stat(const struct process *process, pid_t tid, struct task_stat *out)
{
	return take_stat(process_thread_file(process, tid, "stat"), out);
}

uint64_t process_thread_io_bytes(const struct process *process, pid_t tid)
{
	char path[32], text[128] = "";

	snprintf(path, sizeof(path), "task/%d/io", tid);

	int fd = openat(process->proc_fd, path, O_RDONLY | O_CLOEXEC);
	bool is_read = fd >= 0 && read(fd, text, sizeof(text) - 1) > 0;

	file_close(fd);
	return is_read ? file_number(text, "rchar:") + file_number(text, "wchar:") : 0;
}

/* NSpid lists the pid in each namespace, the innermost last. */
static pid_t innermost_pid(const char *status, pid_t pid)
{
	const char *field = file_field(status, "NSpid:");
	char *rest;

	while (field && *field != '\n' && *field) {
		pid = (pid_t)strtol(field, &rest, 10);
		field = rest == field ? NULL : rest;
	}
	return pid;
}

int process_check_proc(struct diag *d)
{
	struct statfs fs;

	if (!statfs("/proc", &fs) && fs.f_type == PROC_SUPER_MAGIC)
		return 0;
	return diag_fail(d, -ENOENT,
			 "/proc is not mounted, so no process can be seen; mount it with `mount -t "
			 "proc proc /proc`");
}

static int no_such_process(pid_t pid, struct diag *d)
{
	return process_check_proc(d)
		       ?: diag_fail(d, -ESRCH,
				    "no process has pid %d; `loopscope ps` lists the Node.js "
				    "processes",
				    pid);
}

static int identify(struct process *process, struct diag *d)
{
	pid_t pid = process->pid;
	char *status = file_read_at(process->proc_fd, "status", MIB, NULL);
	pid_t leader = (pid_t)file_number(status, "Tgid:");
	struct task_stat stat;

	process->own_pid = innermost_pid(status, pid);
	free(status);
	if (!leader || !task_stat_read(process->proc_fd, "stat", &stat))
		return no_such_process(pid, d);
	if (leader != pid)
		return diag_fail(d, -EINVAL, "%d is a thread of process %d; give %d instead", pid,
				 leader, leader);
	if (stat.state == 'Z')
		return diag_fail(d, -ESRCH,
				 "process %d has already exited (it is a zombie); "
				 "`loopscope ps` lists the running Node.js processes",
				 pid);
	process->start_ticks = stat.start_ticks;
	process->pid_fd = pidfd_open(pid, 0);
	if (process->pid_fd >= 0)
		return 0;
	if (errno == ESRCH)
		return no_such_process(pid, d);
	if (is_shortage(errno))
		return shortage_fail(d, errno, "look into process %d", pid);
	return diag_fail(d, -errno,
			 "cannot get a handle on process %d: pidfd_open: %s; "
			 "it is missing in gVisor and before Linux 5.3, and seccomp may forbid it; "
			 "`loopscope doctor` tells what works",
			 pid, strerror(errno));
}

int process_open(pid_t pid, struct process **out, struct diag *d)
{
	if (!descriptors_available(2))
		return shortage_fail(d, errno, "look into process %d", pid);

	struct process *process = must_calloc(1, sizeof(*process));
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d", pid);
	process->pid = pid;
	process->pid_fd = process->pagemap_fd = -1;
	process->proc_fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	int err = process->proc_fd < 0 ? no_such_process(pid, d) : identify(process, d);

	if (err)
		process_free(process);
	else
		*out = process;
	return err;
}

void process_free(struct process *process)
{
	if (!process)
		return;
	file_close(process->pagemap_fd);
	file_close(process->pid_fd);
	file_close(process->proc_fd);
	free(process);
}

pid_t process_pid(const struct process *process)
{
	return process->pid;
}

pid_t process_own_pid(const struct process *process)
{
	return process->own_pid;
}

pid_t process_own_tid(const struct process *process, pid_t tid)
{
	char *status = process_thread_file(process, tid, "status");
	pid_t own_tid = innermost_pid(status, tid);

	free(status);
	return own_tid;
}

uint64_t process_start_ticks(const struct process *process)
{
	return process->start_ticks;
}

bool process_alive(const struct process *process)
{
	struct pollfd exit = { .fd = process->pid_fd, .events = POLLIN };

	return poll(&exit, 1, 0) <= 0;
}

int process_exit_fd(const struct process *process)
{
	return process->pid_fd;
}

int process_proc_fd(const struct process *process)
{
	return process->proc_fd;
}

bool process_has_own(const struct process *process, const char *link)
{
	struct stat theirs, ours;
	char path[64];

	snprintf(path, sizeof(path), "/proc/self/%s", link);
	return fstatat(process->proc_fd, link, &theirs, 0) || stat(path, &ours) ||
	       theirs.st_dev != ours.st_dev || theirs.st_ino != ours.st_ino;
}

int process_avoid_swap(struct process *process, uint64_t *swapped_bytes, struct diag *d)
{
	char *status = file_read_at(process->proc_fd, "status", MIB, NULL);

	*swapped_bytes = file_number(status, "VmSwap:") * KIB;
	free(status);
	if (!*swapped_bytes || process->pagemap_fd >= 0)
		return 0;
	process->pagemap_fd = openat(process->proc_fd, "pagemap", O_RDONLY | O_CLOEXEC);
	if (process->pagemap_fd >= 0)
		return 0;
	return diag_fail(d, -errno,
			 "a part of process %d is in swap, and reading it would bring that back: "
			 "/proc/%d/pagemap, which tells what to leave out, cannot be opened (%s); "
			 "run loopscope as the process's owner, or add CAP_DAC_READ_SEARCH",
			 process->pid, process->pid, strerror(errno));
}

/* How many of these bytes may be read: those before the first page that must stay in swap. */
static size_t readable_sz(const struct process *process, uint64_t address, size_t sz)
{
	if (process->pagemap_fd < 0 || !sz)
		return sz;

	size_t page_sz = (size_t)getpagesize();
	uint64_t entries[PAGEMAP_STEP_CNT], page = address / page_sz;
	size_t left_cnt = (address % page_sz + sz - 1) / page_sz + 1;

	while (left_cnt) {
		size_t cnt = MIN(left_cnt, PAGEMAP_STEP_CNT);
		bool is_known = pread(process->pagemap_fd, entries, cnt * sizeof(*entries),
				      (off_t)(page * sizeof(*entries))) ==
				(ssize_t)(cnt * sizeof(*entries));

		for (size_t i = 0; i < cnt; i++, page++, left_cnt--)
			if (!is_known || (entries[i] & PAGEMAP_SWAPPED))
				return saturating_sub(page * page_sz, address);
	}
	return sz;
}

/* Unlike /proc/PID/mem, this respects protections and never touches a device's mapping. */
size_t process_read_some(const struct process *process, uint64_t address, void *out, size_t sz)
{
	sz = readable_sz(process, address, sz);

	struct iovec local = { out, sz }, remote = { (void *)(uintptr_t)address, sz };
	ssize_t got = process_vm_readv(process->pid, &local, 1, &remote, 1, 0);

	return got < 0 ? 0 : (size_t)got;
}

bool process_read(const struct process *process, uint64_t address, void *out, size_t sz)
{
	errno = EFAULT;
	return process_read_some(process, address, out, sz) == sz;
}

bool process_read_all(const struct process *process, const struct memory_range *ranges, size_t cnt)
{
	struct iovec local[MEMORY_RANGES_MAX], remote[MEMORY_RANGES_MAX];
	size_t sz = 0;

	for (size_t i = 0; i < cnt; i++) {
		if (readable_sz(process, ranges[i].address, ranges[i].sz) != ranges[i].sz)
			return false;
		local[i] = (struct iovec){ ranges[i].out, ranges[i].sz };
		remote[i] = (struct iovec){ (void *)(uintptr_t)ranges[i].address, ranges[i].sz };
		sz += ranges[i].sz;
	}
	return !cnt || process_vm_readv(process->pid, local, cnt, remote, cnt, 0) == (ssize_t)sz;
}

uint64_t process_cpu_ns(const struct process *process)
{
	struct timespec total = { 0 };
	clockid_t clock;

	if (!clock_getcpuclockid(process->pid, &clock))
		clock_gettime(clock, &total);
	return timespec_to_ns(total);
}

uint64_t process_read_word(const struct process *process, uint64_t address)
{
	uint64_t word;

	return process_read(process, address, &word, sizeof(word)) ? word : 0;
}

/* The folder has a link for each, beside its own two. */
size_t process_thread_cnt(const struct process *process)
{
	struct stat status;

	return fstatat(process->proc_fd, "task", &status, 0) ? 0
							     : saturating_sub(status.st_nlink, 2);
}

void pid_list_add_folder(pid_list *list, int dir_fd, const char *path)
{
	int fd = openat(dir_fd, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *folder = fd < 0 ? NULL : fdopendir(fd);

	if (!folder) {
		file_close(fd);
		return;
	}
	for (struct dirent *entry; (entry = readdir(folder));) {
		pid_t id = (pid_t)strtol(entry->d_name, NULL, 10);

		if (id > 0)
			*array_push(list) = id;
	}
	closedir(folder);
}

void process_threads(const struct process *process, pid_list *out)
{
	pid_list_add_folder(out, process->proc_fd, "task");
}
