/*
 * A segment is an id by its looks, or because its place has had too many different ones, as a user
 * name's has. Analysis later joins the routes that were named before that showed.
 */
#include "userspace/requests/routes.h"

#include <stdio.h>

#include "core/fingerprint.h"
#include "core/route.h"
#include "core/text.h"

#define PREFIXES_MAX 20000
#define TALLIES_MAX 256
#define TALLIES_AT_FAULT_MAX 4096
#define WAITING_ROUTES_MAX 4096
#define USUAL_WAIT_PERIOD_NS (300 * NS_PER_S)
/* No long poll is held for longer. */
#define POLL_MAX_NS (120 * NS_PER_S)
/* Once the top place is full, this many more first segments keep their names for each reason. */
#define EXCEPTIONS_MAX 256
#define CANDIDATE_CNT 1024
#define BUSY_MIN_CNT 8
#define OPERATIONS_MAX 500
#define KEY_SZ (METHOD_SZ + ROUTE_SZ)

/* The start of a route, up to the end of a segment. */
struct route_prefix {
	UT_hash_handle hh;
	unsigned int child_cnts[SEGMENT_SHAPE_CNT];
	char text[];
};

struct route_tally {
	UT_hash_handle hh;
	struct route_event sums;
	struct histogram lengths;
	char key[]; /* the method and the route, each with its NUL */
};

/* How a route's requests wait. Only routes with notable waits have one. */
struct route_waits {
	UT_hash_handle hh;
	uint64_t period_start_ns, longest_ns, longest_before_ns; /* that a good response ended */
	uint64_t waiting_cnt, renewed_cnt; /* now */
	char key[]; /* as a tally's */
};

/* A first segment that found its place full. Rare ones evict each other from the table. */
struct rare_segment {
	uint64_t hash, cnt;
};

struct routes {
	struct route_prefix *prefixes;
	unsigned int top_cnts[SEGMENT_SHAPE_CNT];
	unsigned int busy_cnt, at_fault_cnt; /* the exceptions that were made */
	struct rare_segment candidates[CANDIDATE_CNT];
	uint64_t candidate_cnt, sighting_cnt;
	unsigned int operation_cnt; /* GraphQL's, which are among the prefixes */
	struct route_tally *tallies;
	struct route_waits *waits_by_route;
};

struct routes *routes_new(void)
{
	return must_calloc(1, sizeof(struct routes));
}

void routes_free(struct routes *routes)
{
	hash_free_all(routes->prefixes, free);
	hash_free_all(routes->tallies, free);
	hash_free_all(routes->waits_by_route, free);
	free(routes);
}

/* NULL if it is new, and there is no room for it beside `*sibling_cnt` others. */
static struct route_prefix *prefix_for(struct routes *routes, const char *text, size_t sz,
				       unsigned int *sibling_cnt)
{
	struct route_prefix *prefix;

	HASH_FIND(hh, routes->prefixes, text, sz, prefix);
	if (prefix || *sibling_cnt >= ROUTE_SIBLINGS_MAX ||
	    HASH_COUNT(routes->prefixes) >= PREFIXES_MAX)
		return prefix;
	prefix = must_calloc(1, sizeof(*prefix) + sz);
	memcpy(prefix->text, text, sz);
	HASH_ADD_KEYPTR(hh, routes->prefixes, prefix->text, sz, prefix);
	++*sibling_cnt;
	return prefix;
}

static bool is_busy(struct routes *routes, const char *text, size_t sz)
{
	uint64_t hash = fingerprint_bytes(1, text, sz);
	struct rare_segment *candidate =
		&routes->candidates[fingerprint_word(0, hash) % CANDIDATE_CNT];

	routes->sighting_cnt++;
	if (candidate->hash != hash) {
		routes->candidate_cnt++;
		if (candidate->cnt && --candidate->cnt)
			return false;
		candidate->hash = hash;
	}
	return ++candidate->cnt >= BUSY_MIN_CNT &&
	       candidate->cnt * routes->candidate_cnt > ROUTE_BUSY_FACTOR * routes->sighting_cnt;
}

/* For a first segment that its place has no room for. NULL if it stays an id. */
static struct route_prefix *make_exception(struct routes *routes, const char *text, size_t sz,
					   enum path_status standing)
{
	unsigned int *cnt = standing == PATH_AT_FAULT ? &routes->at_fault_cnt : &routes->busy_cnt;

	if (*cnt == EXCEPTIONS_MAX || (standing != PATH_AT_FAULT && !is_busy(routes, text, sz)))
		return NULL;
	++*cnt;
	return prefix_for(routes, text, sz, &(unsigned int){ 0 });
}

void routes_name(struct routes *routes, const char *path, enum path_status standing,
		 char out[ROUTE_SZ])
{
	unsigned int full[] = { ROUTE_SIBLINGS_MAX, ROUTE_SIBLINGS_MAX },
		     *sibling_cnts = routes->top_cnts;
	bool exists = standing != PATH_MISSING;
	size_t used = 0;

	snprintf(out, ROUTE_SZ, "%s", path);
	while (*path == '/') {
		size_t sz = 1 + strcspn(path + 1, "/");
		unsigned int *sibling_cnt = &sibling_cnts[segment_shape_of(path + 1, sz - 1)];
		struct route_prefix *prefix = NULL;

		if (used + sz + sizeof(ROUTE_ID) >= ROUTE_SZ)
			break;
		memcpy(out + used, path, sz);
		if (!segment_looks_like_id(path + 1, sz - 1)) {
			prefix = prefix_for(routes, out, used + sz, exists ? sibling_cnt : full);
			if (!prefix && *sibling_cnt < ROUTE_SIBLINGS_MAX && !exists) {
				snprintf(out, ROUTE_SZ, ROUTE_NOT_FOUND);
				return;
			}
			if (!prefix && !used && exists)
				prefix = make_exception(routes, out, sz, standing);
		}
		path += sz;
		if (!prefix) {
			sz = (size_t)sprintf(out + used, "/" ROUTE_ID);
			prefix = prefix_for(routes, out, used + sz, &(unsigned int){ 0 });
		}
		used += sz;
		out[used] = '\0';
		sibling_cnts = prefix ? prefix->child_cnts : full;
	}
}

/* A client makes up these names. One that the server refuses takes no room. */
static void add_operation(struct routes *routes, const struct request *request,
			  char route[ROUTE_SZ])
{
	bool is_refused =
		request->status >= FIRST_ERROR_STATUS && request->status < FIRST_FAILED_STATUS;
	const char *name = request->operation;
	unsigned int sibling_cnt =
		is_refused || routes->operation_cnt == OPERATIONS_MAX ? ROUTE_SIBLINGS_MAX : 0;
	size_t used = strlen(route);

	if (prefix_for(routes, name, strlen(name), &sibling_cnt))
		routes->operation_cnt += sibling_cnt == 1;
	else if (is_refused)
		return;
	else
		name = OPERATION_OTHERS;
	snprintf(route + used, ROUTE_SZ - used, " (%s)", name);
}

void routes_name_request(struct routes *routes, const struct request *request,
			 enum path_status standing, char out[ROUTE_SZ])
{
	if (text_equals(request->method, GRPC_METHOD) && standing != PATH_MISSING)
		snprintf(out, ROUTE_SZ, "%s", request->path);
	else
		routes_name(routes, request->path, standing, out);
	if (request->operation[0] && *out == '/')
		add_operation(routes, request, out);
}

/* Returns its size. */
static size_t make_key(char key[KEY_SZ], const char *method, const char *route)
{
	return (size_t)(stpcpy(stpcpy(key, method) + 1, route) + 1 - key);
}

static struct route_tally *tally_within(struct routes *routes, const char *method,
					const char *route, size_t max_cnt)
{
	char key[KEY_SZ];
	size_t sz = make_key(key, method, route);
	struct route_tally *tally;

	HASH_FIND(hh, routes->tallies, key, sz, tally);
	if (tally || HASH_COUNT(routes->tallies) >= max_cnt)
		return tally;
	tally = must_calloc(1, sizeof(*tally) + sz);
	memcpy(tally->key, key, sz);
	tally->sums.method = *method ? tally->key : NULL;
	tally->sums.route = tally->key + strlen(method) + 1;
	tally->sums.lengths = &tally->lengths;
	HASH_ADD_KEYPTR(hh, routes->tallies, tally->key, sz, tally);
	return tally;
}

static struct route_tally *tally_for(struct routes *routes, const char *method, const char *route,
				     bool is_at_fault)
{
	return tally_within(routes, method, route, is_at_fault ? TALLIES_AT_FAULT_MAX : TALLIES_MAX)
		       ?: tally_within(routes, "", ROUTE_OTHERS, SIZE_MAX);
}

/* Where there are too many, the oldest makes room. */
static struct route_waits *waits_of(struct routes *routes, const char *method, const char *route,
				    bool make)
{
	char key[KEY_SZ];
	size_t sz = make_key(key, method, route);
	struct route_waits *waits, *oldest = routes->waits_by_route;

	HASH_FIND(hh, routes->waits_by_route, key, sz, waits);
	if (waits || !make)
		return waits;
	waits = must_calloc(1, sizeof(*waits) + sz);
	memcpy(waits->key, key, sz);
	HASH_ADD_KEYPTR(hh, routes->waits_by_route, waits->key, sz, waits);
	if (HASH_COUNT(routes->waits_by_route) > WAITING_ROUTES_MAX) {
		HASH_DEL(routes->waits_by_route, oldest);
		free(oldest);
	}
	return waits;
}

static uint64_t usual_wait_of(const struct route_waits *waits)
{
	return waits ? MAX(waits->longest_ns, waits->longest_before_ns) : 0;
}

static void note_good_response(struct routes *routes, const struct request *request,
			       const char *route, uint64_t wait_ns)
{
	struct route_waits *waits =
		waits_of(routes, request->method, route, wait_ns >= NOTABLE_WAIT_NS);

	if (!waits)
		return;
	if (request->end_ns >= waits->period_start_ns + USUAL_WAIT_PERIOD_NS) {
		waits->period_start_ns = request->end_ns;
		waits->longest_before_ns = waits->longest_ns;
		waits->longest_ns = 0;
	}
	waits->longest_ns = MAX(waits->longest_ns, wait_ns);
}

void routes_count(struct routes *routes, const struct request *request, const char *route,
		  enum path_status standing, uint64_t wait_ns)
{
	struct route_tally *tally =
		tally_for(routes, request->method, route, standing == PATH_AT_FAULT);
	uint64_t duration_ns = request->end_ns - request->start_ns;
	bool failed = request_has_failed(request->outcome, request->status);

	tally->sums.cnt++;
	tally->sums.failed_cnt += failed;
	tally->sums.total_ns += duration_ns;
	tally->sums.longest_ns = MAX(tally->sums.longest_ns, duration_ns);
	histogram_add(&tally->lengths, duration_ns, 1);
	if (!failed)
		note_good_response(routes, request, route, wait_ns);
}

void routes_forget_waiting(struct routes *routes)
{
	for (struct route_waits *waits = routes->waits_by_route; waits; waits = waits->hh.next)
		waits->waiting_cnt = waits->renewed_cnt = 0;
}

void routes_count_waiting(struct routes *routes, const struct request *request, const char *route,
			  uint64_t wait_ns)
{
	struct route_waits *waits = waits_of(routes, request->method, route, true);
	struct route_event *sums = &tally_for(routes, request->method, route, true)->sums;

	waits->waiting_cnt++;
	waits->renewed_cnt += request->renews_poll && wait_ns < POLL_MAX_NS;
	if (wait_ns <= overdue_wait_ns(usual_wait_of(waits)))
		return;
	sums->overdue_cnt++;
	sums->oldest_wait_ns = MAX(sums->oldest_wait_ns, wait_ns);
}

bool routes_is_long_poll(struct routes *routes, const char *method, const char *route)
{
	const struct route_waits *waits = waits_of(routes, method, route, false);

	return waits && waits->renewed_cnt && waits->renewed_cnt * 2 >= waits->waiting_cnt;
}

void routes_send(struct routes *routes, const struct loop_outlet *outlet, uint64_t time_ns,
		 bool last)
{
	struct event event = outlet_event_at(outlet, EVENT_ROUTE, time_ns);

	for (const struct route_tally *tally = routes->tallies; tally; tally = tally->hh.next) {
		event.route = tally->sums;
		event.route.usual_wait_ns =
			usual_wait_of(waits_of(routes, tally->key, tally->sums.route, false));
		/* At the last, each that waits has been sent by itself, as unfinished. */
		if (last || routes_is_long_poll(routes, tally->key, tally->sums.route))
			event.route.overdue_cnt = event.route.oldest_wait_ns = 0;
		event_send(&outlet->sink, &event);
	}
	hash_free_all(routes->tallies, free);
}
