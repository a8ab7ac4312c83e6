#include "userspace/run/pending_survey.h"

#include <stdio.h>

#include "core/clock.h"
#include "core/mask/mask.h"
#include "symbols/libuv/loop.h"
#include "userspace/capture/ebpf/requests/pool_memory.h"
#include "userspace/capture/pending/handles.h"
#include "userspace/capture/pending/waits.h"

#define HEAP_PATIENCE_NS (30 * NS_PER_S)
/* A heap near its limit is hardly ever out of a collection, and a stopped one never leaves it. */
#define COLLECTION_PATIENCE_NS (2 * NS_PER_S)

struct heap_pace {
	uint64_t deadline_ns, progress_ns, last_call_ns;
};

static bool go_on(void *context, uint64_t done_bytes)
{
	struct heap_pace *pace = context;
	uint64_t now_ns = clock_now_ns();

	/* While it waits for a collection, this is called all the time. */
	if (done_bytes || now_ns > pace->last_call_ns + COLLECTION_PATIENCE_NS / 10)
		pace->progress_ns = now_ns;
	pace->last_call_ns = now_ns;
	return now_ns < MIN(pace->deadline_ns, pace->progress_ns + COLLECTION_PATIENCE_NS);
}

static void add_work(struct pool_memory *memory, const struct watched_loop *loop,
		     struct loop_pending *out)
{
	struct work_names *names = work_names_new(memory);
	address_list addresses = { 0 };

	pool_memory_list_running(memory, pool_memory_load(memory).thread_cnt, &addresses);

	size_t running_cnt = addresses.cnt;

	pool_memory_list_queued(memory, &addresses);
	array_for_each(address, &addresses) {
		struct pending_item item = { PENDING_WORK, .cnt = 1,
					     .is_queued =
						     address >= addresses.items + running_cnt };
		struct work_facts work;

		if (pool_memory_describe(memory, *address, &work) != loop->node_loop.address)
			continue;
		work_names_complete(names, &work);

		char *name = must_format("%s%s%s", work_names_get(names, &work).text,
					 work.name[0] ? " " : "", work.name);

		mask_copy(MASK_DATA, item.name, sizeof(item.name), name);
		pending_add(out, item);
		free(name);
	}
	array_free(&addresses);
	work_names_free(names);
}

static void add_thread_pool(const struct watched_loop *loop, struct loop_pending *out)
{
	uint64_t request_cnt = loop_request_cnt(loop_process(loop), loop->node_loop.address);

	array_for_each(item, &out->items)
		if (item->queued_bytes || item->is_connecting)
			request_cnt = saturating_sub(request_cnt, item->cnt);
	if (!request_cnt)
		return;

	struct landmarks landmarks = landmarks_find(loop->owner->node);
	struct pool_memory memory = { loop->owner->node, .landmarks = &landmarks.pool };

	if (landmarks.has_pool)
		add_work(&memory, loop, out);
	else
		pending_add(out, (struct pending_item){ PENDING_WORK, .cnt = request_cnt });
	pool_memory_release(&memory);
}

struct loop_pending pending_survey_take(const struct watched_loop *loop,
					const struct warner *warner)
{
	struct heap_pace pace = { .deadline_ns = clock_now_ns() + HEAP_PATIENCE_NS };
	struct loop_pending out = { .tid = loop->tid };
	struct wait_reader *reader = NULL;
	bool is_partial = false;
	struct diag why;
	int err = wait_reader_open(loop, (struct v8_pace){ go_on, &pace }, &reader, &why)
			  ?: wait_reader_read(reader, DEPTH_WHOLE, &out, &is_partial, &why);

	is_partial |= !handles_list(loop, wait_reader_heap(reader), &out);
	add_thread_pool(loop, &out);
	wait_reader_free(reader);
	pending_sort(&out);
	if (err)
		warner_say(
			warner, WARNING_UNWATCHED,
			"the suspended functions, pools and timers of thread %d are missing, since "
			"its heap could not be read: %s",
			loop->tid, why.message);
	else if (is_partial)
		warner_say(warner, WARNING_UNWATCHED,
			   "thread %d may wait for more than is listed: it changed too fast, had "
			   "too much "
			   "to read in time, or is partly in swap",
			   loop->tid);
	return out;
}
