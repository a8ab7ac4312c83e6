/*
 * Node acts on the signal in its main thread: from the loop, or by interrupting JavaScript. A
 * thread in native code does neither, and would open the port later, when nobody is there to close
 * it.
 *
 * Where the process's memory is closed to us (Yama), /proc is all there is to go by. It does not
 * show a handler of the application's, nor tell the loop's poll from that of execSync.
 */
#include "userspace/target/inspector_signal.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/pidfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bpf/arch/syscalls.h"
#include "core/clock.h"
#include "core/file.h"
#include "core/text.h"
#include "symbols/libuv/loop.h"
#include "symbols/v8/v8.h"
#include "userspace/target/node_loop.h"
#include "userspace/target/thread.h"

#define PATIENCE_NS (2 * NS_PER_S)
#define LOOK_INTERVAL_MS 2
#define LOOKS_BEFORE_V8 10
/* On a crowded host, the patience may be over after very few. */
#define LOOKS_MIN 50
#define V8_TRIES 3
/* libuv reads its clock up to twice between a poll and the callbacks of the next. */
#define TURN_PROGRESS_CNT 3
#define THREAD_TURN_NS (5 * NS_PER_MS)

struct main_thread {
	const struct node_process *node;
	pid_t pid;
	bool memory_readable, has_loop;
	struct node_loop loop;
	uint64_t first_progress; /* a figure that changes as the loop runs */
	struct v8_offsets v8; /* zeroed until read */
	int v8_try_cnt;
};

static bool catches_signal(const struct process *process)
{
	return thread_signal_mask(process, process_pid(process), "SigCgt:") & SIGUSR1_BIT;
}

static uint64_t read_progress(const struct main_thread *thread)
{
	if (thread->has_loop)
		return node_loop_time_ns(thread->node, &thread->loop);

	char *io = process_thread_file(thread->node->process, thread->pid, "io");
	uint64_t call_cnt = file_number(io, "syscr:") + file_number(io, "syscw:");

	free(io);
	return call_cnt;
}

static bool is_stopped(const struct main_thread *thread)
{
	struct task_stat stat = { 0 };

	task_stat_read(process_proc_fd(thread->node->process), "stat", &stat);

	struct freezer freezer = { 0 };
	bool stopped = stat.state == 'T' || stat.state == 't' ||
		       thread_is_frozen(thread->node->process, thread->pid, stat.state, &freezer);

	freezer_release(&freezer);
	return stopped;
}

/* Before Linux 5.6 it cannot be copied. A pipe can be opened again, in the same mode. */
static int borrow_error_output(const struct process *process)
{
	int proc_fd = process_proc_fd(process);
	int fd = pidfd_getfd(process_exit_fd(process), STDERR_FILENO, 0);
	char *info = fd < 0 ? file_read_at(proc_fd, "fdinfo/2", 4 * KIB, NULL) : NULL;
	const char *flags = file_field(info, "flags:");
	struct stat status;

	if (flags && !fstatat(proc_fd, "fd/2", &status, 0) && S_ISFIFO(status.st_mode)) {
		fd = openat(proc_fd, "fd/2", O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
		fcntl(fd, F_SETFL, (int)strtol(flags, NULL, 8) & O_NONBLOCK);
	}
	free(info);
	return fd;
}

/* Node announces its inspector on standard error, and the loop stands still until that is done. */
static bool error_output_would_block(const struct main_thread *thread)
{
	struct pollfd output = { .events = POLLOUT };

	output.fd = borrow_error_output(thread->node->process);

	bool blocks =
		output.fd >= 0 && !(fcntl(output.fd, F_GETFL) & O_NONBLOCK) && !poll(&output, 1, 0);

	file_close(output.fd);
	return blocks;
}

static bool waits_for_events(const struct main_thread *thread)
{
	struct sleeper sleeper;

	if (!thread->has_loop)
		return syscall_is_epoll(sleeper_guess_syscall(thread->node->process, thread->pid));
	return sleeper_read(thread->node->process, thread->pid, &sleeper) &&
	       syscall_is_epoll(sleeper.syscall_number) &&
	       (int)sleeper.arguments[0] == thread->loop.poll_fd;
}

static void read_v8_offsets(struct main_thread *thread)
{
	static const struct warner silent;
	struct v8_layout *layout = NULL;
	struct v8_reader *reader = NULL;
	struct diag unknown;

	if (node_loop_find_isolate(thread->node, &thread->loop) &&
	    !v8_layout_derive(thread->node->node, &layout, &unknown) &&
	    !v8_reader_open(layout, thread->node->process, thread->loop.isolate, &silent, &reader,
			    &unknown))
		thread->v8 = *v8_reader_offsets(reader);
	v8_reader_free(reader);
	v8_layout_free(layout);
}

static bool runs_javascript(const struct main_thread *thread)
{
	const struct process *process = thread->node->process;
	uint64_t isolate = thread->loop.isolate;

	return thread->v8.c_entry_fp &&
	       process_read_word(process, isolate + thread->v8.js_entry_sp) &&
	       !process_read_word(process, isolate + thread->v8.c_entry_fp) &&
	       !process_read_word(process, isolate + thread->v8.fast_call_fp);
}

static int refuse(const struct main_thread *thread, int err, const char *why, struct diag *d)
{
	return diag_fail(d, err, "process %d %s", thread->pid, why);
}

static const char *why_silent(const struct main_thread *thread)
{
	struct sleeper sleeper;

	if (!thread->memory_readable)
		return "may be blocked in native code, where it cannot answer; run loopscope as "
		       "root (sudo), which can tell";
	if (sleeper_read(thread->node->process, thread->pid, &sleeper) &&
	    sleeper.syscall_number >= 0 && !waits_for_events(thread))
		return "is blocked in native code, so it cannot answer; try again when its loop "
		       "runs";
	return "was not seen to run its loop or JavaScript for 2 s, so it might not answer; it may "
	       "be busy in native code or short of CPU, which `loopscope PID` can tell";
}

/* Fails with -EAGAIN where a later look may succeed. */
static int look(struct main_thread *thread, int look_cnt, struct diag *d)
{
	if (!process_alive(thread->node->process))
		return refuse(thread, -ESRCH, "has exited", d);
	if (!catches_signal(thread->node->process))
		return refuse(
			thread, -EAGAIN,
			"does not catch SIGUSR1, as under --disable-sigusr1 or after a handler of "
			"its own was removed; start it with --inspect",
			d);
	if (is_stopped(thread))
		return refuse(thread, -EAGAIN, "is stopped, so it cannot answer; let it continue",
			      d);
	if (error_output_would_block(thread))
		return refuse(thread, -EAGAIN,
			      "would block on its standard error to announce the inspector; resume "
			      "that terminal, or drain that pipe",
			      d);
	if (thread->memory_readable && !thread->has_loop) {
		thread->has_loop = node_loop_find(thread->node, thread->pid, &thread->loop);
		if (!thread->has_loop)
			return refuse(thread, -EAGAIN, "has no event loop yet; try again", d);
		thread->first_progress = read_progress(thread);
	}
	/* A process that is still starting has no Isolate to read yet. */
	if (thread->has_loop && !thread->v8.c_entry_fp && thread->v8_try_cnt < V8_TRIES &&
	    look_cnt >= LOOKS_BEFORE_V8 << 2 * thread->v8_try_cnt) {
		thread->v8_try_cnt++;
		read_v8_offsets(thread);
	}
	if (waits_for_events(thread) || read_progress(thread) != thread->first_progress ||
	    runs_javascript(thread))
		return 0;
	return refuse(thread, -EAGAIN, why_silent(thread), d);
}

/* process.on('SIGUSR1') makes one. */
static bool handles_signal(void *context, const struct uv_handle_image *handle)
{
	(void)context;
	return handle->type == UV_SIGNAL_HANDLE && handle->signal_number == SIGUSR1;
}

static int check_handler(const struct main_thread *thread, struct diag *d)
{
	int found = loop_handles_find(thread->node->process, thread->loop.address, handles_signal,
				      NULL);

	if (found < 0)
		return refuse(
			thread, -EAGAIN,
			"changes its handles too fast to rule out a SIGUSR1 handler; try again", d);
	if (found)
		return refuse(thread, -EBUSY,
			      "has its own SIGUSR1 handler, which would run instead; start it with "
			      "--inspect",
			      d);
	return 0;
}

int inspector_signal_check(const struct node_process *node, const struct inspector_flags *flags,
			   struct diag *d)
{
	struct main_thread thread = { .node = node, .pid = process_pid(node->process) };
	uint64_t give_up_ns = clock_now_ns() + PATIENCE_NS, word;
	struct inspector_flags settings;
	int err, look_cnt = 0;

	if (flags->signal_disabled)
		return refuse(&thread, -ENOTSUP,
			      "was started with --disable-sigusr1; start it with --inspect", d);
	if (flags->permission_model && !catches_signal(node->process))
		return refuse(&thread, -ENOTSUP,
			      "runs under Node's permission model, which forbids the inspector", d);
	thread.memory_readable =
		process_read(node->process, node->stack_start, &word, sizeof(word));
	thread.first_progress = read_progress(&thread);
	while ((err = look(&thread, look_cnt++, d)) == -EAGAIN &&
	       (clock_now_ns() < give_up_ns || look_cnt < LOOKS_MIN))
		poll(NULL, 0, LOOK_INTERVAL_MS);
	if (!err && thread.has_loop)
		err = check_handler(&thread, d);
	if (err)
		return err;
	/* Afresh: the process may have been starting when `flags` were read. */
	inspector_settings_read(node, &settings);
	return inspector_settings_check(&settings, thread.pid, d);
}

int inspector_signal_send(const struct node_process *node, struct diag *d)
{
	/* The checks take milliseconds, in which the process may have called exec. */
	if (!catches_signal(node->process))
		return diag_fail(
			d, -EAGAIN,
			"process %d has just stopped catching SIGUSR1, as on exit or exec; "
			"try again",
			process_pid(node->process));
	if (!pidfd_send_signal(process_exit_fd(node->process), SIGUSR1, NULL, 0))
		return 0;
	return diag_fail(
		d, -errno,
		"cannot signal process %d: %s; run loopscope as its user, or as root (sudo)",
		process_pid(node->process), strerror(errno));
}

/* The steps of the signal through a process. Each counts as over only once that is seen. */
enum passage_step {
	STEP_PENDING,
	STEP_HANDLER, /* the main thread posts a semaphore */
	STEP_RELAY, /* a thread that waits on that wakes the loop */
	STEP_LOOP, /* which tries to open the port, for the last time */
	STEP_DONE,
};

struct awaited_thread {
	pid_t tid;
	uint64_t first_cpu_ns;
};

struct signal_passage {
	struct main_thread thread;
	enum passage_step step;
	uint64_t progress;
	int progress_cnt;
	ARRAY_OF(struct awaited_thread) awaited;
};

struct signal_passage *signal_passage_new(const struct node_process *node)
{
	struct signal_passage *passage = must_calloc(1, sizeof(*passage));

	passage->thread = (struct main_thread){ .node = node, .pid = process_pid(node->process) };
	return passage;
}

void signal_passage_free(struct signal_passage *passage)
{
	if (!passage)
		return;
	array_free(&passage->awaited);
	free(passage);
}

static bool has_had_its_turn(const struct process *process, const struct awaited_thread *thread)
{
	struct thread_facts now;

	return !thread_facts_read(process, thread->tid, &now) || now.state == 'S' ||
	       now.usage.cpu_ns >= thread->first_cpu_ns + THREAD_TURN_NS;
}

/* Nothing tells the relaying thread from the others, so all are waited for. */
static void await_other_threads(struct signal_passage *passage)
{
	const struct process *process = passage->thread.node->process;
	pid_list tids = { 0 };
	struct thread_facts facts;

	process_threads(process, &tids);
	array_for_each(tid, &tids)
		if (*tid != passage->thread.pid && thread_facts_read(process, *tid, &facts))
			*array_push(&passage->awaited) =
				(struct awaited_thread){ *tid, facts.usage.cpu_ns };
	array_free(&tids);
}

static bool loop_has_polled(struct signal_passage *passage)
{
	struct main_thread *thread = &passage->thread;

	if (!thread->has_loop)
		thread->has_loop = node_loop_find(thread->node, thread->pid, &thread->loop);

	uint64_t progress = read_progress(thread);

	passage->progress_cnt += progress != passage->progress;
	passage->progress = progress;
	/* The first change may be from before this step. */
	return passage->progress_cnt > TURN_PROGRESS_CNT ||
	       (waits_for_events(thread) && !is_stopped(thread));
}

static bool step_is_over(struct signal_passage *passage)
{
	const struct process *process = passage->thread.node->process;

	if (passage->step == STEP_PENDING)
		return !(thread_signal_mask(process, passage->thread.pid, "ShdPnd:") & SIGUSR1_BIT);
	if (passage->step != STEP_RELAY)
		return loop_has_polled(passage);
	for (size_t i = passage->awaited.cnt; i--;)
		if (has_had_its_turn(process, &passage->awaited.items[i]))
			passage->awaited.items[i] = passage->awaited.items[--passage->awaited.cnt];
	return !passage->awaited.cnt;
}

bool signal_passage_is_over(struct signal_passage *passage)
{
	while (passage->step != STEP_DONE && step_is_over(passage)) {
		passage->progress_cnt = 0;
		if (++passage->step == STEP_RELAY)
			await_other_threads(passage);
	}
	return passage->step == STEP_DONE || !process_alive(passage->thread.node->process);
}
