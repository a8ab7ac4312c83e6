/*
 * The heap shows a pool's queue, and what the driver thinks of each connection. The sockets show
 * what the connections really carry. A queue alone is no fault: under load, every pool has one for
 * a moment, and so does the pool of a loop that is too busy to take up its replies.
 */
#include "userspace/analysis/calls/pool_table.h"

#include "core/text.h"
#include "userspace/analysis/requests/route_table.h"

#define POOLS_MAX 256
#define SPELLS_MAX 256
#define WAITING_ROUTES_MAX 64
/* The sums of calls come each second, and looks four times as often. */
#define RECENT_NS (1250 * NS_PER_MS)
#define LOOK_SLACK_NS (500 * NS_PER_MS)

#define LOOKS_MIN 3
#define FULL_MIN_NS (600 * NS_PER_MS)
#define HANG_NS NS_PER_S
#define HANDED_MIN_CNT 10
#define HANDED_MIN_NS (2 * NS_PER_S)
#define HANDED_PERCENT_MIN 25
#define QUEUE_FACTOR_MAX 50
/* Connections that carry a call for less of their time are not what limits the work. */
#define SERVED_PERCENT_MIN 25
#define STALLED_PERCENT_MAX 25
#define ALWAYS_PERCENT 90

static void pool_free(struct connection_pool *pool)
{
	free(pool->target);
	array_free(&pool->spells);
	array_free(&pool->routes);
	lines_release(&pool->waiters);
	lines_release(&pool->holders);
	lines_release(&pool->handed_to);
	lines_release(&pool->in_transaction.last_calls);
	lines_release(&pool->next_idle.last_calls);
	lines_release(&pool->idle.last_calls);
	lines_release(&pool->idle_while_full.last_calls);
	free(pool);
}

void pool_table_clear(struct pool_table *table)
{
	array_for_each(pool, &table->pools)
		pool_free(*pool);
	array_free(&table->pools);
	table->listed = NULL;
}

struct connection_pool *pool_table_find(const struct pool_table *table, pid_t tid,
					const char *target)
{
	array_for_each(pool, &table->pools)
		if ((*pool)->tid == tid && text_equals((*pool)->target, target))
			return *pool;
	return NULL;
}

/* Where there are too many, one that nothing has waited for makes room for one that matters. */
static struct connection_pool *pool_for(struct pool_table *table, const struct event *event,
					const char *target, bool matters)
{
	struct connection_pool *pool = pool_table_find(table, event->tid, target), **place = NULL;

	if (pool)
		return pool;
	if (table->pools.cnt < POOLS_MAX)
		place = array_push(&table->pools);
	for (size_t i = 0; !place && matters && i < table->pools.cnt; i++) {
		if (table->pools.items[i]->look_cnt || table->pools.items[i]->handed_cnt)
			continue;
		place = &table->pools.items[i];
		pool_free(*place);
	}
	if (!place)
		return NULL;
	return *place = must_new(struct connection_pool, event->pid, event->tid,
				 .target = must_strdup(target));
}

bool pool_is_full_at(const struct connection_pool *pool, uint64_t time_ns)
{
	return pool && pool->look_cnt && time_ns <= pool->full_at_ns + RECENT_NS;
}

bool pool_was_full_within(const struct connection_pool *pool, uint64_t start_ns, uint64_t end_ns)
{
	array_for_each(spell, &pool->spells)
		if (start_ns < spell->end_ns + LOOK_SLACK_NS &&
		    spell->start_ns < end_ns + LOOK_SLACK_NS)
			return true;
	return false;
}

static void accept_look(struct pool_table *table, const struct event *event)
{
	const struct pool_event *look = &event->pool;
	bool is_full = look->waiting_cnt && !look->free_cnt;
	struct connection_pool *pool = pool_for(table, event, look->target ?: "", is_full);
	uint64_t ns = look->duration_ns;

	table->listed = is_full ? pool : NULL;
	if (pool)
		pool->looked_ns = event->time_ns;
	if (!pool || !is_full)
		return;
	if (!pool_is_full_at(pool, event->time_ns) && pool->spells.cnt < SPELLS_MAX)
		array_push(&pool->spells)->start_ns = event->time_ns;
	pool->spells.items[pool->spells.cnt - 1].end_ns = event->time_ns;
	pool->full_ns += pool->full_at_ns == event->time_ns ? 0 : ns;
	pool->full_at_ns = event->time_ns;
	pool->look = *look;
	pool->look.target = NULL;
	pool->look_cnt++;
	pool->longest_queue_cnt = MAX(pool->longest_queue_cnt, look->waiting_cnt);
	pool->waiting_ns += look->waiting_cnt * ns;
	pool->in_use_ns += look->in_use_cnt * ns;
	pool->busy_ns += look->busy_cnt * ns;
	pool->unused_ns += look->unused_cnt * ns;
	pool->opening_ns += look->opening_cnt * ns;
}

static void note_route(struct connection_pool *pool, const char *method, const char *route,
		       uint64_t cnt)
{
	if (!route)
		return;

	struct route_name name = route_name_of(method, route);

	array_for_each(known, &pool->routes) {
		if (route_names_equal(&known->name, &name)) {
			known->cnt = MAX(known->cnt, cnt);
			return;
		}
	}
	if (pool->routes.cnt < WAITING_ROUTES_MAX)
		*array_push(&pool->routes) = (struct waiting_route){ name, MAX(cnt, 1) };
}

static void accept_holders(struct connection_pool *pool, const struct suspended_event *holders)
{
	if (pool->holders_ns != pool->full_at_ns) {
		lines_release(&pool->holders);
		pool->holder_cnt = 0;
		pool->holders_ns = pool->full_at_ns;
	}
	lines_add(&pool->holders, holders->stack, holders->awaits, holders->cnt);
	pool->holder_cnt += holders->cnt;
}

static void accept_waiters(struct connection_pool *pool, const struct suspended_event *waiters)
{
	if (!pool || !waiters->pool)
		return;
	if (waiters->is_holder) {
		accept_holders(pool, waiters);
		return;
	}
	lines_add(&pool->waiters, waiters->stack, waiters->awaits, waiters->cnt);
	note_route(pool, waiters->method, waiters->route, waiters->cnt);
}

static void accept_calls(struct pool_table *table, const struct event *event)
{
	const struct calls_event *calls = &event->calls;
	struct connection_pool *pool = pool_table_find(table, event->tid, calls->name.target);

	if (!pool_is_full_at(pool, event->time_ns) || calls->name.role == ROLE_UPKEEP)
		return;
	if (calls->name.role == ROLE_WAIT) {
		pool->waits_ns += calls->total_ns;
		return;
	}
	pool->call_cnt += calls->name.role == ROLE_QUERY ? calls->cnt : 0;
	pool->transaction_call_cnt += calls->name.role == ROLE_TRANSACTION ? calls->cnt : 0;
	pool->served_ns += calls->total_ns;
	if (calls->cnt)
		pool->called_ns = event->time_ns;
}

static void accept_route_calls(struct pool_table *table, const struct event *event)
{
	const struct call_use_event *use = &event->call_use;
	struct connection_pool *pool =
		use->pool_wait_cnt ? pool_for(table, event, use->name.target, true)
				   : pool_table_find(table, event->tid, use->name.target);

	if (!pool)
		return;
	pool->charged_cnt += use->name.role == ROLE_QUERY ? use->trip_cnt : 0;
	pool->charged_ns += use->total_ns;
	if (!use->pool_wait_cnt)
		return;
	pool->handed_cnt += use->pool_wait_cnt;
	pool->handed_ns += use->pool_wait_ns;
	lines_add(&pool->handed_to, use->name.caller, NULL, use->pool_wait_ns);
	note_route(pool, use->method, use->route, 1);
}

static void add_idle(struct idle_links *sum, const struct idle_links *more)
{
	sum->least_idle_ns =
		sum->cnt ? MIN(sum->least_idle_ns, more->least_idle_ns) : more->least_idle_ns;
	sum->cnt += more->cnt;
	sum->new_cnt += more->new_cnt;
	sum->silent_cnt += more->silent_cnt;
	sum->in_transaction_cnt += more->in_transaction_cnt;
	array_for_each(line, &more->last_calls)
		lines_add(&sum->last_calls, line->stack, line->text, line->weight);
}

static void clear_idle(struct idle_links *idle)
{
	lines_release(&idle->last_calls);
	*idle = (struct idle_links){ 0 };
}

static void note_open_transactions(struct connection_pool *pool, const struct event *event)
{
	const struct idle_links_event *links = &event->idle_links;

	if (pool->in_transaction_ns != event->time_ns)
		clear_idle(&pool->in_transaction);
	pool->in_transaction_ns = event->time_ns;
	pool->in_transaction.cnt += links->in_transaction_cnt;
	if (*links->last.statement)
		lines_add(&pool->in_transaction.last_calls, links->last.caller,
			  links->last.statement, links->in_transaction_cnt);
}

static void accept_idle(struct pool_table *table, const struct event *event)
{
	const struct idle_links_event *links = &event->idle_links;
	struct connection_pool *pool = pool_for(table, event, links->last.target, false);

	if (!pool)
		return;
	if (links->in_transaction_cnt)
		note_open_transactions(pool, event);
	add_idle(&pool->next_idle,
		 &(struct idle_links){ links->cnt, links->new_cnt, links->silent_cnt,
				       links->in_transaction_cnt,
				       .least_idle_ns = links->least_idle_ns });
	if (*links->last.statement)
		lines_add(&pool->next_idle.last_calls, links->last.caller, links->last.statement,
			  links->cnt);
}

/* The loop has listed its idle connections again. */
static void settle_idle(struct connection_pool *pool, uint64_t time_ns)
{
	bool is_full = pool_is_full_at(pool, time_ns) && pool->full_at_ns == pool->looked_ns;

	/* Connections that are closed, as at the process's end, have not come back. */
	if (is_full && pool->was_full && pool->called_ns + RECENT_NS > time_ns)
		pool->returned_cnt += saturating_sub(pool->idle.cnt + pool->next_idle.new_cnt,
						     pool->next_idle.cnt);
	pool->was_full = is_full;
	clear_idle(&pool->idle);
	pool->idle = pool->next_idle;
	pool->next_idle = (struct idle_links){ 0 };
	if (!is_full || (!pool->idle.cnt && pool->called_ns != time_ns))
		return;
	clear_idle(&pool->idle_while_full);
	add_idle(&pool->idle_while_full, &pool->idle);
}

static void accept_of_loop(struct connection_pool *pool, const struct event *event)
{
	const struct request_event *request = &event->request;

	if (event->kind == EVENT_TRAFFIC)
		settle_idle(pool, event->time_ns);
	else if (!pool_is_full_at(pool, event->time_ns))
		return;
	else if (event->kind == EVENT_STALL && event->stall.state != STALL_ONGOING)
		pool->stalled_ns += saturating_sub(event->time_ns, event->stall.start_ns);
	else if (event->kind == EVENT_ROUTE)
		pool->requests_hang |= event->route.oldest_wait_ns >= HANG_NS;
	else if (event->kind == EVENT_REQUEST)
		pool->requests_were_slow |=
			request->breakdown_ns[REQUEST_OTHER_WAIT] > request->duration_ns / 2;
}

void pool_table_accept(struct pool_table *table, const struct event *event)
{
	switch (event->kind) {
	case EVENT_POOL:
		accept_look(table, event);
		break;
	case EVENT_SUSPENDED:
		accept_waiters(table->listed, &event->suspended);
		break;
	case EVENT_CALLS:
		accept_calls(table, event);
		break;
	case EVENT_ROUTE_CALLS:
		accept_route_calls(table, event);
		break;
	case EVENT_IDLE_LINKS:
		accept_idle(table, event);
		break;
	default:
		array_for_each(pool, &table->pools)
			if ((*pool)->tid == event->tid)
				accept_of_loop(*pool, event);
	}
}

/* How often a connection was used. A transaction with no query has two calls. */
static uint64_t use_cnt_of(const struct connection_pool *pool)
{
	return MAX(pool->call_cnt, pool->transaction_call_cnt / 2);
}

/* Little's law gives too little where a connection carries several calls for one wait. */
uint64_t pool_mean_wait_ns(const struct connection_pool *pool)
{
	if (pool->handed_cnt >= HANDED_MIN_CNT)
		return pool->handed_ns / pool->handed_cnt;
	return use_cnt_of(pool) ? MIN(pool->waiting_ns / use_cnt_of(pool), pool->full_ns) : 0;
}

static uint64_t lent_cnt_of(const struct connection_pool *pool)
{
	return saturating_sub(pool->look.in_use_cnt, pool->look.opening_cnt);
}

static bool has_calls_lately(const struct connection_pool *pool)
{
	return pool->called_ns && pool->called_ns + RECENT_NS > pool->full_at_ns;
}

/* Calls to its target go on, so the idle connections may be those of another client. */
static bool are_idle_its_own(const struct connection_pool *pool, uint64_t cnt)
{
	const struct idle_links *idle = &pool->idle_while_full;
	uint64_t other_cnt = lent_cnt_of(pool) - cnt;

	if (other_cnt && cnt < 2)
		return false;
	if (saturating_sub(idle->cnt, idle->silent_cnt) * 2 >= lent_cnt_of(pool))
		return true;
	return other_cnt ? percent_of(pool->served_ns, other_cnt * pool->full_ns) >=
				   SERVED_PERCENT_MIN
			 : pool->requests_hang;
}

uint64_t pool_idle_cnt(const struct connection_pool *pool)
{
	const struct pool_event *look = &pool->look;
	const struct idle_links *idle = &pool->idle_while_full;
	uint64_t cnt = MIN(idle->cnt, saturating_sub(lent_cnt_of(pool), look->busy_cnt));

	/* An HTTP client counts a connection as busy for as long as its response is left unread. */
	if (look->kind == POOL_HTTP_AGENT || look->kind == POOL_UNDICI)
		cnt = MAX(cnt, MIN(saturating_sub(idle->cnt, idle->silent_cnt), lent_cnt_of(pool)));
	if (has_calls_lately(pool))
		return are_idle_its_own(pool, cnt) ? cnt : 0;
	return percent_of(pool->unused_ns, pool->in_use_ns) >= ALWAYS_PERCENT
		       ? MAX(cnt, look->unused_cnt)
		       : cnt;
}

/* Where the heap shows too little of it. A wait far longer than any queue explains was a stall. */
static enum term judge_handing(const struct connection_pool *pool, uint64_t threshold_ns)
{
	bool is_usual = pool->handed_cnt >= HANDED_MIN_CNT && pool->handed_ns >= HANDED_MIN_NS &&
			percent_of(pool->handed_cnt, pool->charged_cnt) >= HANDED_PERCENT_MIN;

	return is_usual && pool_mean_wait_ns(pool) >= threshold_ns &&
			       pool->handed_ns / QUEUE_FACTOR_MAX <= pool->charged_ns
		       ? TERM_BUSY
		       : TERM_NONE;
}

/* Its connections do come back, but not soon enough. */
static enum term judge_turnover(const struct connection_pool *pool, uint64_t open_ns,
				uint64_t threshold_ns)
{
	bool is_silent = pool->idle_while_full.silent_cnt * 2 >= MAX(lent_cnt_of(pool), 1);
	bool is_served =
		percent_of(pool->served_ns + open_ns, pool->in_use_ns) >= SERVED_PERCENT_MIN;
	bool is_busy = pool->busy_ns > pool->in_use_ns / 2;
	bool is_stalled = percent_of(pool->stalled_ns, pool->full_ns) > STALLED_PERCENT_MAX;

	/* A batch job may use a pool as its queue. */
	if (use_cnt_of(pool) && !pool->routes.cnt && !pool->requests_were_slow)
		return TERM_NONE;
	/* Its calls are still out, and may be older than the attach. */
	if (!has_calls_lately(pool) && (open_ns > pool->served_ns || (is_silent && is_busy)))
		return TERM_UNANSWERED;
	/* They are in a protocol that is not known. */
	if (!use_cnt_of(pool)) {
		if (!is_silent && !open_ns && (!pool->requests_were_slow || is_stalled))
			return TERM_NONE;
		return open_ns || is_busy ? TERM_BUSY : TERM_UNKNOWN;
	}
	if (pool_mean_wait_ns(pool) < threshold_ns)
		return TERM_NONE;
	if (pool->unused_ns > pool->in_use_ns / 2 ||
	    MAX(pool->served_ns + open_ns, pool->busy_ns) < pool->in_use_ns / 2)
		return is_stalled ? TERM_NONE : TERM_HELD;
	return is_served ? TERM_BUSY : TERM_NONE;
}

/* Its connections are idle, and do not come back. */
static enum term judge_idle(const struct connection_pool *pool, uint64_t idle_cnt)
{
	if (pool->holder_cnt * 2 > lent_cnt_of(pool) &&
	    pool->holders_ns >= pool->spells.items[pool->spells.cnt - 1].start_ns)
		return TERM_DEADLOCKED;
	return pool->look.unused_cnt || pool->idle_while_full.silent_cnt < idle_cnt ? TERM_LEAKED
										    : TERM_SILENT;
}

enum term pool_judge(const struct connection_pool *pool, struct open_calls open,
		     uint64_t threshold_ns)
{
	uint64_t idle_cnt = pool_idle_cnt(pool), waits_ns = pool->waits_ns + open.waits_ns;

	if (pool->look_cnt < LOOKS_MIN || pool->full_ns < FULL_MIN_NS)
		return pool->looked_ns && !pool->look_cnt ? TERM_NONE
							  : judge_handing(pool, threshold_ns);
	if (pool->opening_ns * 2 >= pool->in_use_ns && !pool->call_cnt)
		return TERM_OPENING;
	if (idle_cnt * 2 >= MAX(lent_cnt_of(pool), 1) && pool->returned_cnt * 2 < idle_cnt &&
	    pool->stalled_ns < pool->full_ns / 2)
		return judge_idle(pool, idle_cnt);
	if (waits_ns > pool->in_use_ns / 2 && waits_ns > pool->served_ns + open.served_ns)
		return TERM_LISTENING;
	return judge_turnover(pool, open.served_ns, threshold_ns);
}
