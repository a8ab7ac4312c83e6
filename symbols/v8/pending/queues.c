/* Reads those who wait in a queue: the waiters of each pool, and Node's timers. */
#include "core/clock.h"
#include "symbols/v8/pending/holders.h"
#include "symbols/v8/pending/pools.h"
#include "symbols/v8/pending/scan.h"

#define ATTEMPT_CNT 8
#define POOLS_MAX 256
#define POOL_READ_CNT 40000
#define WAITER_READ_CNT 5000
#define QUEUES_CPU_MAX_NS (500 * NS_PER_MS)
/* Those at the head of a busy queue are served before they have been read. */
#define COPIED_PER_READ 4
#define HOLDERS_CPU_MAX_NS (20 * NS_PER_MS)
#define SEARCHED_WAITERS_MAX 256
#define READINGS_PER_HOLDER_SEARCH 4
#define TIMER_READ_CNT 400
#define TIMERS_CPU_MAX_NS (300 * NS_PER_MS)

/* False if a collection has spoiled it. */
static bool add_waiter(struct scan *scan, uint64_t waiter, uint32_t pool)
{
	struct v8_pending *reader = scan->reader;
	struct chain_walk walk = { 0 };
	struct request_tally request;

	pending_begin(reader, WAITER_READ_CNT);
	chain_from_waiter(reader, waiter, &walk);
	v8_values_allow(reader->values, WAITER_READ_CNT);
	chain_find_request(reader, walk.start, 0, &request);
	if (!pending_end(reader))
		return false;

	struct scanned_wait *added = walk.chain.cnt ? scan_add_wait(scan, &walk) : NULL;

	if (added) {
		added->wait.pool = pool;
		added->wait.request = scan_add_request(scan, &request);
		scan_add_links(scan, &walk);
	}
	return true;
}

/* Of the pool as it is now, since a collection may have moved its queue. */
static bool copy_queue(struct v8_pending *reader, uint64_t object, uint64_t identity,
		       size_t max_cnt, struct list_copy *out)
{
	struct pool_readings pools;

	out->cnt = 0;
	pending_begin(reader, POOL_READ_CNT);
	pools_read(reader, object, &pools);
	for (size_t i = 0; i < pools.cnt; i++)
		if (pools.items[i].pool.identity == identity)
			pool_read_waiters(reader, &pools.items[i], max_cnt, out);
	return pending_end(reader);
}

/* For the pool that was added last. */
static void add_waiters(struct scan *scan, uint64_t object, size_t max_cnt, uint64_t deadline_ns)
{
	uint32_t number = (uint32_t)scan->out->pools.cnt;
	const struct v8_pool *pool = &scan->out->pools.items[number - 1];
	struct list_copy queue;
	size_t done_cnt = 0;

	for (int attempt = 0; attempt < ATTEMPT_CNT && scan_goes_on(scan); attempt++) {
		if (!copy_queue(scan->reader, object, pool->identity, max_cnt * COPIED_PER_READ,
				&queue))
			continue;

		size_t cnt = MIN(queue.cnt, max_cnt);

		while (done_cnt < cnt && clock_cpu_ns() < deadline_ns &&
		       add_waiter(scan, queue.items[queue.cnt - 1 - done_cnt], number))
			done_cnt++;
		if (done_cnt >= cnt || clock_cpu_ns() >= deadline_ns)
			return;
	}
}

/* Only where nobody is served, and not at each reading: a queue may be long. */
static bool is_time_to_find_holders(struct v8_pending *reader, const struct pool_reading *pool,
				    const struct list_copy *queue)
{
	struct queue_head *head = &reader->queue_heads[pool->pool.identity % QUEUE_HEAD_CNT];

	if (!queue->cnt)
		return false;
	*head = (struct queue_head){ queue->items[0],
				     head->waiter == queue->items[0] ? head->still_cnt + 1 : 0 };
	return head->still_cnt % READINGS_PER_HOLDER_SEARCH == 1;
}

/* Adds the waiters that hold one of its connections. Those are mostly among the oldest. */
static void add_holders(struct scan *scan, const struct pool_reading *pool, uint32_t number)
{
	struct v8_pending *reader = scan->reader;
	uint64_t deadline_ns = clock_cpu_ns() + HOLDERS_CPU_MAX_NS;
	struct list_copy queue, connections;

	pool_read_waiters(reader, pool, 1, &queue);
	if (!is_time_to_find_holders(reader, pool, &queue))
		return;
	pool_read_connections(reader, pool, &connections);
	pool_read_waiters(reader, pool, SEARCHED_WAITERS_MAX, &queue);
	for (size_t i = 0; i < queue.cnt && connections.cnt && clock_cpu_ns() < deadline_ns; i++) {
		struct chain_walk walk = { 0 };

		v8_values_allow(reader->values, WAITER_READ_CNT);
		chain_from_waiter(reader, queue.items[i], &walk);

		struct scanned_wait *added = chain_holds_one_of(reader, &walk, &connections)
						     ? scan_add_wait(scan, &walk)
						     : NULL;

		if (added) {
			added->wait.pool = number;
			added->wait.is_holder = true;
		}
	}
}

/* For those of the object's pools that were added from `first` on, and are full but idle. */
static void look_for_deadlocks(struct scan *scan, uint64_t object, size_t first)
{
	for (size_t at = first; at < scan->out->pools.cnt; at++) {
		const struct v8_pool *known = &scan->out->pools.items[at];
		size_t wait_cnt = scan->waits.cnt;
		struct pool_readings pools;

		if (!known->state.waiting_cnt || known->state.unused_cnt < known->state.in_use_cnt)
			continue;
		pending_begin(scan->reader, POOL_READ_CNT);
		pools_read(scan->reader, object, &pools);
		for (size_t i = 0; i < pools.cnt; i++)
			if (pools.items[i].pool.identity == known->identity)
				add_holders(scan, &pools.items[i], (uint32_t)at + 1);
		if (!pending_end(scan->reader))
			scan->waits.cnt = wait_cnt;
	}
}

/* False if no pool lies there any more. */
static bool add_pools(struct scan *scan, uint64_t object, size_t waiters_max, uint64_t deadline_ns)
{
	struct pool_readings pools;
	size_t first = scan->out->pools.cnt;
	bool is_read = false, is_pool = true;

	for (int attempt = 0; attempt < ATTEMPT_CNT && !is_read && scan_goes_on(scan); attempt++) {
		pending_begin(scan->reader, POOL_READ_CNT);
		is_pool = pools_read(scan->reader, object, &pools);
		is_read = pending_end(scan->reader);
	}
	for (size_t i = 0; is_read && i < pools.cnt && scan->out->pools.cnt < POOLS_MAX; i++) {
		*array_push(&scan->out->pools) = pools.items[i].pool;
		if (pools.items[i].pool.state.waiting_cnt)
			add_waiters(scan, object, waiters_max, deadline_ns);
	}
	/* A reading of every waiter would list the holders twice. */
	if (waiters_max < LIST_ITEMS_MAX)
		look_for_deadlocks(scan, object, first);
	return is_pool || !is_read;
}

bool scan_pools(struct scan *scan, size_t waiters_max)
{
	uint64_t deadline_ns = clock_cpu_ns() + QUEUES_CPU_MAX_NS;
	sighting_list *pools = &scan->reader->pools;
	size_t cnt = pools->cnt;

	pools->cnt = 0;
	for (size_t i = 0; i < cnt; i++)
		if (add_pools(scan, pools->items[i].word, waiters_max, deadline_ns))
			pools->items[pools->cnt++] = pools->items[i];
	return pools->cnt == cnt;
}

static void add_timer(struct scan *scan, uint64_t timer)
{
	struct v8_pending *reader = scan->reader;
	struct chain_walk walk = { 0 };

	chain_from_callback(reader, value_at(reader, timer, "_onTimeout"), &walk);

	struct scanned_wait *added = scan_add_wait(scan, &walk);

	if (!added)
		return;
	added->call = 0;
	added->wait.is_timer = true;
	added->wait.repeats = value_is_truthy(reader, value_at(reader, timer, "_repeat"));
	added->wait.delay_ms = value_number(reader, value_at(reader, timer, "_idleTimeout"));
	added->wait.started_ms = value_number(reader, value_at(reader, timer, "_idleStart"));
}

/* A ring that starts at the list's own object. False if it has changed or moved meanwhile. */
static bool add_timer_list(struct scan *scan, uint64_t list, uint64_t deadline_ns)
{
	struct v8_pending *reader = scan->reader;
	uint64_t timer;

	pending_begin(reader, TIMER_READ_CNT);
	for (timer = value_at(reader, list, "_idleNext");
	     timer != list && timer != V8_NO_VALUE && clock_cpu_ns() < deadline_ns;
	     timer = value_at(reader, timer, "_idleNext")) {
		if (value_is_truthy(reader, value_at(reader, timer, "@refed")))
			add_timer(scan, timer);
		v8_values_allow(reader->values, TIMER_READ_CNT);
	}
	return pending_end(reader) && timer != V8_NO_VALUE;
}

void scan_timers(struct scan *scan)
{
	uint64_t deadline_ns = clock_cpu_ns() + TIMERS_CPU_MAX_NS;

	array_for_each(list, &scan->timer_lists) {
		size_t cnt = scan->waits.cnt;
		bool is_read = false;

		for (int attempt = 0; attempt < ATTEMPT_CNT && !is_read && scan_goes_on(scan) &&
				      sighting_holds(scan->reader, *list);
		     attempt++) {
			is_read = add_timer_list(scan, list->word, deadline_ns);
			if (!is_read)
				scan->waits.cnt = cnt;
		}
		scan->out->is_partial |= !is_read && !sighting_holds(scan->reader, *list);
		if (clock_cpu_ns() >= deadline_ns) {
			scan->out->is_partial = true;
			return;
		}
	}
}
