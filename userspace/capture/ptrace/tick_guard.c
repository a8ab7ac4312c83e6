/*
 * A stop signal halts every thread of a process, so the guard is a process of its own. Like the
 * tracer, it shares our memory and blocks every signal. It also shares the thread-local data of
 * the thread that started it, so it makes only bare system calls, and none that can fail.
 */
#include "userspace/capture/ptrace/tick.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/memory.h"

#define ROUND_NS (50 * NS_PER_MS)
#define GUARD_STACK_SZ (64 * KIB)

struct tick_guard {
	int perf_fd;
	pid_t pid, owner_pid;
	uint64_t switch_cnt; /* odd while the event may be enabled */
	_Alignas(16) char stack[GUARD_STACK_SZ];
};

static int run_guard(void *argument)
{
	static const struct timespec round = { .tv_nsec = ROUND_NS };
	struct tick_guard *guard = argument;

	for (uint64_t last_cnt = 0; syscall(SYS_getppid) == guard->owner_pid;) {
		uint64_t cnt = __atomic_load_n(&guard->switch_cnt, __ATOMIC_RELAXED);

		if (cnt % 2 && cnt == last_cnt)
			syscall(SYS_ioctl, guard->perf_fd, PERF_EVENT_IOC_DISABLE, 0);
		last_cnt = cnt;
		syscall(SYS_nanosleep, &round, NULL);
	}
	return 0;
}

struct tick_guard *tick_guard_start(int perf_fd)
{
	struct tick_guard *guard = must_calloc(1, sizeof(*guard));
	sigset_t all, before;

	guard->perf_fd = perf_fd;
	guard->owner_pid = getpid();
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	guard->pid = clone(run_guard, guard->stack + sizeof(guard->stack),
			   CLONE_VM | CLONE_FILES | CLONE_FS, guard);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (guard->pid > 0)
		return guard;
	free(guard);
	return NULL;
}

void tick_guard_stop(struct tick_guard *guard)
{
	if (!guard)
		return;
	kill(guard->pid, SIGKILL);
	TEMP_FAILURE_RETRY(waitpid(guard->pid, NULL, __WALL));
	free(guard);
}

bool tick_guard_enable(struct tick_guard *guard)
{
	__atomic_add_fetch(&guard->switch_cnt, 1, __ATOMIC_RELAXED);
	if (!ioctl(guard->perf_fd, PERF_EVENT_IOC_ENABLE, 0))
		return true;
	tick_guard_disable(guard);
	return false;
}

void tick_guard_disable(struct tick_guard *guard)
{
	ioctl(guard->perf_fd, PERF_EVENT_IOC_DISABLE, 0);
	__atomic_add_fetch(&guard->switch_cnt, 1, __ATOMIC_RELAXED);
}
