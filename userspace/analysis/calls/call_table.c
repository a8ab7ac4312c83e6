#include "userspace/analysis/calls/call_table.h"

#include "core/route.h"
#include "userspace/analysis/requests/route_table.h"

#define ROWS_MAX 2048
/* Beyond that, there is still room for statements that are slow or repeated. */
#define NOTABLE_ROWS_MAX 4096
#define ROUTES_OF_ROW_MAX 8
#define REPORTED_MAX 200

#define SLOW_NS_WITHOUT_OPTION (500 * NS_PER_MS)
/* Calls of this share of the limit are slow if there are several. */
#define NOTABLE_PERCENT 40
#define SEVERAL_CNT 3
/* A pause of the server delays whatever is out, so a few among many are no statement's fault. */
#define SLOW_PERCENT_MIN 10
#define BAD_SECOND_PERCENT 25
#define BAD_SECONDS_MIN 5
#define EXTREME_FACTOR 6

/* Repeats that are both fewer and quicker than this cost a request next to nothing. */
#define MANY_TRIPS 20
#define COSTLY_SPAN_NS (10 * NS_PER_MS)
/* Nor does a fault show in a single request that is both shorter and smaller than this. */
#define ALL_SPANS_MIN_NS (100 * NS_PER_MS)
#define ALL_TRIPS_MIN 50
#define SPAN_PERCENT_MIN 10
/* Code that sleeps between its calls is polling. */
#define POLL_GAP_NS (40 * NS_PER_MS)
#define POLL_GAP_FACTOR 5
/* Calls this large are the pages of an export, or the chunks of an import. */
#define BULK_BYTES (32 * KIB)

static struct call_row *row_within(struct call_table *table, const struct event *event,
				   struct call_name name, size_t max_cnt)
{
	uint64_t key = fingerprint_word(call_shape_key(&name), (uint64_t)event->tid);
	struct call_row *row = hash_find(table->rows, key, key);

	if (row || HASH_COUNT(table->rows) >= max_cnt)
		return row;
	name.caller = (struct stack){ 0 };
	row = must_new(struct call_row, .key = key,
		       .summary = { event->pid, event->tid, .name = call_name_copy(&name) });
	HASH_ADD(hh, table->rows, key, sizeof(key), row);
	return row;
}

static struct call_row *row_for(struct call_table *table, const struct event *event,
				const struct call_name *name, bool is_notable)
{
	static const struct call_name others = { "", TARGET_OTHERS, STATEMENT_OTHERS,
						 .is_vague = true };

	return row_within(table, event, *name, is_notable ? NOTABLE_ROWS_MAX : ROWS_MAX)
		       ?: row_within(table, &(struct event){ 0 }, others, SIZE_MAX);
}

static uint64_t notable_ns_of(uint64_t limit_ns)
{
	return limit_ns / 100 * NOTABLE_PERCENT;
}

static void count_slow(struct call_row *row, const struct event *event)
{
	const struct calls_event *calls = &event->calls;
	uint64_t notable_ns = notable_ns_of(row->limit_ns), cnt = 0, ns = 0;

	if (calls->longest_ns < notable_ns || !calls->lengths)
		return;
	for (unsigned int i = 0; i < HISTOGRAM_BUCKET_CNT; i++) {
		if (i + 1 < HISTOGRAM_BUCKET_CNT && histogram_bucket_floor_ns(i + 1) <= notable_ns)
			continue;
		cnt += calls->lengths->counts[i];
		ns += calls->lengths->counts[i] * histogram_bucket_floor_ns(i);
	}
	row->slow_cnt += cnt;
	row->slow_ns += cnt == calls->cnt ? calls->total_ns : ns;
	if (row->latest_slow_ns == event->time_ns)
		return;
	row->latest_slow_ns = event->time_ns;
	row->slow_second_cnt++;
	row->bad_second_cnt += percent_of(cnt, calls->cnt) >= BAD_SECOND_PERCENT;
}

void call_table_add(struct call_table *table, const struct event *event, bool pool_is_full)
{
	const struct calls_event *calls = &event->calls;
	uint64_t limit_ns = calls->slow_ns ?: SLOW_NS_WITHOUT_OPTION;
	bool has_slow_open = calls->oldest_ns >= notable_ns_of(limit_ns);
	struct call_row *row =
		row_for(table, event, &calls->name,
			has_slow_open || calls->longest_ns >= notable_ns_of(limit_ns));
	struct call_summary *summary = &row->summary;

	summary->cnt += calls->cnt;
	summary->failed_cnt += calls->failed_cnt;
	summary->total_ns += calls->total_ns;
	summary->longest_ns = MAX(summary->longest_ns, calls->longest_ns);
	summary->reply_bytes += calls->reply_bytes;
	row->limit_ns = limit_ns;
	row->while_full_ns += pool_is_full ? calls->total_ns : 0;
	count_slow(row, event);
	if (row->seen_ns != event->time_ns)
		row->open_cnt = row->oldest_ns = 0;
	row->seen_ns = event->time_ns;
	if (has_slow_open) {
		row->open_cnt += calls->open_cnt;
		row->oldest_ns = MAX(row->oldest_ns, calls->oldest_ns);
	}
	lines_add(&row->callers, calls->name.caller, NULL, calls->total_ns + calls->oldest_ns);
}

/* NULL if it is new, and `max_cnt` others are alike in whether they repeat the statement. */
static struct route_calls *route_within(struct call_row *row, struct route_name name,
					bool is_repeated, size_t max_cnt)
{
	size_t alike_cnt = 0;

	array_for_each(route, &row->routes) {
		if (route->is_repeated == is_repeated && route_names_equal(&route->name, &name))
			return route;
		alike_cnt += route->is_repeated == is_repeated;
	}
	if (alike_cnt >= max_cnt)
		return NULL;
	*array_push(&row->routes) = (struct route_calls){ name, .is_repeated = is_repeated };
	return &row->routes.items[row->routes.cnt - 1];
}

static struct route_calls *route_of(struct call_row *row, struct route_name name, bool is_repeated)
{
	return route_within(row, name, is_repeated, ROUTES_OF_ROW_MAX)
		       ?: route_within(row, route_name_of(NULL, ROUTE_OTHERS), is_repeated,
				       SIZE_MAX);
}

void call_table_add_route(struct call_table *table, const struct event *event)
{
	const struct call_use_event *use = &event->call_use;
	bool is_repeated = use->most_trip_cnt >= REPEATED_TRIPS_MIN;
	struct route_calls *route =
		route_of(row_for(table, event, &use->name, is_repeated),
			 route_name_of(use->method, use->route ?: ROUTE_OTHERS), is_repeated);

	call_use_add(&route->sums, use);
	if (is_repeated)
		lines_add(&route->callers, use->name.caller, NULL, use->cnt);
}

uint64_t call_row_slow_cnt(const struct call_row *row)
{
	const struct call_summary *summary = &row->summary;
	enum call_role role = summary->name.role;
	uint64_t cnt = row->slow_cnt + row->open_cnt;
	uint64_t longest_ns = MAX(summary->longest_ns, row->oldest_ns);

	if (!cnt || !summary->name.is_database || role == ROLE_WAIT || role == ROLE_UPKEEP)
		return 0;

	bool is_usual = percent_of(cnt, summary->cnt + row->open_cnt) >= SLOW_PERCENT_MIN &&
			(cnt >= SEVERAL_CNT || longest_ns >= row->limit_ns);
	bool keeps_coming =
		row->slow_second_cnt >= SEVERAL_CNT && row->slow_ns > summary->total_ns / 2;

	return is_usual || keeps_coming || row->bad_second_cnt >= BAD_SECONDS_MIN ||
			       longest_ns / EXTREME_FACTOR >= row->limit_ns
		       ? cnt
		       : 0;
}

static bool is_polling(const struct call_use_event *sums)
{
	uint64_t gaps_ns = saturating_sub(sums->span_ns, sums->total_ns + sums->pool_wait_ns);

	return gaps_ns / sums->trip_cnt >= POLL_GAP_NS &&
	       gaps_ns / POLL_GAP_FACTOR >= sums->total_ns;
}

bool call_row_is_n_plus_one(const struct call_row *row, const struct route_calls *route,
			    bool pool_was_full)
{
	const struct call_use_event *sums = &route->sums;
	const struct call_name *name = &row->summary.name;

	/* Different statements may share a vague shape, unless one line sends them all. */
	if (!route->is_repeated || name->role != ROLE_QUERY || !sums->request_cnt ||
	    !sums->trip_cnt ||
	    (name->is_vague && !stack_has_application(lines_best(&route->callers).stack)))
		return false;

	bool is_costly = sums->span_ns / sums->request_cnt >= COSTLY_SPAN_NS &&
			 percent_of(sums->span_ns, sums->request_ns) >= SPAN_PERCENT_MIN;
	bool is_batched = (sums->sent_bytes + sums->reply_bytes) / sums->trip_cnt >= BULK_BYTES ||
			  sums->cnt / sums->trip_cnt >= REPEATED_TRIPS_MIN;

	return (is_costly || sums->trip_cnt / sums->request_cnt >= MANY_TRIPS) &&
	       (sums->span_ns >= ALL_SPANS_MIN_NS || sums->trip_cnt >= ALL_TRIPS_MIN) &&
	       !is_batched && (pool_was_full || !is_polling(sums));
}

static bool lines_have(const line_tally *lines, const struct frame *frame)
{
	array_for_each(line, lines)
		for (size_t i = 0; i < line->stack.cnt; i++)
			if (on_one_line(line->stack.frames[i], frame))
				return true;
	return false;
}

static bool is_helper(const struct call_table *table, pid_t tid, const struct frame *frame)
{
	size_t statement_cnt = 0;

	for (const struct call_row *row = table->rows; row && statement_cnt < 2; row = row->hh.next)
		statement_cnt += row->summary.tid == tid && row->summary.name.role == ROLE_QUERY &&
				 lines_have(&row->callers, frame);
	return statement_cnt == 2;
}

const struct frame *call_table_line(const struct call_table *table, pid_t tid, struct stack caller)
{
	for (size_t i = 0; i < caller.cnt; i++)
		if (caller.frames[i]->origin == ORIGIN_APP &&
		    !is_helper(table, tid, caller.frames[i]))
			return caller.frames[i];
	return stack_caller(caller);
}

static void summary_release(struct call_summary *summary)
{
	call_name_release(&summary->name);
}

#define by_total(summary) ((summary)->total_ns)

void call_table_report(const struct call_table *table, struct request_report *report)
{
	for (const struct call_row *row = table->rows; row; row = row->hh.next) {
		struct call_summary summary = row->summary;

		if (!summary.cnt)
			continue;
		summary.name.caller = lines_best(&row->callers).stack;
		summary.name = call_name_copy(&summary.name);
		report->call_cnt += summary.cnt;
		keep_worst(&report->calls, REPORTED_MAX, &summary, by_total, summary_release,
			   report->omitted_call_cnt);
	}
	sort_descending(&report->calls, total_ns);
}

static void row_free(struct call_row *row)
{
	array_for_each(route, &row->routes)
		lines_release(&route->callers);
	array_free(&row->routes);
	lines_release(&row->callers);
	summary_release(&row->summary);
	free(row);
}

void call_table_clear(struct call_table *table)
{
	hash_free_all(table->rows, row_free);
}
