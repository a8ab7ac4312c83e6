/* Finds a thread's event loop, Isolate and role in the memory of a running Node process. */
#pragma once

#include "core/event.h"
#include "symbols/v8/v8.h"
#include "userspace/target/node_process.h"

struct node_loop {
	struct v8_stack stack;
	uint64_t address; /* of its uv_loop_t */
	uint64_t mutex_extra_sz; /* see bpf/libuv/abi.h */
	int poll_fd;
	uint64_t fields_address; /* of its uv__loop_internal_fields_t */
	uint64_t time_address; /* libuv's idea of now, in whole milliseconds */
	uint64_t timer_count_address; /* how often a timer has been started */
	uint64_t count_address; /* its count of iterations; 0 before libuv 1.45 */
	uint64_t isolate; /* 0 until found */
};

/* False if the thread runs no JavaScript event loop, or not yet. */
bool node_loop_find(const struct node_process *node, pid_t tid, struct node_loop *out);
/* Looks for the Isolate, which the main thread makes after its loop. */
bool node_loop_find_isolate(const struct node_process *node, struct node_loop *loop);
/* Where Node keeps executionAsyncId, which changes with each callback; 0 if that is not found. */
uint64_t node_loop_find_async_id(const struct node_process *node, const struct node_loop *loop);
/*
 * When the loop last read the clock, on the common clock; 0 if unreadable. It does so at each poll,
 * but also when a timer is set, so the turn that is open is at least this old.
 */
uint64_t node_loop_time_ns(const struct node_process *node, const struct node_loop *loop);

/*
 * `node` is the same process, or NULL where it is not Node or may not be looked into: only the
 * thread's name is then to go by. A thread that has just started may be THREAD_OTHER at first; any
 * other answer is final. Takes some 100 µs, so keep the result.
 */
enum thread_role thread_role_find(const struct process *process, const struct node_process *node,
				  pid_t tid);
