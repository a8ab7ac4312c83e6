#include "userspace/run/wait_watch.h"

#include "core/hash.h"
#include "userspace/capture/pending/lookout.h"

#define UNSEEN_WAIT_MIN_NS (30 * NS_PER_MS)
/* Requests that hung before the attach send no event. They are looked for in a loop this quiet. */
#define QUIET_SPAN_NS (500 * NS_PER_MS)
#define QUIET_REQUESTS_MAX 20
/* And in a busy one, if this many connections to one target have been silent since the attach. */
#define SILENT_LINKS_MIN 2

struct known_loop {
	UT_hash_handle hh;
	pid_t tid;
	uint64_t judged_at_ns; /* UINT64_MAX once it has been */
	uint64_t request_cnt;
	bool was_glanced_at;
};

struct wait_watch {
	struct catalog *catalog;
	const struct event_sink *sink;
	struct lookout *lookout;
	struct known_loop *loops;
	uint64_t sent_ns; /* the time of the last look or watermark */
};

struct wait_watch *wait_watch_new(struct catalog *catalog, const struct event_sink *sink)
{
	return must_new(struct wait_watch, catalog, sink, .lookout = lookout_new());
}

void wait_watch_free(struct wait_watch *watch)
{
	if (!watch)
		return;
	lookout_free(watch->lookout);
	hash_free_all(watch->loops, free);
	free(watch);
}

static const char *text_or_null(const char *text)
{
	return text[0] ? text : NULL;
}

static void send_waiters(const struct wait_watch *watch, struct event event, enum pool_kind pool,
			 const struct pending_item *item)
{
	const struct frame **frames =
		must_calloc(item->stack.cnt + 1, sizeof(const struct frame *));
	uint64_t left_cnt = item->cnt;

	catalog_claim(watch->catalog, NAME_CLAIM_OF_IO);
	for (size_t i = 0; i < item->stack.cnt; i++)
		frames[i] = catalog_frame(watch->catalog, item->stack.frames[i]);
	catalog_claim(watch->catalog, (struct name_claim){ 0 });

	const struct suspended_event common = { pool, .stack = { frames, item->stack.cnt },
						.awaits = text_or_null(item->awaits),
						.is_holder = item->is_holder };

	event.kind = EVENT_SUSPENDED;
	array_for_each(request, &item->requests) {
		event.suspended = common;
		event.suspended.cnt = (uint32_t)request->cnt;
		event.suspended.method = text_or_null(request->method);
		event.suspended.route = request->route;
		event_send(watch->sink, &event);
		left_cnt -= request->cnt;
	}
	event.suspended = common;
	event.suspended.cnt = (uint32_t)left_cnt;
	if (left_cnt && pool != POOL_NONE)
		event_send(watch->sink, &event);
	free(frames);
}

/* Only a part of a long queue is read, and a walk meets the rest as if they were in none. */
static bool is_line_of_pool(const struct loop_pending *found, const struct frame *frame)
{
	array_for_each(item, &found->items)
		if (item->pool_number && item->frame == frame)
			return true;
	return false;
}

/* Those of one pool, or with NULL of none. */
static void send_all_waiters(const struct wait_watch *watch, struct event event,
			     const struct loop_pending *found, const struct pending_item *pool)
{
	array_for_each(item, &found->items)
		if (item->kind <= PENDING_CALLBACK &&
		    (pool ? item->pool_number == pool->pool_number
			  : item->requests.cnt && !is_line_of_pool(found, item->frame)))
			send_waiters(watch, event, pool ? pool->pool.kind : POOL_NONE, item);
}

static void send_look(struct wait_watch *watch, const struct pool_look *look)
{
	/* A watermark says that nothing earlier will follow. */
	watch->sent_ns = MAX(look->time_ns, watch->sent_ns + 1);

	struct event event = { EVENT_POOL, watch->sent_ns, look->pid, look->found.tid,
			       .process_start_ticks = look->start_ticks };

	array_for_each(item, &look->found.items) {
		if (item->kind != PENDING_POOL)
			continue;
		event.pool = item->pool;
		event.pool.target = text_or_null(item->name);
		event.pool.duration_ns = look->duration_ns;
		event_send(watch->sink, &event);
		send_all_waiters(watch, event, &look->found, item);
	}
	send_all_waiters(watch, event, &look->found, NULL);
}

static void send_looks(struct wait_watch *watch, uint64_t until_ns)
{
	struct pool_look look;

	while (lookout_take(watch->lookout, until_ns, &look)) {
		if (hash_find(watch->loops, tid, look.found.tid))
			send_look(watch, &look);
		pending_release(&look.found);
	}
}

/* The wait for a pool may also have been put down to the calls of those who held it. */
static bool has_waited(const struct request_event *request)
{
	const uint64_t *parts_ns = request->breakdown_ns;
	uint64_t waited_ns = parts_ns[REQUEST_OTHER_WAIT] + parts_ns[REQUEST_IO];

	return parts_ns[REQUEST_OTHER_WAIT] >= UNSEEN_WAIT_MIN_NS ||
	       waited_ns >= MAX(UNSEEN_WAIT_MIN_NS, request->duration_ns / 2);
}

static void glance_once(struct wait_watch *watch, struct known_loop *loop,
			const struct event *event)
{
	if (!loop->was_glanced_at)
		lookout_wish(watch->lookout, event, WISH_IF_REQUESTS_ARE_OPEN);
	loop->was_glanced_at = true;
}

static void accept_of_loop(struct wait_watch *watch, struct known_loop *loop,
			   const struct event *event)
{
	if (event->kind == EVENT_LOOP_END) {
		send_looks(watch, event->time_ns);
		lookout_wish(watch->lookout, event, WISH_NONE);
		HASH_DEL(watch->loops, loop);
		free(loop);
	} else if (event->kind == EVENT_REQUEST) {
		if (event->request.outcome != REQUEST_UNFINISHED && has_waited(&event->request))
			lookout_wish(watch->lookout, event, WISH_LOOK);
	} else if (event->kind == EVENT_ROUTE) {
		loop->request_cnt += event->route.cnt;
		if (event->route.overdue_cnt)
			lookout_wish(watch->lookout, event, WISH_LOOK);
	} else if (event->kind == EVENT_IDLE_LINKS) {
		if (event->idle_links.silent_cnt >= SILENT_LINKS_MIN)
			glance_once(watch, loop, event);
	} else if (event->time_ns >= loop->judged_at_ns) {
		loop->judged_at_ns = UINT64_MAX;
		if (loop->request_cnt <= QUIET_REQUESTS_MAX)
			glance_once(watch, loop, event);
	}
}

void wait_watch_accept(struct wait_watch *watch, const struct event *event)
{
	struct known_loop *loop;

	switch (event->kind) {
	case EVENT_WATERMARK:
		send_looks(watch, event->time_ns);
		watch->sent_ns = MAX(watch->sent_ns, event->time_ns);
		break;
	case EVENT_LOOP:
		loop = must_new(struct known_loop, .tid = event->tid,
				.judged_at_ns = event->time_ns + QUIET_SPAN_NS);
		HASH_ADD_INT(watch->loops, tid, loop);
		break;
	case EVENT_LOOP_END:
	case EVENT_REQUEST:
	case EVENT_ROUTE:
	case EVENT_IDLE_LINKS:
	case EVENT_TRAFFIC:
		loop = hash_find(watch->loops, tid, event->tid);
		if (loop)
			accept_of_loop(watch, loop, event);
		break;
	default:
		break;
	}
}
