#include "userspace/capture/pending/waits.h"

#include <errno.h>

#include "core/clock.h"
#include "core/text.h"
#include "symbols/libuv/loop.h"
#include "userspace/capture/pending/awaited.h"
#include "userspace/target/listening_ports.h"
#include "userspace/target/thread.h"
#include "userspace/target/unix_sockets.h"

#define OPEN_ATTEMPT_CNT 3
/* Each takes a search of the kernel's table of sockets. */
#define TARGETS_MAX 32
/* A thread's start is known only in ticks of the kernel. */
#define START_ERROR_NS (20 * NS_PER_MS)
#define TARGET_LIFE_NS (30 * NS_PER_S)

struct pool_target {
	uint64_t pool; /* its identity */
	char peer[PENDING_TEXT_SZ];
};

struct wait_reader {
	const struct watched_loop *loop;
	struct v8_pending *heap;
	uint64_t timer_base_ms; /* 0: unknown */
	ARRAY_OF(struct pool_target) targets;
	uint64_t targets_expire_ns;
};

static uint64_t find_timer_base_ms(const struct watched_loop *loop)
{
	struct thread_facts thread = { 0 };

	thread_facts_read(loop_process(loop), loop->tid, &thread);

	uint64_t age_ns = clock_wall_ns() - thread.start_wall_ns + START_ERROR_NS;
	uint64_t now_ns = clock_now_ns();

	if (!thread.start_wall_ns)
		return 0;
	return loop_timer_base_ms(loop_process(loop), loop->node_loop.address,
				  saturating_sub(now_ns, age_ns) / NS_PER_MS, now_ns / NS_PER_MS);
}

int wait_reader_open(const struct watched_loop *loop, struct v8_pace pace, struct wait_reader **out,
		     struct diag *d)
{
	const struct v8_heap_source source = { loop->owner->node->node, loop->owner->layout,
					       loop_process(loop),	loop->node_loop.isolate,
					       loop->node_loop.stack,	pace };
	struct v8_pending *heap = NULL;
	int err = -EAGAIN;

	if (!loop->reader)
		return diag_fail(d, -ENOTSUP, "its V8 Isolate cannot be read");
	for (int attempt = 0; attempt < OPEN_ATTEMPT_CNT && err == -EAGAIN; attempt++)
		err = v8_pending_open(&source, v8_reader_offsets(loop->reader), &heap, d);
	if (err)
		return err;
	*out = must_new(struct wait_reader, loop, heap, .timer_base_ms = find_timer_base_ms(loop));
	return 0;
}

void wait_reader_free(struct wait_reader *reader)
{
	if (!reader)
		return;
	array_free(&reader->targets);
	v8_pending_free(reader->heap);
	free(reader);
}

struct v8_pending *wait_reader_heap(const struct wait_reader *reader)
{
	return reader ? reader->heap : NULL;
}

static const char *target_of(struct wait_reader *reader, const struct v8_pool *pool)
{
	array_for_each(known, &reader->targets)
		if (known->pool == pool->identity)
			return known->peer;
	if (!pool->socket_fd || reader->targets.cnt == TARGETS_MAX)
		return "";

	const struct node_process *node = reader->loop->owner->node;
	struct pool_target *target = array_push(&reader->targets);

	*target = (struct pool_target){ .pool = pool->identity };
	if (!tcp_peer_find(node, (int)pool->socket_fd, target->peer, sizeof(target->peer)))
		unix_socket_path(node, (int)pool->socket_fd, target->peer, sizeof(target->peer));
	return target->peer;
}

static void add_pools(struct wait_reader *reader, const struct v8_waits *waits,
		      struct loop_pending *out)
{
	if (clock_now_ns() >= reader->targets_expire_ns) {
		reader->targets.cnt = 0;
		reader->targets_expire_ns = clock_now_ns() + TARGET_LIFE_NS;
	}
	array_for_each(pool, &waits->pools) {
		struct pending_item item = { PENDING_POOL, 1,
					     .pool_number =
						     (uint32_t)(pool - waits->pools.items) + 1,
					     .pool = pool->state };

		text_copy_valid(item.name, sizeof(item.name), target_of(reader, pool));
		pending_add(out, item);
	}
}

/* Sets the item's stack and its frame. Returns whether that is a callback's. */
static bool name_chain(const struct watched_loop *loop, const struct v8_chain *chain,
		       struct pending_item *item)
{
	const struct frame **frames = must_calloc(chain->cnt + 1, sizeof(const struct frame *));
	bool is_callback = false;

	for (size_t i = 0; i < chain->cnt; i++) {
		const struct frame *named[V8_INLINE_MAX];

		frames[i] = namer_generated(loop->owner->namer, loop->reader,
					    &(struct v8_frame){ .ids = &chain->calls[i] }, named)
				    ? named[0]
				    : frame_unnamed(FRAME_JS);
	}
	item->stack = (struct stack){ frames, chain->cnt };
	item->frame = stack_caller(item->stack) ?: frames[0];
	for (size_t i = chain->cnt; i--;)
		if (frames[i] == item->frame)
			is_callback = chain->calls[i].bytecode_offset == V8_AT_START;
	return is_callback;
}

static void add_wait(const struct wait_reader *reader, const struct v8_waits *waits,
		     const struct v8_wait *wait, struct loop_pending *out)
{
	struct pending_item item = { .cnt = wait->cnt,
				     .life = wait->life,
				     .pool_number = wait->pool,
				     .is_holder = wait->is_holder };

	/* One that a request still waits for is why that request hangs. */
	if (wait->life == LIFE_UNREACHABLE && !wait->request) {
		out->garbage_cnt += wait->cnt;
		return;
	}

	bool is_callback = name_chain(reader->loop, &waits->chains.items[wait->chain], &item);

	item.kind = wait->is_timer ? PENDING_TIMER : is_callback ? PENDING_CALLBACK : PENDING_ASYNC;
	if (item.frame && !is_callback)
		awaited_expression(item.frame->source_text, item.awaits, sizeof(item.awaits));
	if (wait->is_timer) {
		item.repeats = wait->repeats;
		item.delay_ms = item.shortest_delay_ms = wait->delay_ms;
		if (reader->timer_base_ms)
			item.age_ns = saturating_sub(clock_now_ns(),
						     (reader->timer_base_ms + wait->started_ms) *
							     NS_PER_MS);
	}
	pending_add_requests(pending_add(out, item),
			     wait->request ? &waits->requests.items[wait->request - 1] : NULL,
			     wait->cnt);
}

int wait_reader_read(struct wait_reader *reader, enum v8_pending_depth depth,
		     struct loop_pending *out, bool *is_partial, struct diag *d)
{
	const struct watched_loop *loop = reader->loop;
	struct v8_waits waits = { 0 };
	uint64_t swapped_bytes = 0;
	int err = process_avoid_swap(loop->owner->node->process, &swapped_bytes, d);

	if (err)
		return err;
	err = v8_pending_read(reader->heap, depth, &waits);
	*is_partial = waits.is_partial || swapped_bytes;
	if (err) {
		diag_fail(d, err, "%s",
			  err == -ECANCELED ? "it ended, stayed in a collection, or took too long"
					    : "collections kept moving its objects");
	} else {
		namer_begin_batch(loop->owner->namer);
		v8_reader_begin_batch(loop->reader);
		add_pools(reader, &waits, out);
		array_for_each(wait, &waits.waits)
			add_wait(reader, &waits, wait, out);
	}
	v8_waits_release(&waits);
	return err;
}
