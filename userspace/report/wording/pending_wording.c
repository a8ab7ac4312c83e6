#include "userspace/report/wording/pending_wording.h"

#include "core/clock.h"
#include "userspace/report/wording/format.h"

#define ROUTES_MAX 3

/* What it is, and the words that lead to its name. */
static const struct {
	const char *noun, *before_name;
} handle_words[PENDING_KIND_CNT] = {
	[PENDING_WORK] = { "work in the thread pool", ": " },
	[PENDING_SERVER] = { "server", " on " },
	[PENDING_ACCEPTED] = { "incoming connection", " on " },
	[PENDING_SOCKET] = { "connection", " to " },
	[PENDING_CHILD] = { "child process", " " },
	[PENDING_TIMER] = { "timer" },
	[PENDING_IMMEDIATE] = { "setImmediate" },
	[PENDING_PORT] = { "worker, message port or addon's thread" },
	[PENDING_PIPE] = { "pipe or Unix socket", ": " },
	[PENDING_TERMINAL] = { "terminal that is read from" },
	[PENDING_UDP] = { "UDP socket" },
	[PENDING_WATCHER] = { "file watcher" },
	[PENDING_HANDLE] = { "other handle of libuv" },
};

static char *name_pool(const struct pending_item *pool)
{
	return must_format("%s%s%s%s", pool_kind_name(pool->pool.kind),
			   pool->pool.kind == POOL_GENERIC ? "" : " pool",
			   pool->name[0] ? " for " : "", pool->name);
}

static char *describe_call(const struct loop_pending *loop, const struct pending_item *item)
{
	const struct pending_item *pool = pending_pool_of(loop, item);
	char *text = item->awaits[0]		   ? must_format("awaiting %s", item->awaits)
		     : item->kind == PENDING_ASYNC ? must_strdup("suspended")
		     : pool			   ? must_strdup("a callback")
						   : must_strdup("a callback of then()");

	if (pool)
		text = format_join(text, ", in the queue of the ", name_pool(pool));
	if (item->life == LIFE_UNREACHABLE)
		format_append(&text, ", and nothing can resume it");
	if (item->life == LIFE_UNSURE && !item->requests.cnt)
		format_append(&text, " (unless it is garbage that has not been collected)");
	return text;
}

static char *describe_pool(const struct pending_item *item)
{
	const struct pool_event *pool = &item->pool;
	const struct {
		uint32_t cnt;
		const char *state;
	} parts[] = { { pool->busy_cnt, "with a call under way" },
		      { pool->unused_cnt, "doing nothing" },
		      { pool->opening_cnt, "still connecting" } };
	char *text = name_pool(item), *states = NULL;

	format_append(&text, ": %u", pool->in_use_cnt);
	if (pool->limit)
		format_append(&text, " of %u", pool->limit);
	format_append(&text, " in use");
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		if (parts[i].cnt)
			format_append(&states, "%s%u %s", states ? ", " : "", parts[i].cnt,
				      parts[i].state);
	if (states)
		format_append(&text, " (%s)", states);
	free(states);
	return format_append(&text, ", %u free, %s waiting", pool->free_cnt,
			     format_count(pool->waiting_cnt).text);
}

static char *describe_timer(const struct pending_item *item)
{
	char *text = must_strdup(item->repeats ? "interval of " : "timer of ");

	if (item->shortest_delay_ms < item->delay_ms)
		format_append(&text, "%s to ",
			      format_duration(item->shortest_delay_ms * NS_PER_MS).text);
	return format_append(&text, "%s", format_duration(item->delay_ms * NS_PER_MS).text);
}

char *pending_wording_what(const struct loop_pending *loop, const struct pending_item *item)
{
	if (item->kind <= PENDING_CALLBACK)
		return describe_call(loop, item);
	if (item->kind == PENDING_POOL)
		return describe_pool(item);
	if (item->delay_ms)
		return describe_timer(item);

	char *text = must_strdup(handle_words[item->kind].noun);
	bool names_client =
		item->kind == PENDING_ACCEPTED && item->queued_bytes && strchr(item->name, ':');

	if (item->name[0])
		format_append(&text, "%s%s",
			      names_client ? " from " : handle_words[item->kind].before_name ?: " ",
			      item->name);
	if (item->child_pid > 0)
		format_append(&text, item->cnt == 1 ? ", pid %d" : ", such as pid %d",
			      item->child_pid);
	if (item->is_connecting)
		format_append(&text, ", still connecting");
	if (item->is_responding)
		format_append(&text, ", whose response has begun");
	if (item->is_queued)
		format_append(&text, ", waiting for a free thread");
	if (item->queued_bytes)
		format_append(&text, ", with %s waiting to be sent",
			      format_bytes(item->queued_bytes).text);
	return text;
}

char *pending_wording_requests(const struct pending_item *item)
{
	char *text = NULL;

	for (size_t i = 0; i < MIN(item->requests.cnt, ROUTES_MAX); i++) {
		const struct request_tally *request = &item->requests.items[i];

		format_append(&text, "%s%s × %s%s%s", i ? ", " : "",
			      format_count(request->cnt).text, request->method,
			      request->method[0] ? " " : "", request->route);
	}
	if (item->requests.cnt > ROUTES_MAX)
		format_append(&text, " and %s",
			      format_counted(item->requests.cnt - ROUTES_MAX, "more route").text);
	return text;
}

char *pending_wording_fix(const struct pending_item *item)
{
	const struct pool_event *pool = &item->pool;

	if (item->life == LIFE_UNREACHABLE)
		return must_strdup("Nothing holds the `resolve` or `reject` of the promise that it "
				   "awaits. Find the path on which neither is called.");
	if (!pool->waiting_cnt || !pool->in_use_cnt || pool->free_cnt)
		return NULL;
	if (pool->opening_cnt >= pool->in_use_cnt)
		return must_strdup("If a second dump shows the same, the server does not complete "
				   "new connections: check it, and the way to it.");
	if (pool->unused_cnt >= pool->in_use_cnt && pool->kind == POOL_HTTP_AGENT)
		return must_strdup(
			"Each socket holds a response that has not been read. Read every "
			"response to its end, or call resume() on it.");
	if (pool->unused_cnt >= pool->in_use_cnt)
		return must_strdup(
			"If a second dump shows the same, connections are taken and not given "
			"back. "
			"Release each in a `finally`, end each transaction, and do not wait for a "
			"second connection while holding one.");
	if (pool->busy_cnt >= pool->in_use_cnt)
		return must_strdup(
			"Every connection waits for its server. `loopscope PID --requests` "
			"shows the calls that hold them.");
	return NULL;
}
