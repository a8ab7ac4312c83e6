#include "userspace/requests/calls/call_book.h"

#include "core/clock.h"
#include "core/fingerprint.h"
#include "core/route.h"
#include "core/text.h"

#define SITES_MAX 1024
/* Beyond that, this many more take the other statements of a target each. */
#define SPARE_SITES_MAX 64
#define SITE_KEPT_NS (10 * NS_PER_S)
#define CALLER_FRAMES_MAX 16
#define ROUTES_OF_SITE_MAX 16
#define GROUPS_MAX 64
#define IDLE_MIN_NS NS_PER_S

struct route_use {
	uint64_t key;
	struct call_use_event sums; /* it owns the method and the route */
};

/* A statement and its caller, with their sums since those were last sent. */
struct statement_site {
	UT_hash_handle hh;
	uint64_t key, shape_key;
	unsigned int holder_cnt;
	uint64_t used_ns, open_seen_ns;
	struct call_name name;
	const struct frame *frames[CALLER_FRAMES_MAX];
	struct calls_event sums;
	struct histogram *lengths; /* NULL until a call ends */
	ARRAY_OF(struct route_use) routes;
	struct idle_links_event idle;
	ARRAY_OF(uint64_t) idle_lengths_ns;
};

/* A request's calls of one shape. Not every call has its caller, so the callers are voted on. */
struct call_group {
	struct statement_site *site; /* held */
	uint64_t lead_cnt, end_ns;
	struct call_use_event sums;
};

struct request_calls {
	ARRAY_OF(struct call_group) groups;
};

struct call_book {
	const struct loop_outlet *outlet;
	const struct request_book *requests;
	uint64_t slow_ns, sent_ns;
	struct statement_site *sites;
};

struct call_book *call_book_new(const struct loop_outlet *outlet,
				const struct request_book *requests)
{
	return must_new(struct call_book, outlet, .requests = requests);
}

void call_book_set_slow(struct call_book *book, uint64_t slow_ns)
{
	book->slow_ns = slow_ns;
}

static void forget_sums(struct statement_site *site)
{
	array_for_each(use, &site->routes) {
		free((char *)use->sums.method);
		free((char *)use->sums.route);
	}
	array_free(&site->routes);
	array_free(&site->idle_lengths_ns);
	free(site->lengths);
	site->lengths = NULL;
	site->sums = (struct calls_event){ 0 };
	site->idle = (struct idle_links_event){ 0 };
}

static void site_release(struct statement_site *site)
{
	if (--site->holder_cnt)
		return;
	forget_sums(site);
	free((char *)site->name.protocol);
	free((char *)site->name.target);
	free((char *)site->name.statement);
	free(site);
}

void call_book_free(struct call_book *book)
{
	hash_free_all(book->sites, site_release);
	free(book);
}

void request_calls_free(struct request_calls *calls)
{
	if (!calls)
		return;
	array_for_each(group, &calls->groups)
		site_release(group->site);
	array_free(&calls->groups);
	free(calls);
}

/* NULL if it is new, and the book has `max_cnt` sites. */
static struct statement_site *site_within(struct call_book *book, struct call_name name,
					  size_t max_cnt)
{
	size_t frames_sz;

	name.caller.cnt = MIN(name.caller.cnt, CALLER_FRAMES_MAX);
	frames_sz = name.caller.cnt * sizeof(const struct frame *);

	uint64_t shape_key = call_shape_key(&name);
	uint64_t key = fingerprint_bytes(shape_key, name.caller.frames, frames_sz);
	struct statement_site *site = hash_find(book->sites, key, key);

	if (site || HASH_COUNT(book->sites) >= max_cnt)
		return site;
	site = must_new(struct statement_site, .key = key, .shape_key = shape_key, .holder_cnt = 1,
			.name = name);
	site->name.protocol = must_strdup(name.protocol);
	site->name.target = must_strdup(name.target);
	site->name.statement = must_strdup(name.statement);
	site->name.caller.frames = site->frames;
	if (frames_sz)
		memcpy(site->frames, name.caller.frames, frames_sz);
	HASH_ADD(hh, book->sites, key, sizeof(key), site);
	return site;
}

static struct statement_site *site_of(struct call_book *book, struct call_name name)
{
	struct statement_site *site = site_within(book, name, SITES_MAX);

	name.statement = STATEMENT_OTHERS;
	name.is_vague = true;
	name.caller = (struct stack){ 0 };
	site = site ?: site_within(book, name, SITES_MAX + SPARE_SITES_MAX);
	name.target = TARGET_OTHERS;
	site = site ?: site_within(book, name, SIZE_MAX);
	site->used_ns = book->sent_ns;
	return site;
}

static uint64_t length_of(const struct ended_call *call)
{
	return call->is_untimed ? 0 : saturating_sub(call->end_ns, call->start_ns);
}

void call_book_add(struct call_book *book, const struct ended_call *call)
{
	struct statement_site *site = site_of(book, call->name);
	struct calls_event *sums = &site->sums;

	sums->cnt++;
	sums->failed_cnt += call->failed;
	sums->total_ns += length_of(call);
	sums->longest_ns = MAX(sums->longest_ns, length_of(call));
	sums->reply_bytes += call->reply_bytes;
	if (!site->lengths)
		site->lengths = must_calloc(1, sizeof(*site->lengths));
	if (!call->is_untimed)
		histogram_add(site->lengths, length_of(call), 1);
}

void call_book_see_open(struct call_book *book, const struct ended_call *call)
{
	struct statement_site *site = site_of(book, call->name);

	if (site->open_seen_ns != call->end_ns)
		site->sums.open_cnt = site->sums.oldest_ns = 0;
	site->open_seen_ns = call->end_ns;
	site->sums.open_cnt++;
	site->sums.oldest_ns = MAX(site->sums.oldest_ns, length_of(call));
}

void call_book_see_link(struct call_book *book, const struct link_state *link)
{
	struct call_name name = link->last;

	/* A subscriber or a driver's monitor belongs to no pool. */
	if (link->idle_ns < IDLE_MIN_NS || link->session == SESSION_LISTENING ||
	    (link->only_waits && !link->is_silent))
		return;
	name.protocol = name.protocol ?: "";
	name.statement = name.statement ?: "";

	struct statement_site *site = site_of(book, name);
	struct idle_links_event *idle = &site->idle;

	idle->least_idle_ns = idle->cnt ? MIN(idle->least_idle_ns, link->idle_ns) : link->idle_ns;
	idle->cnt++;
	*array_push(&site->idle_lengths_ns) = link->idle_ns;
	idle->silent_cnt += link->is_silent;
	idle->in_transaction_cnt += link->session == SESSION_IN_TRANSACTION;
}

/* Where there are too many, one that was called only once makes room. NULL if there is none. */
static struct call_group *group_of(struct request_calls *calls, struct statement_site *site)
{
	struct call_group *single = NULL;

	array_for_each(group, &calls->groups) {
		if (group->site->shape_key == site->shape_key)
			return group;
		if (group->sums.cnt == 1 &&
		    (!single || group->sums.total_ns < single->sums.total_ns))
			single = group;
	}
	if (calls->groups.cnt < GROUPS_MAX)
		single = array_push(&calls->groups);
	else if (single)
		site_release(single->site);
	else
		return NULL;
	site->holder_cnt++;
	*single = (struct call_group){ .site = site };
	return single;
}

/* Boyer and Moore's vote, among the callers that have the application's line. */
static void vote_for_caller(struct call_group *group, struct statement_site *site)
{
	if (!stack_has_application(site->name.caller))
		return;
	if (group->site != site && group->lead_cnt) {
		group->lead_cnt--;
		return;
	}
	site->holder_cnt++;
	site_release(group->site);
	group->site = site;
	group->lead_cnt++;
}

bool call_book_is_awaited(const struct call_book *book, uint64_t request_id)
{
	const struct request *request = request_find(book->requests, request_id);

	return request && !request->has_ended;
}

void call_book_charge(struct call_book *book, const struct ended_call *call)
{
	struct request *request = request_find(book->requests, call->request_id);

	if (!request)
		return;
	request = request_principal(request);
	if (!request->calls)
		request->calls = must_calloc(1, sizeof(*request->calls));

	struct statement_site *site = site_of(book, call->name);
	struct call_group *group = group_of(request->calls, site);

	if (!group)
		return;

	struct call_use_event *sums = &group->sums;

	vote_for_caller(group, site);
	sums->start_ns = sums->cnt ? MIN(sums->start_ns, call->start_ns) : call->start_ns;
	group->end_ns = MAX(group->end_ns, call->start_ns + length_of(call));
	sums->trip_cnt += !call->is_batched || !sums->cnt;
	sums->cnt++;
	sums->failed_cnt += call->failed;
	sums->unanswered_cnt += call->is_open;
	sums->total_ns += length_of(call);
	sums->sent_bytes += call->sent_bytes;
	sums->reply_bytes += call->reply_bytes;
	sums->pool_wait_cnt += call->pool_wait_ns > 0;
	sums->pool_wait_ns += call->pool_wait_ns;
}

/* NULL if it is new, and a bounded site is full. */
static struct route_use *route_within(struct statement_site *site, struct request_name name,
				      bool is_repeated, bool is_bounded)
{
	uint64_t key = fingerprint_text(fingerprint_text(is_repeated, name.method), name.route);

	array_for_each(use, &site->routes)
		if (use->key == key)
			return use;
	if (is_bounded && site->routes.cnt >= ROUTES_OF_SITE_MAX)
		return NULL;

	struct route_use *use = array_push(&site->routes);

	use->key = key;
	use->sums.method = name.method ? must_strdup(name.method) : NULL;
	use->sums.route = must_strdup(name.route);
	return use;
}

static void add_to_route(struct statement_site *site, const struct call_use_event *more,
			 struct request_name name)
{
	bool is_repeated = more->trip_cnt >= REPEATED_TRIPS_MIN;
	struct route_use *use =
		route_within(site, name, is_repeated, true)
			?: route_within(site, (struct request_name){ .route = ROUTE_OTHERS },
					is_repeated, false);

	call_use_add(&use->sums, more);
}

void call_book_end_request(struct call_book *book, const struct request *request,
			   const struct request_event *ended, const struct event *kept)
{
	if (!request || !request->calls)
		return;
	array_for_each(group, &request->calls->groups) {
		struct call_use_event *sums = &group->sums;

		sums->name = group->site->name;
		sums->request_cnt = 1;
		sums->request_ns = ended->duration_ns;
		sums->most_trip_cnt = sums->trip_cnt;
		sums->span_ns = sums->longest_span_ns = group->end_ns - sums->start_ns;
		add_to_route(group->site, sums, ended->name);
		if (!kept)
			continue;

		struct event event =
			outlet_event_at(book->outlet, EVENT_REQUEST_CALLS, kept->time_ns);

		event.context_id = kept->context_id;
		event.call_use = *sums;
		event_send(&book->outlet->sink, &event);
	}
}

static void send_site(const struct call_book *book, struct statement_site *site, uint64_t now_ns)
{
	static const struct histogram no_lengths;
	const struct event_sink *sink = &book->outlet->sink;
	struct event event;

	if (site->open_seen_ns != now_ns)
		site->sums.open_cnt = site->sums.oldest_ns = 0;
	if (site->sums.cnt || site->sums.open_cnt) {
		event = outlet_event_at(book->outlet, EVENT_CALLS, now_ns);
		event.calls = site->sums;
		event.calls.name = site->name;
		event.calls.lengths = site->lengths ?: &no_lengths;
		event.calls.slow_ns = book->slow_ns;
		event_send(sink, &event);
	}
	array_for_each(use, &site->routes) {
		event = outlet_event_at(book->outlet, EVENT_ROUTE_CALLS, now_ns);
		event.call_use = use->sums;
		event.call_use.name = site->name;
		event_send(sink, &event);
	}
	if (site->idle.cnt) {
		event = outlet_event_at(book->outlet, EVENT_IDLE_LINKS, now_ns);
		event.idle_links = site->idle;
		event.idle_links.last = site->name;
		array_for_each(idle_ns, &site->idle_lengths_ns)
			event.idle_links.new_cnt += *idle_ns < IDLE_MIN_NS + now_ns - book->sent_ns;
		event_send(sink, &event);
	}
	forget_sums(site);
}

void call_book_send(struct call_book *book, uint64_t now_ns)
{
	struct statement_site *site, *next;

	HASH_ITER(hh, book->sites, site, next) {
		send_site(book, site, now_ns);
		if (site->holder_cnt == 1 && now_ns > site->used_ns + SITE_KEPT_NS) {
			/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it cannot follow uthash */
			HASH_DEL(book->sites, site);
			site_release(site);
		}
	}
	book->sent_ns = now_ns;
}
