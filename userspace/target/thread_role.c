/*
 * Tells what a thread of a Node process is for, without stopping it.
 * Node names its threads only from 24 on (libuv's pool from late 22), and an application may call a
 * worker anything. So names come last, after what the threads themselves give away:
 *
 *  - a worker has an event loop and an Isolate on its stack;
 *  - Node starts V8's helpers while it has SIGUSR1 blocked, and they keep that mask;
 *  - the C library keeps a thread's start routine at the top of its stack, and the pool's is a
 *    neighbour of uv_queue_work(), which even a stripped binary exports.
 *
 * Checked on Node 18 to 26.
 */

#include <signal.h>

#include "core/text.h"
#include "userspace/target/node_loop.h"
#include "userspace/target/thread.h"

/* The code of libuv's threadpool.c is smaller than this. */
#define POOL_CODE_SZ (4 * KIB)
#define SCAN_BELOW_TOP_SZ (8 * KIB)
#define SCAN_ABOVE_TOP_SZ (2 * KIB)

static const struct {
	const char *name;
	enum thread_role role;
} thread_names[] = {
	{ "libuv-worker", THREAD_POOL },       { "V8Worker", THREAD_V8_HELPER },
	{ "node-V8Worker", THREAD_V8_HELPER }, { "DelayedTaskSche", THREAD_V8_HELPER },
	{ "WorkerThread", THREAD_WORKER },
};

/* Where the main thread has kept that mask too, every later thread has inherited it. */
static bool has_mask_of_v8_helper(const struct process *process, pid_t tid)
{
	return thread_signal_mask(process, tid, "SigBlk:") == SIGUSR1_BIT &&
	       thread_signal_mask(process, process_pid(process), "SigBlk:") != SIGUSR1_BIT;
}

static bool started_in_pool(const struct node_process *node, pid_t tid)
{
	uint64_t words[(SCAN_BELOW_TOP_SZ + SCAN_ABOVE_TOP_SZ) / sizeof(uint64_t)];
	uint64_t top = thread_stack_top(node->process, tid);
	struct elf_symbol queue_work;

	if (!top || !elf_file_find_exported(node->libuv->elf, "uv_queue_work", &queue_work))
		return false;

	uint64_t low = node->libuv->bias + queue_work.address - POOL_CODE_SZ;
	size_t sz = process_read_some(node->process, top - SCAN_BELOW_TOP_SZ, words, sizeof(words));

	for (size_t i = sz / sizeof(words[0]); i-- > 0;) {
		const struct module *module = NULL;
		uint64_t address;

		if (words[i] - low < 2 * POOL_CODE_SZ)
			return true;
		/* Below the descriptor, only the highest address of Node's can be the routine. */
		if (i * sizeof(words[0]) < SCAN_BELOW_TOP_SZ &&
		    modules_known_code(node->modules, words[i], &module, &address) &&
		    (module == node->libuv || module == node->node))
			break;
	}
	return false;
}

static enum thread_role role_by_name(const struct process *process, pid_t tid)
{
	struct task_stat stat;

	if (!process_thread_stat(process, tid, &stat))
		return THREAD_OTHER;
	for (size_t i = 0; i < ARRAY_SIZE(thread_names); i++)
		if (text_equals(stat.name, thread_names[i].name))
			return thread_names[i].role;
	return THREAD_OTHER;
}

enum thread_role thread_role_find(const struct process *process, const struct node_process *node,
				  pid_t tid)
{
	struct node_loop loop;

	if (tid == process_pid(process))
		return THREAD_MAIN;
	if (node && has_mask_of_v8_helper(process, tid))
		return THREAD_V8_HELPER;
	if (node && node_loop_find(node, tid, &loop))
		return THREAD_WORKER;
	if (node && started_in_pool(node, tid))
		return THREAD_POOL;
	return role_by_name(process, tid);
}
