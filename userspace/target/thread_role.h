/* Tells what a thread of a Node process is for, without stopping it. */
#pragma once

#include "core/event.h"
#include "userspace/target/node_process.h"

/*
 * `node` is the same process, or NULL where it is not Node or may not be looked into: only the
 * thread's name is then to go by. A thread that has just started may be THREAD_OTHER at first; any
 * other answer is final. Takes some 100 µs, so keep the result.
 */
enum thread_role thread_role_find(const struct process *process, const struct node_process *node,
				  pid_t tid);
