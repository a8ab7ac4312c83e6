/* What the kernel tells of one thread of a process, without stopping it. */
#pragma once

#include "core/facts/threads.h"
#include "core/process/process.h"

#define SIGUSR1_BIT (UINT64_C(1) << (SIGUSR1 - 1))

/* A thread that is off CPU, and not waiting for one. */
struct sleeper {
	int64_t syscall_number; /* negative outside a system call */
	uint64_t arguments[4];
	uint64_t sp, pc;
};

/* False if it is running, or gone. */
bool sleeper_read(const struct process *process, pid_t tid, struct sleeper *out);
/* Where sleeper_read() is denied: a call that sleeps where the thread does; -1 if none is known. */
int64_t sleeper_guess_syscall(const struct process *process, pid_t tid);

/* The file in which a cgroup says that it is frozen, once it has been needed. Start it zeroed. */
struct freezer {
	bool was_sought;
	int fd;
};

/* By a cgroup's freezer. `state` is its letter in /proc, which the caller has just read. */
bool thread_is_frozen(const struct process *process, pid_t tid, char state,
		      struct freezer *freezer);
void freezer_release(struct freezer *freezer);

/* Whether it sleeps in futex(), and gave a timeout. */
bool sleeper_has_futex_timeout(const struct process *process, pid_t tid);
/* Of a thread other than the main one; 0 if it cannot be found now. */
uint64_t thread_stack_top(const struct process *process, pid_t tid);
/* `field` names one of the masks in its status file, such as "SigBlk:". */
uint64_t thread_signal_mask(const struct process *process, pid_t tid, const char *field);

/* Anyone may read these, whoever owns the process. False if the thread has gone. */
bool thread_facts_read(const struct process *process, pid_t tid, struct thread_facts *out);
/* How many CPUs the process may run on; 0 if unknown. */
unsigned int process_cpu_cnt(const struct process *process);
