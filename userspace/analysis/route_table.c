#include "userspace/analysis/route_table.h"

#include <stdio.h>

#include "core/hash.h"
#include "core/route.h"
#include "core/text.h"

#define JOINED_DEPTH_MAX 8
/* Among this many that differ in one segment, the rare ones are taken for ids. */
#define SIBLINGS_MIN 20
#define RARE_CNT 2
#define RARE_AGAINST_ID 10

struct route_row {
	UT_hash_handle hh;
	struct route_summary summary; /* its name is the key, so it is filled with zeroes */
	struct histogram lengths;
	struct route_row *joined_to;
};

struct siblings {
	UT_hash_handle hh;
	struct route_name general;
	size_t cnt;
	uint64_t id_request_cnt; /* of the route that has the id already */
};

struct route_name route_name_of(const char *method, const char *route)
{
	struct route_name name, padded = { 0 };

	text_copy_valid(name.method, sizeof(name.method), method ?: "");
	text_copy_valid(name.route, sizeof(name.route), route);
	memcpy(padded.method, name.method, strlen(name.method));
	memcpy(padded.route, name.route, strlen(name.route));
	return padded;
}

bool route_names_equal(const struct route_name *a, const struct route_name *b)
{
	return text_equals(a->method, b->method) && text_equals(a->route, b->route);
}

static struct route_row *find(const struct route_table *table, const struct route_name *name)
{
	struct route_row *row;

	HASH_FIND(hh, table->rows, name, sizeof(*name), row);
	return row;
}

static struct route_row *find_or_add(struct route_table *table, const struct route_name *name)
{
	struct route_row *row = find(table, name);

	if (!row) {
		row = must_calloc(1, sizeof(*row));
		row->summary.name = *name;
		HASH_ADD(hh, table->rows, summary.name, sizeof(*name), row);
	}
	return row;
}

static struct route_row *row_for(struct route_table *table, struct route_name name)
{
	if (HASH_COUNT(table->rows) >= ROUTES_MAX && !find(table, &name))
		name = route_name_of(NULL, ROUTE_OTHERS);
	return find_or_add(table, &name);
}

static void add_to(struct route_row *row, const struct route_summary *more,
		   const struct histogram *lengths)
{
	struct route_summary *summary = &row->summary;

	summary->cnt += more->cnt;
	summary->failed_cnt += more->failed_cnt;
	summary->total_ns += more->total_ns;
	summary->longest_ns = MAX(summary->longest_ns, more->longest_ns);
	summary->stall_cnt += more->stall_cnt;
	summary->stalled_ns += more->stalled_ns;
	if (lengths)
		histogram_merge(&row->lengths, lengths);
}

void route_table_add(struct route_table *table, const struct route_event *sums)
{
	add_to(row_for(table, route_name_of(sums->method, sums->route)),
	       &(struct route_summary){ .cnt = sums->cnt,
					.failed_cnt = sums->failed_cnt,
					.total_ns = sums->total_ns,
					.longest_ns = sums->longest_ns },
	       sums->lengths);
}

void route_table_add_stall(struct route_table *table, const struct route_name *name, uint64_t ns)
{
	add_to(row_for(table, *name), &(struct route_summary){ .stall_cnt = 1, .stalled_ns = ns },
	       NULL);
}

/* With an id in the place of that segment. False if the route has none there. */
static bool generalise(const struct route_row *row, int depth, struct route_name *out)
{
	const struct route_name *name = &row->summary.name;
	const char *segment = *name->route == '/' && !row->joined_to ? name->route : NULL;
	char route[REQUEST_PATH_SZ + sizeof(ROUTE_ID)];

	while (segment && depth--)
		segment = strchr(segment + 1, '/');
	if (!segment++)
		return false;
	snprintf(route, sizeof(route), "%.*s" ROUTE_ID "%s", (int)(segment - name->route),
		 name->route, strchrnul(segment, '/'));
	*out = route_name_of(name->method, route);
	return true;
}

static struct siblings *siblings_for(struct siblings **all, const struct route_name *general)
{
	struct siblings *siblings;

	HASH_FIND(hh, *all, general, sizeof(*general), siblings);
	if (!siblings) {
		siblings = must_copy(&(struct siblings){ .general = *general }, sizeof(*siblings));
		HASH_ADD(hh, *all, general, sizeof(*general), siblings);
	}
	return siblings;
}

static void join_at(struct route_table *table, int depth)
{
	struct siblings *all = NULL, *siblings;
	struct route_name general;

	for (struct route_row *row = table->rows; row; row = row->hh.next) {
		if (!generalise(row, depth, &general))
			continue;
		siblings = siblings_for(&all, &general);
		siblings->cnt++;
		if (route_names_equal(&general, &row->summary.name))
			siblings->id_request_cnt = row->summary.cnt;
	}
	for (struct route_row *row = table->rows; row; row = row->hh.next) {
		uint64_t cnt = row->summary.cnt;

		if (!generalise(row, depth, &general) ||
		    route_names_equal(&general, &row->summary.name))
			continue;
		siblings = siblings_for(&all, &general);
		/* At the top, a rare route that causes stalls is what an engineer looks for. */
		if (siblings->cnt < SIBLINGS_MIN || (!depth && row->summary.stall_cnt) ||
		    !((depth && cnt <= RARE_CNT) ||
		      cnt < siblings->id_request_cnt / RARE_AGAINST_ID))
			continue;
		row->joined_to = find_or_add(table, &general);
		add_to(row->joined_to, &row->summary, &row->lengths);
	}
	hash_free_all(all, free);
}

static struct route_summary summary_of(const struct route_row *row)
{
	struct route_summary summary = row->summary;

	summary.p50_ns = MIN(histogram_quantile_ns(&row->lengths, 0.5), summary.longest_ns);
	summary.p95_ns = MIN(histogram_quantile_ns(&row->lengths, 0.95), summary.longest_ns);
	summary.p99_ns = MIN(histogram_quantile_ns(&row->lengths, 0.99), summary.longest_ns);
	return summary;
}

static int largest_first(const void *left, const void *right)
{
	const struct route_summary *a = left, *b = right;

	if (a->total_ns != b->total_ns)
		return COMPARE(b->total_ns, a->total_ns);
	return memcmp(&a->name, &b->name, sizeof(a->name));
}

void route_table_finish(struct route_table *table, struct request_report *report)
{
	struct route_row whole = { 0 };

	for (int depth = 0; HASH_COUNT(table->rows) >= SIBLINGS_MIN && depth < JOINED_DEPTH_MAX;
	     depth++)
		join_at(table, depth);
	for (const struct route_row *row = table->rows; row; row = row->hh.next) {
		if (row->joined_to)
			continue;
		*array_push(&report->routes) = summary_of(row);
		add_to(&whole, &row->summary, &row->lengths);
	}
	array_sort(&report->routes, largest_first);

	struct route_summary all = summary_of(&whole);

	report->cnt = all.cnt;
	report->failed_cnt = all.failed_cnt;
	report->p50_ns = all.p50_ns;
	report->p95_ns = all.p95_ns;
	report->p99_ns = all.p99_ns;
}

void route_table_rename(const struct route_table *table, struct route_name *name)
{
	for (const struct route_row *row = find(table, name); row; row = row->joined_to)
		*name = row->summary.name;
}

void route_table_clear(struct route_table *table)
{
	hash_free_all(table->rows, free);
}
