/*
 * A uv_loop_t holds a handle that points back at it, so it can be told from all other memory
 * without symbols. The main loop is libuv's static one, and a worker's lies on the worker's stack;
 * execSync's is on the heap.
 */
#include "userspace/target/node_loop.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "bpf/arch/machine.h"
#include "core/clock.h"
#include "core/text.h"
#include "symbols/libuv/loop.h"
#include "userspace/target/thread.h"

#define STATIC_DATA_MAX_SZ (64 * MIB)
#define WORKER_STACK_SCAN_SZ (128 * KIB)
#define THREAD_STACK_SZ (8 * MIB)
#define ENVIRONMENT_SCAN_SZ (4 * KIB)
#define CHECK_HANDLE_MAX 8

static bool is_epoll_descriptor(const struct process *process, int fd)
{
	char path[32], link[32] = "";

	snprintf(path, sizeof(path), "fd/%d", fd);
	/* Without CAP_DAC_READ_SEARCH, another user's descriptors are hidden. */
	if (readlinkat(process_proc_fd(process), path, link, sizeof(link) - 1) < 0)
		return fd >= 0 && faccessat(process_proc_fd(process), "fd", X_OK, AT_EACCESS) != 0;
	return text_equals(link, "anon_inode:[eventpoll]");
}

/* Takes the highest: on a stack, any other belongs to a call in progress. */
static bool scan_for_loop(const struct process *process, uint64_t low, uint64_t high,
			  struct node_loop *loop)
{
	uint64_t words[4 * KIB];

	for (high &= ~UINT64_C(7); high > low + sizeof(words[0]);) {
		size_t cnt = MIN(ARRAY_SIZE(words), (high - low) / sizeof(words[0]));

		high -= cnt * sizeof(words[0]);
		cnt = process_read_some(process, high, words, cnt * sizeof(words[0])) /
		      sizeof(words[0]);
		while (cnt--) {
			uint64_t extra_sz = high + cnt * sizeof(words[0]) -
					    (words[cnt] + LOOP_WORK_HANDLE + HANDLE_LOOP);

			if (extra_sz && extra_sz != MUTEX_EXTRA_MAX_SZ)
				continue;
			loop->mutex_extra_sz = extra_sz;
			loop->address = words[cnt];
			loop->poll_fd =
				(int)process_read_word(process, words[cnt] + LOOP_BACKEND_FD);
			if (is_epoll_descriptor(process, loop->poll_fd))
				return true;
		}
	}
	return false;
}

static bool find_main_loop(const struct node_process *node, struct node_loop *loop)
{
	size_t cnt;
	const struct elf_segment *segments = elf_file_segments(node->libuv->elf, &cnt);

	loop->stack.top = node->stack_start;
	loop->stack.low = modules_stack_low(node->modules);
	loop->stack.grows = true;
	for (const struct elf_segment *segment = segments; segment < segments + cnt; segment++) {
		uint64_t start = node->libuv->bias + segment->address;

		if (segment->writable && segment->memory_sz < STATIC_DATA_MAX_SZ &&
		    scan_for_loop(node->process, start + segment->file_sz,
				  start + segment->memory_sz, loop))
			return true;
	}
	return false;
}

/* setImmediate needs one. The inspector's thread has a loop on its stack too, but none of these. */
static bool has_check_handle(const struct process *process, const struct node_loop *loop)
{
	uint64_t list = loop->address + loop->mutex_extra_sz + LOOP_CHECK_HANDLES;

	return process_read_word(process, list) != list;
}

/* A worker's stack may have any size, and its guard page ends the mapping. */
static bool find_stack_low(const struct process *process, struct node_loop *loop)
{
	struct mappings mappings = { 0 };
	const struct mapping *stack = process_mappings(process, &mappings)
					      ? NULL
					      : mappings_find(&mappings, loop->address);

	loop->stack.low = stack ? stack->start : 0;
	mappings_release(&mappings);
	return loop->stack.low != 0;
}

static bool find_worker_loop(const struct node_process *node, pid_t tid, struct node_loop *loop)
{
	loop->stack.top = thread_stack_top(node->process, tid);
	loop->stack.low = loop->stack.top - THREAD_STACK_SZ;
	if (!loop->stack.top ||
	    !scan_for_loop(node->process, loop->stack.top - WORKER_STACK_SCAN_SZ, loop->stack.top,
			   loop) ||
	    !has_check_handle(node->process, loop))
		return false;
	/* The mappings are slow to read, and few workers ask for a larger stack. */
	return node_loop_find_isolate(node, loop) ||
	       (find_stack_low(node->process, loop) && node_loop_find_isolate(node, loop));
}

bool node_loop_find(const struct node_process *node, pid_t tid, struct node_loop *out)
{
	struct elf_symbol counted_since;

	*out = (struct node_loop){ 0 };
	if (tid == process_pid(node->process) ? !find_main_loop(node, out)
					      : !find_worker_loop(node, tid, out))
		return false;
	out->fields_address = process_read_word(node->process, out->address + LOOP_INTERNAL_FIELDS);
	out->time_address = out->address + out->mutex_extra_sz + LOOP_TIME;
	out->timer_count_address = out->address + out->mutex_extra_sz + LOOP_TIMER_COUNTER;
	if (elf_file_find(node->libuv->elf, "uv_metrics_info", &counted_since))
		out->count_address = loop_iteration_count_address(out->fields_address);
	return true;
}

bool node_loop_find_isolate(const struct node_process *node, struct node_loop *loop)
{
	if (!loop->isolate)
		loop->isolate = v8_find_isolate(node->process, loop->stack);
	return loop->isolate != 0;
}

/* Execution id, trigger id, the last id given out, and the default trigger id (or -1). */
static bool holds_async_ids(const struct process *process, uint64_t address)
{
	double ids[4];

	return process_read(process, address, ids, sizeof(ids)) && ids[2] >= 1 && ids[0] >= 0 &&
	       ids[0] <= ids[2] && ids[3] >= -1 && ids[3] <= ids[2];
}

/*
 * The handle behind setImmediate is a member of Node's Environment, and so is the description of
 * the buffer of ids: its Isolate, its length (4), its offset (0) and its address.
 */
uint64_t node_loop_find_async_id(const struct node_process *node, const struct node_loop *loop)
{
	uint64_t list = loop->address + loop->mutex_extra_sz + LOOP_CHECK_HANDLES, handle = list;
	uint64_t words[2 * ENVIRONMENT_SCAN_SZ / sizeof(uint64_t)];

	for (int tried = 0; tried < CHECK_HANDLE_MAX; tried++) {
		handle = process_read_word(node->process, handle);
		if (!handle || handle == list)
			break;

		size_t cnt = process_read_some(node->process, handle - ENVIRONMENT_SCAN_SZ, words,
					       sizeof(words)) /
			     sizeof(words[0]);

		for (size_t i = 0; i + 3 < cnt; i++)
			if (words[i] == loop->isolate && words[i + 1] == 4 && !words[i + 2] &&
			    holds_async_ids(node->process, words[i + 3]))
				return words[i + 3];
	}
	return 0;
}

uint64_t node_loop_time_ns(const struct node_process *node, const struct node_loop *loop)
{
	uint64_t time_ms = process_read_word(node->process, loop->time_address);

	return time_ms ? time_ms * NS_PER_MS + NS_PER_MS / 2 - (uint64_t)node->clock_offset_ns : 0;
}
