#include "userspace/capture/ebpf/requests/pool_memory.h"

#include "userspace/target/node_loop.h"
#include "userspace/target/thread.h"

#define QUEUE_WALK_MAX 1024
#define SCANNED_THREADS_MAX 256
/* Thread-local storage, and the outermost frames below it. */
#define STACK_SCAN_SZ (12 * KIB)
#define USER_ADDRESS_MIN (64 * KIB)

void pool_memory_release(struct pool_memory *memory)
{
	array_free(&memory->stack_tops);
}

static uint64_t word_at(const struct pool_memory *memory, uint64_t address)
{
	return process_read_word(memory->node->process, address);
}

static uint32_t count_at(const struct pool_memory *memory, uint64_t address)
{
	uint32_t cnt = 0;

	return process_read(memory->node->process, address, &cnt, sizeof(cnt)) ? cnt : 0;
}

enum work_kind pool_memory_kind(const struct pool_memory *memory, uint64_t done)
{
	enum work_kind kind = 0;

	while (kind < WORK_KIND_CNT && memory->landmarks->done[kind] != done)
		kind++;
	return kind;
}

static bool read_unfinished(const struct pool_memory *memory, uint64_t address,
			    struct uv_work_image *out)
{
	*out = (struct uv_work_image){ 0 };
	return process_read(memory->node->process, address, out, sizeof(*out)) && out->routine &&
	       pool_memory_kind(memory, out->done) != WORK_KIND_CNT;
}

bool pool_memory_is_queued(const struct pool_memory *memory, uint64_t address)
{
	struct uv_work_image work;

	return read_unfinished(memory, address, &work) && work.next != address + WORK_LINKS;
}

static bool has_entries(const struct pool_memory *memory, uint64_t queue)
{
	uint64_t first = word_at(memory, queue);

	return first && first != queue;
}

struct pool_load pool_memory_load(const struct pool_memory *memory)
{
	const struct pool_landmarks *at = memory->landmarks;
	struct pool_load load = { .thread_cnt = count_at(memory, at->thread_cnt) };

	/* Waiting lookups have a placeholder in this queue too. */
	if (!load.thread_cnt || !has_entries(memory, at->queue))
		return load;
	load.lookups_only = count_at(memory, at->idle_cnt) > 0;
	load.is_full = !load.lookups_only ||
		       (has_entries(memory, at->lookup_queue) &&
			count_at(memory, at->running_lookup_cnt) >= (load.thread_cnt + 1) / 2);
	return load;
}

static void walk_queue(const struct pool_memory *memory, uint64_t queue, address_list *out)
{
	uint64_t links = word_at(memory, queue);

	for (size_t step = 0; step < QUEUE_WALK_MAX && links && links != queue; step++) {
		struct uv_work_image work;
		bool is_work = read_unfinished(memory, links - WORK_LINKS, &work);

		/* It has been dequeued since, so its links are stale. */
		if (work.next == links)
			return;
		if (is_work)
			*array_push(out) = links - WORK_LINKS;
		links = work.next;
	}
}

void pool_memory_list_queued(const struct pool_memory *memory, address_list *out)
{
	walk_queue(memory, memory->landmarks->queue, out);
	walk_queue(memory, memory->landmarks->lookup_queue, out);
}

static void find_threads(struct pool_memory *memory)
{
	const struct process *process = memory->node->process;
	pid_list tids = { 0 };

	memory->stack_tops.cnt = 0;
	process_threads(process, &tids);
	array_for_each(tid, &tids)
		if (memory->stack_tops.cnt < SCANNED_THREADS_MAX &&
		    thread_role_find(process, memory->node, *tid) == THREAD_POOL)
			*array_push(&memory->stack_tops) = thread_stack_top(process, *tid);
	array_free(&tids);
}

static bool add_if_running(const struct pool_memory *memory, uint64_t address, address_list *out)
{
	struct uv_work_image work;

	if (!read_unfinished(memory, address, &work) || work.next != address + WORK_LINKS)
		return false;
	array_for_each(known, out)
		if (*known == address)
			return false;
	*array_push(out) = address;
	return true;
}

/* A thread keeps its work, or the links of it, in a register that the first callee saves. */
static void scan_stack(const struct pool_memory *memory, uint64_t top, address_list *out)
{
	uint64_t words[STACK_SCAN_SZ / sizeof(uint64_t)];

	if (!process_read(memory->node->process, top - sizeof(words), words, sizeof(words)))
		return;
	for (size_t i = ARRAY_SIZE(words); i-- > 0;) {
		uint64_t word = words[i];

		if (word % sizeof(word) || word < USER_ADDRESS_MIN || word >= USER_ADDRESS_END ||
		    top - word < sizeof(words))
			continue;
		if (add_if_running(memory, word - WORK_LINKS, out) ||
		    add_if_running(memory, word, out))
			return;
	}
}

void pool_memory_list_running(struct pool_memory *memory, uint32_t thread_cnt, address_list *out)
{
	if (memory->stack_tops.cnt < MIN(thread_cnt, SCANNED_THREADS_MAX))
		find_threads(memory);
	array_for_each(top, &memory->stack_tops)
		scan_stack(memory, *top, out);
}

void pool_memory_read_name(const struct pool_memory *memory, uint64_t address,
			   char out[OPERATION_NAME_SZ])
{
	out[process_read_some(memory->node->process, address, out, OPERATION_NAME_SZ - 1)] = '\0';
}

uint64_t pool_memory_describe(const struct pool_memory *memory, uint64_t address,
			      struct work_facts *out)
{
	struct uv_work_image work, after;
	uint64_t name = 0;

	if (!read_unfinished(memory, address, &work))
		return 0;
	*out = (struct work_facts){ .address = address, .done = work.done };
	switch (pool_memory_kind(memory, work.done)) {
	case WORK_KIND_FILE:
		name = word_at(memory, address + FILE_WORK_PATH);
		out->file_type = count_at(memory, address + FILE_WORK_TYPE);
		out->fd = (int32_t)count_at(memory, address + FILE_WORK_FD);
		break;
	case WORK_KIND_ADDRESS_LOOKUP:
		name = word_at(memory, address + LOOKUP_WORK_HOST);
		break;
	case WORK_KIND_JOB:
		out->job_routine = word_at(memory, address + JOB_WORK_ROUTINE);
		out->job_vtable = word_at(memory, address + JOB_WORK_VTABLE);
		break;
	default:
		break;
	}
	pool_memory_read_name(memory, name, out->name);
	/* If the work ended meanwhile, the name might be any of the target's memory. */
	return read_unfinished(memory, address, &after) && after.done == work.done ? work.loop : 0;
}
