/* Captures, from user space, a thread that is not running. */
#pragma once

#include "userspace/capture/watched.h"

/*
 * The caller fills in `registers` (0 where unknown) and the call's number and arguments, and must
 * make sure afterwards that the thread has not run meanwhile.
 */
void still_thread_capture(const struct process *process, const struct capture_subject *subject,
			  struct capture *capture);

/* Sends the programs that the thread's youngest child, and its descendants, are running. */
void still_thread_send_children(const struct watched_loop *loop, uint64_t turn, uint64_t time_ns);
