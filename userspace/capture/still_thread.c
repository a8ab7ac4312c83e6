#include "userspace/capture/still_thread.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bpf/syscalls.h"
#include "core/text.h"
#include "userspace/target/tree.h"

#define CHILD_DEPTH_MAX 3

static int target_read(const struct stack_walk *walk, void *out, __u32 sz, __u64 address)
{
	if (process_read(walk->reader, address, out, sz))
		return 0;
	memset(out, 0, sz);
	return -1;
}

#include "bpf/stack_walk.h"

static void capture_descriptor(const struct process *process, struct raw_call *call)
{
	struct statx status;
	char link[32];

	snprintf(link, sizeof(link), "fd/%d", (int)call->arguments[0]);
	/* The file system may be the very thing that hangs, so it is asked nothing. */
	if (!statx(process_proc_fd(process), link, AT_STATX_DONT_SYNC, STATX_TYPE, &status)) {
		call->file_mode = status.stx_mode;
		call->device_major = status.stx_rdev_major;
	}

	ssize_t sz = readlinkat(process_proc_fd(process), link, call->path, sizeof(call->path));

	call->path_sz = sz > 0 && call->path[0] == '/' ? (uint32_t)sz : 0;
}

static void capture_call(const struct process *process, struct raw_call *call)
{
	enum call_subject subject = syscall_subject(call->number);

	call->file_mode = call->device_major = call->path_sz = call->path_in_parts = 0;
	if (subject == SUBJECT_FD)
		capture_descriptor(process, call);
	else if (subject != SUBJECT_NONE)
		call->path_sz = (uint32_t)process_read_some(
			process, call->arguments[subject == SUBJECT_PATH_AT], call->path,
			sizeof(call->path));
}

void still_thread_capture(const struct process *process, const struct capture_subject *subject,
			  struct capture *capture)
{
	struct stack_walk walk = { .subject = *subject, .reader = process };

	capture->kernel_cnt = 0;
	capture_call(process, &capture->call);
	walk_begin(&walk, capture);
	for (int step = 0; step < WALK_STEP_MAX && walk_step(&walk, capture); step++)
		;
	for (int name = 0; name < WINDOW_CNT; name++)
		copy_stack(&walk, capture, name);
	for (int slot = 0; slot < WALK_REGEX_SLOTS && find_regex(&walk, capture, slot); slot++)
		;
}

void still_thread_send_children(const struct watched_loop *loop, uint64_t turn, uint64_t time_ns)
{
	pid_t pid = process_pid(loop_process(loop)), tid = loop->tid;
	struct event event = loop_event_at(loop, EVENT_CHILD, time_ns);
	char title[NODE_TITLE_SZ];

	for (int depth = 0; depth < CHILD_DEPTH_MAX; depth++) {
		pid_list children = { 0 };
		struct process *child;
		struct diag gone;

		tree_children_of_thread(pid, tid, &children);
		pid = tid = children.cnt ? children.items[children.cnt - 1] : 0;
		array_free(&children);
		if (!pid || process_open(pid, &child, &gone))
			return;
		process_title(child, title);
		process_free(child);
		/* Arguments may hold secrets. */
		title[strcspn(title, " ")] = '\0';
		event.child = (struct child_event){ turn, title };
		loop_send(loop, &event);
	}
}
