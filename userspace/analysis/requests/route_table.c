#include "userspace/analysis/requests/route_table.h"

#include <math.h>
#include <stdio.h>

#include "core/hash.h"
#include "core/route.h"
#include "core/text.h"

#define JOINED_DEPTH_MAX 8
/* Among this many that differ in one segment, the rare ones are taken for ids. */
#define SIBLINGS_MIN 20
#define RARE_CNT 2
#define RARE_AGAINST_ID 10
#define LEARNT_MAX 256

struct route_row {
	UT_hash_handle hh;
	struct route_summary summary; /* its name is the key, so it is filled with zeroes */
	struct histogram lengths;
	struct route_health health;
	struct route_row *joined_to;
	bool is_own_route; /* of the framework, so it is joined to no other */
};

struct siblings {
	UT_hash_handle hh;
	struct route_name general;
	struct sibling_shape {
		size_t cnt, notable_cnt;
		double log_request_sum;
	} shapes[SEGMENT_SHAPE_CNT];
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

bool route_names_fit(const struct route_name *a, const struct route_name *b)
{
	return text_equals(a->method, b->method) &&
	       (route_fits(a->route, b->route) || route_fits(b->route, a->route));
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

static struct route_row *row_for(struct route_table *table, struct route_name name, bool is_notable)
{
	if (HASH_COUNT(table->rows) >= (is_notable ? NOTABLE_ROUTES_MAX : ROUTES_MAX) &&
	    !find(table, &name))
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
	summary->abandoned_cnt += more->abandoned_cnt;
	if (lengths)
		histogram_merge(&row->lengths, lengths);
}

void route_table_reserve(struct route_table *table, struct route_name name)
{
	row_for(table, name, true);
}

void route_table_add(struct route_table *table, uint64_t time_ns, const struct route_event *sums)
{
	struct route_row *row =
		row_for(table, route_name_of(sums->method, sums->route), sums->overdue_cnt);

	route_health_add_sums(&row->health, time_ns, sums);
	add_to(row,
	       &(struct route_summary){ .cnt = sums->cnt,
					.failed_cnt = sums->failed_cnt,
					.total_ns = sums->total_ns,
					.longest_ns = sums->longest_ns },
	       sums->lengths);
}

void route_table_add_request(struct route_table *table, uint64_t time_ns,
			     const struct request_event *request)
{
	struct route_row *row =
		row_for(table, route_name_of(request->name.method, request->name.route),
			request_shows_trouble(request));

	row->summary.abandoned_cnt += request_was_abandoned(request);
	route_health_add_request(&row->health, time_ns, request);
}

void route_table_add_waiting(struct route_table *table, const struct route_name *name,
			     struct waiting_requests waiting)
{
	route_health_merge(&row_for(table, *name, true)->health,
			   &(struct route_health){ .waiting = waiting });
}

void route_table_add_stall(struct route_table *table, const struct route_name *name, uint64_t ns)
{
	add_to(row_for(table, *name, true),
	       &(struct route_summary){ .stall_cnt = 1, .stalled_ns = ns }, NULL);
}

void route_table_learn(struct route_table *table, const struct request_label *label)
{
	struct route_row *row = find(table, &label->name);

	if (!row)
		return;
	/* Half of the room is kept for routes that are new. */
	if (table->learnt.cnt < (row->is_own_route ? LEARNT_MAX / 2 : LEARNT_MAX))
		*array_push(&table->learnt) = *label;
	row->is_own_route = true;
}

/* A gRPC method or a GraphQL operation is no guess from a path. */
static bool is_guess(const struct route_row *row)
{
	const struct route_name *name = &row->summary.name;

	return !row->joined_to && !row->is_own_route && !route_operation(name->route) &&
	       !text_equals(name->method, GRPC_METHOD);
}

static void join(struct route_row *row, struct route_row *into)
{
	row->joined_to = into;
	add_to(into, &row->summary, &row->lengths);
	route_health_merge(&into->health, &row->health);
}

/* Only a guess that a learnt path has had: "/users/me" may be no path of "/users/:name". */
static void join_to_learnt(struct route_table *table, struct route_row *row)
{
	const struct route_name *guess = &row->summary.name;

	array_for_each(label, &table->learnt) {
		if (text_equals(label->name.method, guess->method) &&
		    route_fits(label->name.route, guess->route) &&
		    route_fits(guess->route, label->path)) {
			join(row, find(table, &label->name));
			return;
		}
	}
}

/* With an id in the place of that segment. False if the route has none there. */
static bool generalise(const struct route_row *row, int depth, struct route_name *out,
		       enum segment_shape *shape)
{
	const struct route_name *name = &row->summary.name;
	const char *segment = *name->route == '/' && is_guess(row) ? name->route : NULL;
	char route[REQUEST_PATH_SZ + sizeof(ROUTE_ID)];

	while (segment && depth--)
		segment = strchr(segment + 1, '/');
	if (!segment++)
		return false;
	snprintf(route, sizeof(route), "%.*s" ROUTE_ID "%s", (int)(segment - name->route),
		 name->route, strchrnul(segment, '/'));
	*out = route_name_of(name->method, route);
	*shape = segment_shape_of(segment, strcspn(segment, "/"));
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

static bool is_notable(const struct route_row *row)
{
	struct route_finding unused;

	return row->summary.stall_cnt || row->health.error_cnt ||
	       route_health_judge(&row->health, ROUTE_HANGING, &unused);
}

static bool is_id_among(const struct route_row *row, int depth, const struct sibling_shape *alike,
			uint64_t id_request_cnt)
{
	uint64_t cnt = row->summary.cnt;
	/* The geometric mean, which one busy route does not move. */
	double typical_cnt = exp(alike->log_request_sum / (double)alike->cnt);

	if (alike->cnt < SIBLINGS_MIN || (double)cnt > ROUTE_BUSY_FACTOR * typical_cnt)
		return false;
	/* At the top, a rare route with a fault of its own is what an engineer looks for. */
	if (!depth && (alike->cnt < ROUTE_SIBLINGS_MAX ||
		       (is_notable(row) && alike->notable_cnt < SIBLINGS_MIN)))
		return false;
	return cnt <= RARE_CNT || cnt < id_request_cnt / RARE_AGAINST_ID;
}

static void join_at(struct route_table *table, int depth)
{
	struct siblings *all = NULL, *siblings;
	struct route_name general;
	enum segment_shape shape;

	for (struct route_row *row = table->rows; row; row = row->hh.next) {
		if (!generalise(row, depth, &general, &shape))
			continue;
		siblings = siblings_for(&all, &general);
		if (route_names_equal(&general, &row->summary.name)) {
			siblings->id_request_cnt = row->summary.cnt;
			continue;
		}
		siblings->shapes[shape].cnt++;
		siblings->shapes[shape].notable_cnt += is_notable(row);
		siblings->shapes[shape].log_request_sum += log((double)MAX(row->summary.cnt, 1));
	}
	for (struct route_row *row = table->rows; row; row = row->hh.next) {
		if (!generalise(row, depth, &general, &shape) ||
		    route_names_equal(&general, &row->summary.name))
			continue;
		siblings = siblings_for(&all, &general);
		if (is_id_among(row, depth, &siblings->shapes[shape], siblings->id_request_cnt))
			join(row, find_or_add(table, &general));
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

	return COMPARE(b->total_ns, a->total_ns) ?: memcmp(&a->name, &b->name, sizeof(a->name));
}

static int worst_first(const void *left, const void *right)
{
	const struct route_finding *a = left, *b = right;

	if (route_finding_is_severe(a) != route_finding_is_severe(b))
		return route_finding_is_severe(a) ? -1 : 1;
	if (a->cnt != b->cnt)
		return COMPARE(b->cnt, a->cnt);
	return memcmp(&a->name, &b->name, sizeof(a->name)) ?: COMPARE(a->kind, b->kind);
}

/* Returns how many requests the finding is about; 0 if there is none. */
static uint64_t add_finding(struct request_report *report, const struct route_row *row,
			    enum route_finding_kind kind)
{
	struct route_finding finding;

	if (!route_health_judge(&row->health, kind, &finding))
		return 0;
	finding.name = row->summary.name;
	*array_push(&report->findings) = finding;
	return finding.cnt;
}

void route_table_finish(struct route_table *table, struct request_report *report)
{
	struct route_row whole = { 0 };
	/* Errors that are rare on each route may together be an outage. */
	struct route_row not_failing = { .summary.name = route_name_of(NULL, ROUTE_OTHERS) };

	for (int depth = 0; HASH_COUNT(table->rows) >= SIBLINGS_MIN && depth < JOINED_DEPTH_MAX;
	     depth++)
		join_at(table, depth);
	for (struct route_row *row = table->rows; row; row = row->hh.next)
		if (is_guess(row))
			join_to_learnt(table, row);
	for (const struct route_row *row = table->rows; row; row = row->hh.next) {
		if (row->joined_to)
			continue;

		struct route_summary summary = summary_of(row);
		bool is_failing = add_finding(report, row, ROUTE_FAILING);

		summary.unanswered_cnt = add_finding(report, row, ROUTE_HANGING);
		summary.has_finding = is_failing || summary.unanswered_cnt;
		if (!is_failing)
			route_health_merge(&not_failing.health, &row->health);
		if (summary.cnt || summary.stall_cnt || summary.has_finding)
			*array_push(&report->routes) = summary;
		add_to(&whole, &row->summary, &row->lengths);
	}
	add_finding(report, &not_failing, ROUTE_FAILING);
	route_health_release(&not_failing.health);
	array_sort(&report->findings, worst_first);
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

static void free_row(struct route_row *row)
{
	route_health_release(&row->health);
	free(row);
}

void route_table_clear(struct route_table *table)
{
	hash_free_all(table->rows, free_row);
	array_free(&table->learnt);
}
