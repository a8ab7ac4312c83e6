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
#include <stdio.h>
#include <sys/pidfd.h>
#include <unistd.h>

#include "bpf/syscalls.h"
#include "core/clock.h"
#include "core/file.h"
#include "core/text.h"
#include "symbols/v8/v8.h"
#include "userspace/target/node_loop.h"
#include "userspace/target/thread.h"

#define PATIENCE_NS (2 * NS_PER_S)
#define LOOK_INTERVAL_MS 2
#define LOOKS_BEFORE_V8 10

/* libuv's ABI on x86-64. */
#define LOOP_HANDLE_QUEUE 16
#define HANDLE_TYPE_SIGNAL 16
struct uv_signal_image {
	uint64_t data, loop;
	uint32_t type, padding;
	uint64_t close_callback, next, previous;
	uint64_t reserved[6];
	uint64_t callback;
	int32_t signal_number;
};

#define HANDLE_MAX 1000000
#define HANDLE_WALK_TRIES 5

struct main_thread {
	const struct node_process *node;
	pid_t pid;
	bool memory_readable, has_loop;
	struct node_loop loop;
	uint64_t first_progress; /* a figure that changes as the loop runs */
	struct v8_offsets v8; /* zeroed until read */
};

static bool catches_signal(const struct process *process)
{
	char *status = file_read_at(process_proc_fd(process), "status", MIB, NULL);
	const char *mask = file_field(status, "SigCgt:");
	bool caught = mask && (strtoull(mask, NULL, 16) >> (SIGUSR1 - 1) & 1);

	free(status);
	return caught;
}

static uint64_t read_progress(const struct main_thread *thread)
{
	char path[32];

	if (thread->has_loop)
		return node_loop_time_ns(thread->node, &thread->loop);
	snprintf(path, sizeof(path), "task/%d/io", thread->pid);

	char *io = file_read_at(process_proc_fd(thread->node->process), path, KIB, NULL);
	uint64_t call_cnt = file_number(io, "syscr:") + file_number(io, "syscw:");

	free(io);
	return call_cnt;
}

/* Whether the name of the kernel function in which it sleeps holds `part`. */
static bool sleeps_in(const struct main_thread *thread, const char *part)
{
	char *function = file_read_at(process_proc_fd(thread->node->process), "wchan", KIB, NULL);
	bool found = function && strstr(function, part);

	free(function);
	return found;
}

static bool is_stopped(const struct main_thread *thread)
{
	struct task_stat stat = { 0 };

	task_stat_read(process_proc_fd(thread->node->process), "stat", &stat);
	return stat.state == 'T' || stat.state == 't' || sleeps_in(thread, "freezer") ||
	       sleeps_in(thread, "refrigerator");
}

/* Node announces its inspector on standard error, and the loop stands still until that is done. */
static bool error_output_would_block(const struct main_thread *thread)
{
	struct pollfd output = { .events = POLLOUT };

	output.fd = pidfd_getfd(process_exit_fd(thread->node->process), STDERR_FILENO, 0);

	bool blocks =
		output.fd >= 0 && !(fcntl(output.fd, F_GETFL) & O_NONBLOCK) && !poll(&output, 1, 0);

	file_close(output.fd);
	return blocks;
}

static bool waits_for_events(const struct main_thread *thread)
{
	struct sleeper sleeper;

	if (!thread->has_loop)
		return sleeps_in(thread, "ep_poll") || sleeps_in(thread, "epoll");
	return sleeper_read(thread->node->process, thread->pid, &sleeper) &&
	       syscall_is_epoll(sleeper.syscall_number) &&
	       (int)sleeper.arguments[0] == thread->loop.poll_fd;
}

static void ignore_warning(void *context, const char *message)
{
	(void)context, (void)message;
}

static void read_v8_offsets(struct main_thread *thread)
{
	static const struct warner deaf = { ignore_warning, NULL };
	struct v8_layout *layout = NULL;
	struct v8_reader *reader = NULL;
	struct diag unknown;

	if (node_loop_find_isolate(thread->node, &thread->loop) &&
	    !v8_layout_derive(thread->node->node, &layout, &unknown) &&
	    !v8_reader_open(layout, thread->node->process, thread->loop.isolate, &deaf, &reader,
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
	if (thread->has_loop && look_cnt == LOOKS_BEFORE_V8)
		read_v8_offsets(thread);
	if (waits_for_events(thread) || read_progress(thread) != thread->first_progress ||
	    runs_javascript(thread))
		return 0;
	return refuse(
		thread, -EAGAIN,
		thread->memory_readable
			? "is blocked in native code, so it cannot answer; try again when its "
			  "loop runs"
			: "may be blocked in native code, where it cannot answer; run loopscope "
			  "as root (sudo), which can tell",
		d);
}

/* process.on('SIGUSR1') makes a handle. 1 if there is one, 0 if not, -1 if the list moved. */
static int find_signal_handle(const struct main_thread *thread)
{
	const struct process *process = thread->node->process;
	uint64_t head = thread->loop.address + LOOP_HANDLE_QUEUE;
	uint64_t link = process_read_word(process, head);

	for (int walked = 0; link != head; walked++) {
		struct uv_signal_image handle = { 0 };

		process_read_some(process, link - offsetof(struct uv_signal_image, next), &handle,
				  sizeof(handle));
		if (handle.loop != thread->loop.address || walked == HANDLE_MAX)
			return -1;
		if (handle.type == HANDLE_TYPE_SIGNAL && handle.signal_number == SIGUSR1)
			return 1;
		link = handle.next;
	}
	return 0;
}

static int check_handler(const struct main_thread *thread, struct diag *d)
{
	int found = -1;

	for (int tried = 0; found < 0 && tried < HANDLE_WALK_TRIES; tried++)
		found = find_signal_handle(thread);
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
	while ((err = look(&thread, look_cnt++, d)) == -EAGAIN && clock_now_ns() < give_up_ns)
		poll(NULL, 0, LOOK_INTERVAL_MS);
	return err || !thread.has_loop ? err : check_handler(&thread, d);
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
