/* A handle on one process: its identity, memory, mappings and files. It only ever reads. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "core/diag.h"
#include "core/memory.h"

struct process;

/* Fails if /proc is not mounted. */
int process_check_proc(struct diag *d);

/* Fails for a missing pid, a thread id or a zombie. Rights are not checked here. */
int process_open(pid_t pid, struct process **out, struct diag *d);
void process_free(struct process *process); /* accepts NULL */

/* As loopscope's pid namespace sees it. */
pid_t process_pid(const struct process *process);
/* As the process sees itself, which is how it names its perf map. */
pid_t process_own_pid(const struct process *process);
/* Likewise one of its threads. */
pid_t process_own_tid(const struct process *process, pid_t tid);
/* Clock ticks after boot: with the pid, it identifies the process. */
uint64_t process_start_ticks(const struct process *process);
/* False once it has exited, even if the pid has been reused. */
bool process_alive(const struct process *process);
/* Becomes readable when it exits. Borrowed. */
int process_exit_fd(const struct process *process);
/* Its /proc/PID directory, for file_read_at() and openat(). Borrowed. */
int process_proc_fd(const struct process *process);

/* Whether a link in that directory, such as "ns/pid" or "root", leads elsewhere than ours does. */
bool process_has_own(const struct process *process, const char *link);

/* All `sz` bytes, or false with errno set. */
bool process_read(const struct process *process, uint64_t address, void *out, size_t sz);
/* As many of the first `sz` bytes as are mapped. */
size_t process_read_some(const struct process *process, uint64_t address, void *out, size_t sz);
/* 0 where it cannot be read. */
uint64_t process_read_word(const struct process *process, uint64_t address);

#define MEMORY_RANGES_MAX 64

struct memory_range {
	uint64_t address;
	void *out;
	size_t sz;
};

/* All of each, in this order and in one system call. */
bool process_read_all(const struct process *process, const struct memory_range *ranges, size_t cnt);
/*
 * From now on, if any of its memory is in swap, reads treat those pages as unmapped, so that none
 * is brought back. Call it again from time to time. Fails if they cannot be told from the others.
 */
int process_avoid_swap(struct process *process, uint64_t *swapped_bytes, struct diag *d);

/* The fields of /proc/PID/stat or /proc/PID/task/TID/stat that loopscope uses. */
struct task_stat {
	char name[64];
	char state;
	bool exiting;
	bool signalled; /* a signal is killing it; it may dump core for long before it is exiting */
	bool has_memory;
	bool shows_wait; /* only ever set for a reader that may also see `wait_status` */
	int wait_status;
	pid_t parent;
	uint64_t minor_faults, major_faults;
	uint64_t user_ns, system_ns;
	uint64_t thread_cnt;
	uint64_t start_ticks;
	uint64_t rss_bytes;
	uint64_t stack_start;
	uint64_t io_wait_ns; /* stays 0 unless kernel.task_delayacct is on */
};

static inline bool task_is_dying(const struct task_stat *stat)
{
	return stat->exiting || stat->signalled;
}

bool task_stat_parse(const char *text, struct task_stat *out);
/* `path` is relative to `dir_fd`. */
bool task_stat_read(int dir_fd, const char *path, struct task_stat *out);
bool process_thread_stat(const struct process *process, pid_t tid, struct task_stat *out);
/* A file of /proc/PID/task/TID, as file_read() gives it. */
char *process_thread_file(const struct process *process, pid_t tid, const char *name);
/*
 * All that the thread has read and written; 0 if that is hidden. Unlike process_thread_file(), it
 * allocates nothing, so a tracer that shares our heap may call it.
 */
uint64_t process_thread_io_bytes(const struct process *process, pid_t tid);

/* How a process has ended, from a status as waitpid() gives it. */
struct exit_event exit_of_wait_status(int status);
/*
 * The same for one that is not our child. The reason is unknown while it lives. Before Linux 6.15
 * it is also unknown once its parent has reaped it, so ask as soon as it is dying.
 */
struct exit_event process_exit_read(const struct process *process);

typedef ARRAY_OF(pid_t) pid_list;

static inline bool pid_list_has(const pid_list *list, pid_t pid)
{
	array_for_each(one, list)
		if (*one == pid)
			return true;
	return false;
}

/* Returns whether it was in the list. The order of the list is not kept. */
static inline bool pid_list_remove(pid_list *list, pid_t pid)
{
	for (size_t i = 0; i < list->cnt; i++) {
		if (list->items[i] == pid) {
			list->items[i] = list->items[--list->cnt];
			return true;
		}
	}
	return false;
}

/* Appends the ids that name the entries of a folder of /proc. `path` is relative to `dir_fd`. */
void pid_list_add_folder(pid_list *list, int dir_fd, const char *path);

/* Of all its threads, also those that have ended. 0 once the process has gone. */
uint64_t process_cpu_ns(const struct process *process);
/* Far cheaper than listing the threads. 0 once the process has gone. */
size_t process_thread_cnt(const struct process *process);
/* Appends the ids of its threads. */
void process_threads(const struct process *process, pid_list *out);
