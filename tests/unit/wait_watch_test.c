/* When --requests looks at pools, and the events that it sends, on a real Node. */
#include "userspace/run/wait_watch.h"

#include <unistd.h>

#include "core/text.h"
#include "tests/unit/support/live_heap.h"
#include "tests/unit/support/unit.h"

#define PATIENCE_NS (30 * NS_PER_S)
#define WATERMARK_GAP_US 20000

struct watched_heap {
	struct live_heap heap;
	struct catalog *catalog;
	struct event_sink sink;
	struct wait_watch *watch;
	uint64_t watermark_ns;
	enum pool_kind last_kind;
	unsigned int kind_bits;
	struct pool_event pg;
	size_t pg_look_cnt, pg_waiter_cnt;
};

static void note_event(void *context, const struct event *event)
{
	struct watched_heap *watched = context;

	assert_true(event->time_ns > watched->watermark_ns);
	assert_int_equal(event->tid, watched->heap.child.pid);
	if (event->kind == EVENT_POOL) {
		watched->last_kind = event->pool.kind;
		watched->kind_bits |= 1U << event->pool.kind;
		watched->pg_look_cnt += event->pool.kind == POOL_PG;
		watched->pg = event->pool.kind == POOL_PG ? event->pool : watched->pg;
		return;
	}
	assert_int_equal(event->suspended.pool, watched->last_kind);
	if (event->suspended.pool != POOL_PG)
		return;
	assert_string_equal(stack_caller(event->suspended.stack)->name, "waiter");
	assert_string_equal(event->suspended.awaits, "new Promise()");
	watched->pg_waiter_cnt += event->suspended.cnt;
}

static void send(struct watched_heap *watched, struct event event)
{
	event.time_ns = clock_now_ns();
	event.pid = event.tid = watched->heap.child.pid;
	event.process_start_ticks = process_start_ticks(watched->heap.process);
	wait_watch_accept(watched->watch, &event);
	if (event.kind == EVENT_WATERMARK)
		watched->watermark_ns = event.time_ns;
}

static size_t own_thread_cnt(void)
{
	struct process *self;
	struct diag d;

	assert_int_equal(process_open(getpid(), &self, &d), 0);

	size_t cnt = process_thread_cnt(self);

	process_free(self);
	return cnt;
}

static int watch_first(char *version)
{
	/* The budget for walks is the whole program's, and a second one might have to wait for it.
	 */
	static bool is_done;

	if (is_done)
		return 0;
	is_done = true;

	struct watched_heap watched = {
		live_heap_of(version, "tests/unit/programs/waiting.js"),
		catalog_new(),
		.sink = { note_event, &watched },
	};
	struct event request = { EVENT_REQUEST, .request.duration_ns = NS_PER_S };
	size_t thread_cnt = own_thread_cnt();

	watched.watch = wait_watch_new(watched.catalog, &watched.sink);
	send(&watched, (struct event){ .kind = EVENT_LOOP });
	request.request.breakdown_ns[REQUEST_OWN] = NS_PER_S;
	send(&watched, request);
	send(&watched, (struct event){ EVENT_ROUTE, .route.cnt = 1000 });
	assert_in_range(own_thread_cnt(), 1, thread_cnt);

	request.request.breakdown_ns[REQUEST_OTHER_WAIT] = NS_PER_S;
	for (uint64_t end_ns = clock_now_ns() + PATIENCE_NS;
	     watched.pg_look_cnt < 2 && clock_now_ns() < end_ns; usleep(WATERMARK_GAP_US)) {
		send(&watched, request);
		send(&watched, (struct event){ .kind = EVENT_WATERMARK });
	}
	assert_true(watched.pg_look_cnt >= 2);
	assert_int_equal(watched.pg_waiter_cnt, watched.pg_look_cnt);
	assert_int_equal(watched.kind_bits, 1U << POOL_PG | 1U << POOL_MYSQL2 | 1U << POOL_MONGODB |
						    1U << POOL_HTTP_AGENT);
	assert_int_equal(watched.pg.limit, 1);
	assert_int_equal(watched.pg.in_use_cnt, 1);
	assert_int_equal(watched.pg.unused_cnt, 1);
	assert_int_equal(watched.pg.waiting_cnt, 1);

	send(&watched, (struct event){ .kind = EVENT_LOOP_END });
	wait_watch_free(watched.watch);
	catalog_free(watched.catalog);
	live_heap_end(&watched.heap);
	return 0;
}

static void pools_are_looked_at_only_once_a_request_has_waited(void **state)
{
	(void)state;
	assert_int_equal(official_node_each(watch_first), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(pools_are_looked_at_only_once_a_request_has_waited),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
