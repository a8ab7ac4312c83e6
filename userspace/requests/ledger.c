/* Sends ended requests, the blame for stalls and the sums by route as events. */
#include "userspace/requests/ledger.h"

#include "core/clock.h"
#include "core/text.h"
#include "userspace/requests/breakdown.h"
#include "userspace/requests/routes.h"
#include "userspace/requests/spans/spans.h"

#define STATUS_NOT_FOUND 404
#define SUMS_INTERVAL_NS NS_PER_S
/* For a root span that outlasts its answer, and for a turn that may yet become a stall. */
#define PATIENCE_NS NS_PER_S
/* A replay looks no further than this for events that are out of order. */
#define LATE_MAX_NS (3 * NS_PER_S / 2)
/* A request that has had no response for this long may hang. */
#define SUSPECT_WAIT_NS NS_PER_S

struct ledger {
	const struct loop_outlet *outlet;
	struct request_book *book;
	const struct attribution *attribution;
	uint64_t slow_ns, sums_sent_ns;
	struct routes *routes;
	struct call_book *calls;
	struct breakdown breakdown;
	struct loop_history history;
};

struct ledger *ledger_new(const struct loop_outlet *outlet, struct request_book *book,
			  const struct attribution *attribution, uint64_t threshold_ns,
			  uint64_t slow_ns)
{
	struct ledger *ledger = must_calloc(1, sizeof(*ledger));

	ledger->outlet = outlet;
	ledger->book = book;
	ledger->attribution = attribution;
	ledger->slow_ns = slow_ns;
	ledger->routes = routes_new();
	ledger->calls = call_book_new(outlet, book);
	ledger->history.threshold_ns = threshold_ns;
	return ledger;
}

static void drop(struct ledger *ledger, struct request *request)
{
	if (request->trace)
		trace_release(request->trace);
	request->trace = NULL;
	request_drop(ledger->book, request);
}

void ledger_free(struct ledger *ledger)
{
	while (ledger->book->open)
		drop(ledger, ledger->book->open);
	routes_free(ledger->routes);
	call_book_free(ledger->calls);
	array_free(&ledger->breakdown.parts);
	free(ledger);
}

struct call_book *ledger_calls(const struct ledger *ledger)
{
	return ledger->calls;
}

/* How long it has waited for a free loop to begin its response. */
static uint64_t wait_of(const struct ledger *ledger, const struct request *request, uint64_t now_ns)
{
	uint64_t until_ns = request->responded_ns ?: now_ns;

	if (!request->awaited_ns)
		return 0;
	return saturating_sub(until_ns, request->awaited_ns +
						history_stalled_ns(&ledger->history,
								   request->awaited_ns, until_ns));
}

static bool may_hang(const struct request *request, uint64_t wait_ns)
{
	return !request->status && wait_ns >= SUSPECT_WAIT_NS;
}

static enum path_status path_status_of(const struct request *request, uint64_t wait_ns)
{
	if (request->status == STATUS_NOT_FOUND)
		return PATH_MISSING;
	return request->blamed || request_has_failed(request->outcome, request->status) ||
			       may_hang(request, wait_ns)
		       ? PATH_AT_FAULT
		       : PATH_ORDINARY;
}

static struct request_name name_of(struct ledger *ledger, const struct request *request,
				   uint64_t wait_ns, char route[ROUTE_SZ])
{
	routes_name_request(ledger->routes, request, path_status_of(request, wait_ns), route);
	return (struct request_name){ .method = request->method[0] ? request->method : NULL,
				      .path = request->path,
				      .route = route };
}

static bool is_of_route(struct ledger *ledger, const struct request *request,
			const struct request_name *name, char scratch[ROUTE_SZ])
{
	return text_equals(name_of(ledger, request, 0, scratch).route, name->route) &&
	       text_equals(request->method, name->method ?: "");
}

/* Several requests of one route may make a stall that none of them would make alone. */
static void send_route_blame(struct ledger *ledger, struct event *event, uint64_t least_ns,
			     const struct run_share *shares, size_t cnt)
{
	struct run_share all = { 0 };
	char route[ROUTE_SZ], other[ROUTE_SZ];
	struct request_name name = { 0 };
	int64_t lead_ns = 0;

	/* A route with over half of the time is left in the lead: Boyer and Moore's vote. */
	for (const struct run_share *share = shares; share < shares + cnt; share++) {
		lead_ns += is_of_route(ledger, share->request, &name, other) ? (int64_t)share->ns
									     : -(int64_t)share->ns;
		if (lead_ns < 0) {
			name = name_of(ledger, share->request, 0, route);
			lead_ns = -lead_ns;
		}
	}
	for (const struct run_share *share = shares; share < shares + cnt; share++) {
		if (!is_of_route(ledger, share->request, &name, other))
			continue;
		if (share->ns >= least_ns)
			return;
		all.ns += share->ns;
		all.inferred_ns += share->inferred_ns;
	}
	if (!all.ns || all.ns < least_ns)
		return;
	name.trace_id = "";
	name.path = route;
	event->context_id = 0;
	event->blame = (struct blame_event){ event->blame.turn, all.ns,
					     all.inferred_ns * 2 > all.ns, name };
	event_send(&ledger->outlet->sink, event);
}

static void send_blame(struct ledger *ledger, const struct event *stall)
{
	uint64_t half_ns = (stall->time_ns - stall->stall.start_ns) / 2;
	uint64_t least_ns = MIN(ledger->history.threshold_ns, half_ns);
	struct event event = outlet_event_at(ledger->outlet, EVENT_BLAME, stall->time_ns);
	struct run_share shares[SHARES_MAX];
	size_t cnt = attribution_shares(ledger->attribution, stall->stall.start_ns, stall->time_ns,
					shares);
	uint64_t blamed_ns = 0;
	char route[ROUTE_SZ];

	event.blame.turn = stall->stall.turn;
	send_route_blame(ledger, &event, half_ns, shares, cnt);
	for (const struct run_share *share = shares; share < shares + cnt; share++) {
		if (share->ns < least_ns)
			continue;
		share->request->blamed = true;
		blamed_ns += share->ns;
		event.context_id = share->request->id;
		event.blame = (struct blame_event){ stall->stall.turn, share->ns,
						    share->inferred_ns * 2 > share->ns,
						    name_of(ledger, share->request, 0, route) };
		event.blame.name.trace_id = request_trace_id(share->request);
		event_send(&ledger->outlet->sink, &event);
	}
	if (blamed_ns >= half_ns)
		history_note_owner(&ledger->history);
}

void ledger_observe(struct ledger *ledger, const struct event *event)
{
	history_observe(&ledger->history, event);
	if (event->kind == EVENT_STALL)
		send_blame(ledger, event);
}

static void send_parts(const struct ledger *ledger, struct event event, bool all)
{
	event.kind = EVENT_REQUEST_PART;
	array_for_each(part, &ledger->breakdown.parts) {
		event.request_part = *part;
		if (all || part->kind == REQUEST_BEHIND)
			event_send(&ledger->outlet->sink, &event);
	}
}

static void send_in_full(struct ledger *ledger, struct request *request, struct event *event)
{
	const struct breakdown *breakdown = &ledger->breakdown;
	const struct request *traced = request->trace ? request : request->partner;
	struct request_event *sent = &event->request;

	sent->name.trace_id = request_trace_id(request);
	sent->request_id = request->request_id;
	sent->parent = request->parent;
	if (traced && !text_equals(traced->trace_id, sent->name.trace_id))
		sent->sdk_trace_id = traced->trace_id;
	memcpy(sent->breakdown_ns, breakdown->ns, sizeof(sent->breakdown_ns));
	sent->stalls_from_ns = breakdown->stalls_from_ns;
	sent->stalls_until_ns = breakdown->stalls_until_ns;
	sent->inferred = breakdown->inferred;
	if (traced)
		trace_send(traced->trace, request->id, event->time_ns);
	event_send(&ledger->outlet->sink, event);
}

static void send_request(struct ledger *ledger, struct request *request, uint64_t now_ns)
{
	struct event event =
		outlet_event_at(ledger->outlet, EVENT_REQUEST,
				MAX(request->end_ns, saturating_sub(now_ns, LATE_MAX_NS)));
	struct request_event *sent = &event.request;
	uint64_t wait_ns = wait_of(ledger, request, request->end_ns);
	char route[ROUTE_SZ];

	event.context_id = request->id;
	*sent = (struct request_event){ .name = name_of(ledger, request, wait_ns, route),
					.start_ns = request->start_ns,
					.duration_ns = request->end_ns - request->start_ns,
					.status = request->status,
					.outcome = request->outcome,
					.is_tls = request->is_tls,
					.arrival_unknown = request->arrival_unknown,
					.dropped_by_server = request->dropped_by_server };
	if (!request->status && routes_is_long_poll(ledger->routes, request->method, route))
		wait_ns = 0;
	/* Never 0, which stands for a recording that lacks it. */
	sent->excused_ns = MAX(saturating_sub(sent->duration_ns, wait_ns), 1);

	bool failed = request_has_failed(sent->outcome, sent->status);
	/* A streaming call is long by design, and would crowd out the slow ones. */
	bool is_stream = request->asks_for_events && text_equals(request->method, GRPC_METHOD);
	bool is_kept = failed || (is_stream ? 0 : sent->duration_ns) >= ledger->slow_ns ||
		       may_hang(request, wait_ns) || request->blamed ||
		       (request->partner && request->partner->blamed);

	if (request->outcome == REQUEST_UNFINISHED)
		ledger->book->counts.unfinished_cnt++;
	else
		routes_count(ledger->routes, request, route, path_status_of(request, wait_ns),
			     wait_ns);
	if (is_kept ||
	    history_has_stall_within(&ledger->history, request->start_ns, request->end_ns)) {
		breakdown_make(&ledger->history, request, &ledger->breakdown);
		send_parts(ledger, event, is_kept);
	}
	call_book_end_request(ledger->calls, request, sent, is_kept ? &event : NULL);
	call_book_end_request(ledger->calls, request->partner, sent, is_kept ? &event : NULL);
	if (is_kept)
		send_in_full(ledger, request, &event);
}

static bool is_due(const struct ledger *ledger, const struct request *request, uint64_t now_ns)
{
	const struct request *partner = request->partner;
	bool awaits_partner = partner && !partner->has_ended;
	uint64_t hold_ns =
		awaits_partner ? PATIENCE_NS : MIN(ledger->history.threshold_ns, PATIENCE_NS);

	return now_ns >= request->end_ns + hold_ns &&
	       !attribution_is_running(ledger->attribution, request) &&
	       !(partner && attribution_is_running(ledger->attribution, partner));
}

static void send_ended(struct ledger *ledger, uint64_t now_ns, bool last)
{
	struct request *next;

	for (struct request *request = ledger->book->ended; request; request = next) {
		struct request *partner = request->partner;

		next = request->next;
		if (request_principal(request) != request ||
		    !(last || is_due(ledger, request, now_ns)))
			continue;
		if (next && next == partner)
			next = next->next;
		send_request(ledger, request, now_ns);
		if (partner)
			drop(ledger, partner);
		drop(ledger, request);
	}
}

static void count_waiting(struct ledger *ledger, uint64_t now_ns)
{
	char route[ROUTE_SZ];

	routes_forget_waiting(ledger->routes);
	for (const struct request *request = ledger->book->open; request;
	     request = request->hh.next) {
		uint64_t wait_ns = request->status || request->has_ended
					   ? 0
					   : wait_of(ledger, request, now_ns);

		if (wait_ns >= NOTABLE_WAIT_NS)
			routes_count_waiting(ledger->routes, request,
					     name_of(ledger, request, wait_ns, route).route,
					     wait_ns);
	}
}

void ledger_stop(struct ledger *ledger, uint64_t now_ns)
{
	count_waiting(ledger, now_ns);
	for (struct request *request = ledger->book->open; request; request = request->hh.next)
		if (request->path)
			request_end(ledger->book, request, REQUEST_UNFINISHED, now_ns);
}

bool ledger_sums_are_due(const struct ledger *ledger, uint64_t now_ns, bool last)
{
	return last || now_ns >= ledger->sums_sent_ns + SUMS_INTERVAL_NS;
}

void ledger_settle(struct ledger *ledger, uint64_t now_ns, bool last)
{
	struct request_book *book = ledger->book;
	struct event counts = outlet_event_at(ledger->outlet, EVENT_TRAFFIC, now_ns);
	bool sums_are_due = ledger_sums_are_due(ledger, now_ns, last);

	if (sums_are_due && !last)
		count_waiting(ledger, now_ns);
	send_ended(ledger, now_ns, last);
	if (!sums_are_due)
		return;
	ledger->sums_sent_ns = now_ns;
	routes_send(ledger->routes, ledger->outlet, now_ns, last);
	call_book_send(ledger->calls, now_ns);
	counts.traffic = book->counts;
	counts.traffic.slow_ns = ledger->slow_ns;
	book->counts = (struct traffic_event){ 0 };
	event_send(&ledger->outlet->sink, &counts);
}
