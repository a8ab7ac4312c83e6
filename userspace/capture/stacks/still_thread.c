/* Captures, from user space, a thread that is not running. */
#include "userspace/capture/stacks/snapshot.h"

#include "core/text.h"
#include "userspace/capture/stacks/image.h"
#include "userspace/target/tree.h"

#define CHILD_DEPTH_MAX 3

void still_thread_capture(const struct process *process, const struct capture_subject *subject,
			  struct capture *capture, struct job_copy *job)
{
	struct thread_image image = { process, subject, .capture = capture, .job = job };

	image_copy(&image);
	image_walk(&image);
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
