/*
 * Stops a thread for the microseconds that copying its image takes.
 * The tracer is a process of its own that shares our memory, as posix_spawn's child does, and lives
 * for one stop with every signal blocked. So a loopscope that is suspended or killed cannot leave
 * the target stopped, and a thread that will not stop, which PTRACE_DETACH refuses to let go, is
 * released by the tracer's exit.
 */
#include "userspace/capture/stacks/image.h"

#include <errno.h>
#include <linux/major.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bpf/arch/syscalls.h"
#include "core/clock.h"
#include "symbols/arch/stopped_thread.h"

#define TRACER_STACK_SZ (64 * KIB)
/* A thread on another CPU stops sooner than a sleeping tracer would wake. */
#define SPIN_NS (80 * NS_PER_US)

struct stop {
	pid_t tid;
	uint64_t patience_ns;
	struct thread_image *image;
	uint64_t since_ns, released_ns;
	int err;
};

/* WNOWAIT leaves a signal with the thread, which then gets it even if the tracer dies. */
static int await_stop(struct stop *stop, siginfo_t *info)
{
	uint64_t asked_ns = stop->since_ns;
	sigset_t child;

	sigemptyset(&child);
	sigaddset(&child, SIGCHLD);
	for (;;) {
		info->si_pid = 0;
		if (waitid(P_PID, (id_t)stop->tid, info,
			   WSTOPPED | WEXITED | WNOHANG | WNOWAIT | __WALL))
			return -ESRCH;
		if (info->si_pid)
			return info->si_code == CLD_TRAPPED ? 0 : -ESRCH;

		uint64_t waited_ns = clock_now_ns() - asked_ns;
		uint64_t left_ns = saturating_sub(stop->patience_ns, waited_ns);
		struct timespec left = { (time_t)(left_ns / NS_PER_S), (long)(left_ns % NS_PER_S) };

		if (!left_ns)
			return -ETIMEDOUT;
		if (waited_ns > SPIN_NS)
			sigtimedwait(&child, NULL, &left);
	}
}

static void take_registers(const struct stopped_thread *thread, struct capture *capture)
{
	capture->registers = thread->registers;
	capture->call = (struct raw_call){ .number = thread->call_number };
	memcpy(capture->call.arguments, thread->arguments, sizeof(thread->arguments));
}

static bool is_short_device_read(const struct raw_call *call, int64_t result)
{
	return (call->number == __NR_read || call->number == __NR_pread64) &&
	       S_ISCHR(call->file_mode) && call->device_major == MEM_MAJOR && result > 0 &&
	       (uint64_t)result < call->arguments[2] && result % getpagesize() == 0;
}

/*
 * The kernel restarts most calls that a stop interrupts, but not one with a socket's timeout, nor a
 * long read of /dev/urandom or /dev/zero. libuv repeats a poll itself, with the time that is left;
 * and an interrupted close has closed.
 */
static void repeat_if_cut_short(const struct stop *stop, const struct stopped_thread *thread)
{
	struct thread_image *image = stop->image;
	const struct raw_call *call = &image->capture->call;

	if (call->number < 0 || call->number == __NR_close || syscall_is_epoll(call->number))
		return;
	/* Only a read whose end can be seen is repeated, since no stop may come before that. */
	if (is_short_device_read(call, thread->result))
		image->repeated_at_bytes = process_thread_io_bytes(image->process, stop->tid);
	if ((image->repeated_at_bytes || thread->result == -EINTR) &&
	    !stopped_thread_repeat_call(image->process, stop->tid, thread))
		image->repeated_at_bytes = 0;
}

static int copy_and_release(struct stop *stop, int status)
{
	bool is_signal = status >> 8 != PTRACE_EVENT_STOP;
	bool is_group_stop = !is_signal && (status & 0xff) != SIGTRAP;
	struct stopped_thread thread;
	int err = stopped_thread_read(stop->image->process, stop->tid, &thread);

	if (err)
		return err;
	take_registers(&thread, stop->image->capture);
	image_copy(stop->image);
	if (!is_group_stop)
		repeat_if_cut_short(stop, &thread);
	stop->released_ns = clock_now_ns();
	/* The kernel puts a thread of a stopped process back into that stop. */
	return ptrace(PTRACE_DETACH, stop->tid, NULL, (long)(is_signal ? status : 0)) ? -errno : 0;
}

static int trace(struct stop *stop)
{
	siginfo_t info;

	/* If it were ignored, none would be sent. */
	signal(SIGCHLD, SIG_DFL);
	if (ptrace(PTRACE_SEIZE, stop->tid, NULL, NULL))
		return -errno;
	stop->since_ns = clock_now_ns();
	if (ptrace(PTRACE_INTERRUPT, stop->tid, NULL, NULL))
		return -errno;

	int err = await_stop(stop, &info);

	return err ? err : copy_and_release(stop, info.si_status);
}

static int run_tracer(void *argument)
{
	struct stop *stop = argument;

	stop->err = trace(stop);
	return 0;
}

int stop_and_copy(pid_t tid, uint64_t patience_ns, struct thread_image *image, uint64_t *stopped_ns)
{
	struct stop stop = { tid, patience_ns, image, .err = -EAGAIN };
	_Alignas(16) char stack[TRACER_STACK_SZ];
	sigset_t all, before;

	image->repeated_at_bytes = 0;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);

	pid_t tracer = clone(run_tracer, stack + sizeof(stack),
			     CLONE_VM | CLONE_VFORK | CLONE_FILES | CLONE_FS, &stop);

	if (tracer > 0)
		waitpid(tracer, NULL, __WALL);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	*stopped_ns = stop.err ? 0 : stop.released_ns - stop.since_ns;
	return stop.err;
}
