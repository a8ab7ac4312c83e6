#include "userspace/analysis/requests/requests.h"

#include "core/route.h"
#include "core/text.h"
#include "userspace/analysis/requests/route_table.h"

#define KNOWN_STALLS_MAX 1024
#define PARTS_MAX 1024
#define CALL_GROUPS_MAX 128
#define SUSPENDED_MAX 64
#define UNSETTLED_MAX 1024
#define TARGET_SZ 256
/* The stalls of several loops come this far out of order at most. */
#define DISORDER_NS (2 * NS_PER_S)

struct bounded_requests {
	kept_requests list;
	uint64_t shortest_ns; /* none shorter is in a full list */
};

/* What a loop last reported of a route's overdue requests. */
struct overdue_route {
	pid_t tid;
	uint64_t time_ns;
	struct route_name name;
	struct waiting_requests waiting;
	bool is_settled; /* the EVENT_TRAFFIC that it came with has been seen */
};

/* Where the heap last showed requests of a route to wait, outside any pool. */
struct suspended_route {
	pid_t tid;
	uint64_t time_ns, cnt;
	struct route_name name;
	const struct frame *line;
	char awaits[UNIT_NAME_SZ];
};

struct request_analysis {
	const char *only_trace_id;
	struct known_stall *stalls[KNOWN_STALLS_MAX]; /* the latest, as a ring */
	uint64_t stall_cnt;
	struct kept_request next; /* the parts of the one whose own event is to come */
	struct span_collector spans;
	struct bounded_requests slow, failed;
	struct route_table routes;
	ARRAY_OF(struct overdue_route) overdue; /* it lasts from one report to the next */
	ARRAY_OF(struct suspended_route) suspended; /* likewise */
	uint64_t last_held_up;
	struct stall_listener listener;
	kept_requests unsettled; /* the listener is to hear of them once their stalls have ended */
};

struct request_analysis *request_analysis_new(void)
{
	return must_calloc(1, sizeof(struct request_analysis));
}

void request_analysis_free(struct request_analysis *analysis)
{
	for (size_t i = 0; i < MIN(analysis->stall_cnt, KNOWN_STALLS_MAX); i++)
		known_stall_release(analysis->stalls[i]);
	kept_request_release(&analysis->next);
	release_all(&analysis->unsettled, kept_request_release);
	span_tree_release(&analysis->spans.pending);
	array_free(&analysis->overdue);
	array_free(&analysis->suspended);
	free(analysis);
}

void request_analysis_set_listener(struct request_analysis *analysis,
				   struct stall_listener listener)
{
	analysis->listener = listener;
}

void request_analysis_keep_only(struct request_analysis *analysis, const char *trace_id)
{
	analysis->only_trace_id = trace_id;
}

static struct known_stall *nth_latest(const struct request_analysis *analysis, uint64_t n)
{
	return n < MIN(analysis->stall_cnt, KNOWN_STALLS_MAX)
		       ? analysis->stalls[(analysis->stall_cnt - 1 - n) % KNOWN_STALLS_MAX]
		       : NULL;
}

static void copy_held_up_count(struct report *report, const struct known_stall *known)
{
	if (known->held_up_cnt)
		array_for_each(stall, &report->stalls)
			if (stall->id == known->id)
				stall->held_up_cnt = known->held_up_cnt;
}

static struct known_stall *find_stall(const struct request_analysis *analysis, pid_t tid,
				      uint64_t turn)
{
	struct known_stall *known;

	for (uint64_t n = 0; (known = nth_latest(analysis, n)); n++)
		if (known->tid == tid && known->turn <= turn)
			return known->turn == turn ? known : NULL;
	return NULL;
}

static struct known_stall *add_stall(struct request_analysis *analysis, struct report *report,
				     const struct event *news)
{
	struct known_stall **place = &analysis->stalls[analysis->stall_cnt++ % KNOWN_STALLS_MAX];

	if (*place) {
		copy_held_up_count(report, *place);
		known_stall_release(*place);
	}
	*place = must_calloc(1, sizeof(**place));
	(*place)->holder_cnt = 1;
	(*place)->tid = news->tid;
	return *place;
}

static struct known_stall *note_stall(struct request_analysis *analysis, struct report *report,
				      const struct event *news, uint64_t turn)
{
	struct known_stall *known =
		find_stall(analysis, news->tid, turn) ?: add_stall(analysis, report, news);

	known->turn = turn;
	known->news_ns = news->time_ns;
	known->has_ended = news->kind == EVENT_STALL && news->stall.state != STALL_ONGOING;
	if (known->blamed_ns != news->time_ns)
		known->blame_cnt = known->most_blamed.own_ns = 0;
	return known;
}

static void fill_label(struct request_label *label, const struct request_name *name)
{
	text_copy_valid(label->trace_id, sizeof(label->trace_id), name->trace_id);
	text_copy_valid(label->path, sizeof(label->path), name->path);
	label->name = route_name_of(name->method, name->route);
}

static void accept_blame(struct known_stall *known, const struct event *event)
{
	const struct blame_event *blame = &event->blame;

	known->blamed_ns = event->time_ns;
	if (known->blame_cnt < BLAMES_MAX) {
		known->blames[known->blame_cnt].request_id = event->context_id;
		known->blames[known->blame_cnt++].own_ns = blame->own_ns;
	}
	if (blame->own_ns <= known->most_blamed.own_ns)
		return;
	known->most_blamed = (struct guilty_request){ blame->own_ns, .inferred = blame->inferred };
	known->most_blamed_number = event->context_id;
	fill_label(&known->most_blamed.label, &blame->name);
}

/* What the samples show replaces what --requests has inferred, which adds only the trace id. */
static void prefer_shown(struct known_stall *known, struct guilty_request shown)
{
	struct guilty_request *blamed = &known->most_blamed;
	const struct request_label *label = &shown.label;

	/* The SDK's own name for a job says more. */
	if (known->has_guilty && !blamed->label.name.method[0] && !label->name.method[0]) {
		blamed->unit = shown.unit;
		return;
	}
	if (blamed->own_ns && route_fits(label->path, blamed->label.path) &&
	    text_equals(blamed->label.name.method,
			shown.unit.kind == UNIT_GRPC ? GRPC_METHOD : label->name.method)) {
		/* These have a row of their own in the table of routes. */
		if (shown.unit.kind == UNIT_GRPC || route_operation(blamed->label.name.route)) {
			shown.label.name = blamed->label.name;
			shown.has_own_route = false;
		}
		memcpy(shown.label.trace_id, blamed->label.trace_id, sizeof(label->trace_id));
		shown.own_ns = MAX(shown.own_ns, blamed->own_ns);
	} else if (blamed->inferred) {
		known->blame_cnt = 0;
	}
	*blamed = shown;
	known->has_guilty = true;
}

/* A request that only happened to run while the machine or the heap was at fault is not blamed. */
void request_analysis_blame(struct request_analysis *analysis, uint64_t turn, struct stall *stall)
{
	struct known_stall *known = find_stall(analysis, stall->loop.tid, turn);
	const struct blame *blame = &stall->blame;
	struct guilty_request shown = stall->request;
	uint64_t blamed_ns = 0;

	stall->request = (struct guilty_request){ 0 };
	if (!known)
		return;
	for (size_t i = 0; i < known->blame_cnt; i++)
		blamed_ns += known->blames[i].own_ns;
	known->id = stall->id;
	known->start_ns = stall->start_ns;
	known->duration_ns = stall->duration_ns;
	known->cause = blame->cause;
	known->culprit = blame_clears_code(blame) ? NULL : blame->culprit;
	text_copy_valid(known->operation, sizeof(known->operation),
			blame->evidence.texts[EVIDENCE_OPERATION] ?: "");
	known->is_of_code = !blame_clears_code(blame) && !blame->evidence.near_heap_limit;
	known->has_guilty = blamed_ns && blamed_ns >= stall->duration_ns / 2 && known->is_of_code;
	if (shown.own_ns && known->is_of_code)
		prefer_shown(known, shown);
	if (known->has_guilty)
		stall->request = known->most_blamed;
}

void request_analysis_count(struct request_analysis *analysis, const struct stall *stall)
{
	const struct guilty_request *guilty = &stall->request;
	bool has_no_route = !guilty->label.name.method[0] &&
			    text_equals(guilty->label.name.route, guilty->unit.name);

	if (!guilty->own_ns || has_no_route)
		return;
	route_table_add_stall(&analysis->routes, &guilty->label.name, stall->duration_ns);
	if (guilty->has_own_route)
		route_table_learn(&analysis->routes, &guilty->label);
}

static void count_route(struct guilty_route routes[FINDING_ROUTES_MAX], struct guilty_route more)
{
	for (size_t i = 0; i < FINDING_ROUTES_MAX && more.stall_cnt; i++) {
		if (routes[i].stall_cnt && !(route_names_equal(&routes[i].name, &more.name) &&
					     unit_labels_match(&routes[i].unit, &more.unit)))
			continue;
		if (routes[i].stall_cnt && !text_equals(routes[i].unit.field, more.unit.field))
			more.unit.field[0] = '\0';
		more.stall_cnt += routes[i].stall_cnt;
		more.inferred_cnt += routes[i].inferred_cnt;
		for (; i && routes[i - 1].stall_cnt < more.stall_cnt; i--)
			routes[i] = routes[i - 1];
		routes[i] = more;
		return;
	}
}

void finding_add_route(struct finding *finding, const struct guilty_request *guilty)
{
	if (guilty->own_ns)
		count_route(finding->routes,
			    (struct guilty_route){ 1, guilty->inferred, guilty->label.name,
						   guilty->unit });
}

void finding_merge_routes(struct finding *into, const struct finding *from)
{
	for (size_t i = 0; i < FINDING_ROUTES_MAX; i++)
		count_route(into->routes, from->routes[i]);
}

static struct met_stall *meet(struct kept_request *request, struct known_stall *known)
{
	array_for_each(met, &request->stalls)
		if (met->stall == known)
			return met;
	known->holder_cnt++;
	*array_push(&request->stalls) = (struct met_stall){ .stall = known };
	return &request->stalls.items[request->stalls.cnt - 1];
}

static struct kept_request *next_request(struct request_analysis *analysis,
					 const struct event *event)
{
	struct kept_request *next = &analysis->next;

	if (next->number != event->context_id || next->tid != event->tid) {
		kept_request_release(next);
		*next = (struct kept_request){ event->pid, event->tid,
					       .number = event->context_id };
	}
	return next;
}

static void accept_part(struct request_analysis *analysis, struct report *report,
			const struct event *event)
{
	struct kept_request *request = next_request(analysis, event);
	struct request_part_event part = event->request_part;
	bool is_behind = part.kind == REQUEST_BEHIND;
	struct known_stall *known = part.turn ? find_stall(analysis, event->tid, part.turn) : NULL;

	if (request->parts.cnt == PARTS_MAX)
		return;
	if (known && (!is_behind || part.inferred))
		meet(request, known)->unseen_ns += part.duration_ns;
	if (known && is_behind) {
		struct met_stall *met = meet(request, known);

		known->held_up_cnt += !met->behind_ns;
		met->behind_ns += part.duration_ns;
		report->requests.held_up_cnt += analysis->last_held_up != request->number;
		analysis->last_held_up = request->number;
	}
	if (part.target) {
		char target[TARGET_SZ];

		text_copy_valid(target, sizeof(target), part.target);
		part.target = must_strdup(target);
	}
	*array_push(&request->parts) = part;
}

static void accept_calls(struct request_analysis *analysis, const struct event *event)
{
	struct kept_request *request = next_request(analysis, event);
	struct call_use_event calls = event->call_use;

	if (request->calls.cnt == CALL_GROUPS_MAX)
		return;
	calls.name = call_name_copy(&calls.name);
	calls.method = calls.route = NULL;
	*array_push(&request->calls) = calls;
}

static void accept_suspended(struct request_analysis *analysis, const struct event *event)
{
	const struct suspended_event *seen = &event->suspended;
	struct suspended_route route = { event->tid, event->time_ns, seen->cnt,
					 .line = stack_caller(seen->stack) };
	size_t cnt = 0;

	if (seen->pool || !seen->route || !stack_has_application(seen->stack))
		return;
	array_for_each(known, &analysis->suspended)
		if (known->tid != event->tid || known->time_ns == event->time_ns)
			analysis->suspended.items[cnt++] = *known;
	analysis->suspended.cnt = cnt;
	route.name = route_name_of(seen->method, seen->route);
	text_copy_valid(route.awaits, sizeof(route.awaits), seen->awaits ?: "");
	if (cnt < SUSPENDED_MAX)
		*array_push(&analysis->suspended) = route;
}

static void meet_blaming_stalls(const struct request_analysis *analysis,
				struct kept_request *request)
{
	struct known_stall *known;

	for (uint64_t n = 0;
	     (known = nth_latest(analysis, n)) && known->news_ns + DISORDER_NS >= request->start_ns;
	     n++)
		for (size_t i = 0; known->tid == request->tid && i < known->blame_cnt; i++)
			if (known->blames[i].request_id == request->number)
				meet(request, known);
}

static void keep(struct bounded_requests *kept, size_t max_cnt, struct kept_request *request,
		 struct request_report *report)
{
	keep_worst(&kept->list, max_cnt, request, by_duration, kept_request_release,
		   report->omitted_cnt);
	if (kept->list.cnt < max_cnt)
		return;
	kept->shortest_ns = UINT64_MAX;
	array_for_each(other, &kept->list)
		kept->shortest_ns = MIN(kept->shortest_ns, other->duration_ns);
}

static int stalls_in_order(const void *a, const void *b)
{
	return COMPARE(((const struct met_stall *)a)->stall->turn,
		       ((const struct met_stall *)b)->stall->turn);
}

static void settle_stalls(struct kept_request *request, uint64_t threshold_ns)
{
	array_sort(&request->stalls, stalls_in_order);
	array_for_each(met, &request->stalls) {
		const struct known_stall *known = met->stall;

		met->id = known->id;
		met->caused = false;
		for (size_t i = 0; known->has_guilty && i < known->blame_cnt; i++)
			met->caused |= known->blames[i].request_id == request->number &&
				       known->blames[i].own_ns >=
					       MIN(threshold_ns, known->most_blamed.own_ns);
		/* With spans, all of a request's work is known. */
		met->may_have_caused = known->is_of_code && !known->has_guilty &&
				       !request->spans.nodes.cnt &&
				       met->unseen_ns >= MIN(threshold_ns, known->duration_ns / 2);
	}
}

static bool meets_ongoing_stall(const struct kept_request *request)
{
	array_for_each(met, &request->stalls)
		if (!met->stall->has_ended)
			return true;
	return false;
}

/* Takes ownership of the request. */
static void announce_and_keep(struct request_analysis *analysis, struct report *report,
			      struct kept_request *request)
{
	const struct stall_listener *listener = &analysis->listener;
	struct bounded_requests *kept = request->failed ? &analysis->failed : &analysis->slow;

	if (listener->on_request) {
		settle_stalls(request, report->threshold_ns);
		listener->on_request(listener->context, request);
	}
	if (request->duration_ns >= kept->shortest_ns) {
		keep(kept, request->failed ? FAILED_REQUESTS_KEPT_MAX : REQUESTS_KEPT_MAX, request,
		     &report->requests);
		return;
	}
	report->requests.omitted_cnt++;
	kept_request_release(request);
}

static void release_unsettled(struct request_analysis *analysis, struct report *report, bool all)
{
	size_t cnt = 0;

	array_for_each(request, &analysis->unsettled) {
		if (!all && meets_ongoing_stall(request))
			analysis->unsettled.items[cnt++] = *request;
		else
			announce_and_keep(analysis, report, request);
	}
	analysis->unsettled.cnt = cnt;
}

static char *copy_id(const char *id)
{
	char valid[TRACE_ID_SZ];

	text_copy_valid(valid, sizeof(valid), id ?: "");
	return valid[0] ? must_strdup(valid) : NULL;
}

static void accept_route(struct request_analysis *analysis, const struct event *event)
{
	const struct route_event *sums = &event->route;

	route_table_add(&analysis->routes, event->time_ns, sums);
	if (sums->overdue_cnt && analysis->overdue.cnt < NOTABLE_ROUTES_MAX)
		*array_push(&analysis->overdue) = (struct overdue_route){
			event->tid, event->time_ns, route_name_of(sums->method, sums->route),
			.waiting = { sums->overdue_cnt, sums->oldest_wait_ns }
		};
}

/* The loop has just reported all its routes again. */
static void forget_earlier_overdue(struct request_analysis *analysis, const struct event *traffic)
{
	size_t cnt = 0;

	array_for_each(route, &analysis->overdue) {
		if (route->tid == traffic->tid &&
		    (route->is_settled || route->time_ns < traffic->time_ns))
			continue;
		route->is_settled |= route->tid == traffic->tid;
		analysis->overdue.items[cnt++] = *route;
	}
	analysis->overdue.cnt = cnt;
}

/* Else it would count twice until the loop's next sums: as waiting, and as abandoned. */
static void stop_waiting(struct request_analysis *analysis, const struct event *event)
{
	const struct request_event *request = &event->request;
	struct route_name name = route_name_of(request->name.method, request->name.route);

	array_for_each(route, &analysis->overdue)
		if (route->tid == event->tid && request->start_ns < route->time_ns &&
		    route_names_equal(&route->name, &name))
			route->waiting.cnt = saturating_sub(route->waiting.cnt, 1);
}

static void accept_request(struct request_analysis *analysis, struct report *report,
			   const struct event *event)
{
	const struct request_event *seen = &event->request;
	struct kept_request *request = next_request(analysis, event);
	bool failed = request_has_failed(seen->outcome, seen->status);
	const struct bounded_requests *kept = failed ? &analysis->failed : &analysis->slow;

	if (analysis->only_trace_id && !request_has_id(seen, analysis->only_trace_id))
		return;
	route_table_add_request(&analysis->routes, event->time_ns, seen);
	if (request_was_abandoned(seen))
		stop_waiting(analysis, event);
	if (seen->duration_ns < kept->shortest_ns && !analysis->listener.on_request) {
		report->requests.omitted_cnt++;
		return;
	}
	fill_label(&request->label, &seen->name);
	request->sdk_trace_id = copy_id(seen->sdk_trace_id);
	request->request_id = copy_id(seen->request_id);
	request->parent = seen->parent;
	request->start_ns = seen->start_ns;
	request->duration_ns = seen->duration_ns;
	request->status = seen->status;
	request->outcome = seen->outcome;
	request->failed = failed;
	request->is_tls = seen->is_tls;
	request->inferred = seen->inferred;
	request->arrival_unknown = seen->arrival_unknown;
	memcpy(request->breakdown_ns, seen->breakdown_ns, sizeof(request->breakdown_ns));
	request->spans = span_collector_take(&analysis->spans, event);
	sort_ascending(&request->calls, start_ns);
	meet_blaming_stalls(analysis, request);
	if (analysis->listener.on_request && analysis->unsettled.cnt < UNSETTLED_MAX &&
	    meets_ongoing_stall(request))
		*array_push(&analysis->unsettled) = *request;
	else
		announce_and_keep(analysis, report, request);
	*request = (struct kept_request){ 0 };
}

static void accept_counts(struct traffic_event *sums, const struct traffic_event *more)
{
	sums->slow_ns = more->slow_ns;
	sums->malformed_cnt += more->malformed_cnt;
	sums->upgrade_cnt += more->upgrade_cnt;
	sums->http2_cnt += more->http2_cnt;
	sums->aborted_cnt += more->aborted_cnt;
	sums->unfinished_cnt += more->unfinished_cnt;
	sums->lost_cnt += more->lost_cnt;
}

void request_analysis_accept(struct request_analysis *analysis, struct report *report,
			     const struct event *event)
{
	report->requests.followed |= event->kind != EVENT_STALL;
	switch (event->kind) {
	case EVENT_STALL:
		note_stall(analysis, report, event, event->stall.turn);
		break;
	case EVENT_BLAME:
		accept_blame(note_stall(analysis, report, event, event->blame.turn), event);
		route_table_reserve(&analysis->routes, route_name_of(event->blame.name.method,
								     event->blame.name.route));
		break;
	case EVENT_REQUEST_PART:
		accept_part(analysis, report, event);
		break;
	case EVENT_REQUEST_CALLS:
		accept_calls(analysis, event);
		break;
	case EVENT_SUSPENDED:
		accept_suspended(analysis, event);
		break;
	case EVENT_REQUEST:
		accept_request(analysis, report, event);
		break;
	case EVENT_ROUTE:
		accept_route(analysis, event);
		break;
	case EVENT_TRAFFIC:
		accept_counts(&report->requests.counts, &event->traffic);
		forget_earlier_overdue(analysis, event);
		release_unsettled(analysis, report, false);
		break;
	default:
		span_collector_accept(&analysis->spans, event);
	}
}

static void rename_routes(struct finding *finding, const struct route_table *table)
{
	struct guilty_route routes[FINDING_ROUTES_MAX];

	memcpy(routes, finding->routes, sizeof(routes));
	memset(finding->routes, 0, sizeof(routes));
	for (size_t i = 0; i < FINDING_ROUTES_MAX; i++) {
		route_table_rename(table, &routes[i].name);
		count_route(finding->routes, routes[i]);
	}
}

static int slowest_first(const void *left, const void *right)
{
	const struct kept_request *a = left, *b = right;

	return COMPARE(b->duration_ns, a->duration_ns) ?: COMPARE(a->number, b->number);
}

static bool is_example_of(const struct kept_request *request, const struct route_finding *finding)
{
	bool had_no_response = !request->status && request->outcome != REQUEST_ANSWERED;

	return route_names_equal(&request->label.name, &finding->name) &&
	       (finding->kind == ROUTE_HANGING
			? had_no_response
			: request->failed && request->status == finding->status);
}

static void find_example(struct route_finding *finding, const kept_requests *slowest_first)
{
	struct route_example *example = &finding->example;

	array_for_each(request, slowest_first) {
		if (!is_example_of(request, finding))
			continue;
		memcpy(example->trace_id, request->label.trace_id, sizeof(example->trace_id));
		array_for_each(part, &request->parts)
			if (part->kind == REQUEST_IO && part->target &&
			    part->duration_ns > request->duration_ns / 2)
				text_copy_valid(example->waited_for, sizeof(example->waited_for),
						part->target);
		return;
	}
}

/* A route's requests that are served pass through its lines too, so the line must stand out. */
static void find_suspension(const struct request_analysis *analysis, struct route_finding *finding)
{
	const struct suspended_route *most = NULL;
	uint64_t all_cnt = 0;

	array_for_each(route, &analysis->suspended) {
		if (finding->kind != ROUTE_HANGING ||
		    !route_names_fit(&route->name, &finding->name))
			continue;
		all_cnt += route->cnt;
		if (!most || route->cnt > most->cnt)
			most = route;
	}
	if (!most || most->cnt * 2 <= all_cnt || (finding->answered_cnt && most->cnt < 2))
		return;
	finding->culprit = most->line;
	memcpy(finding->awaits, most->awaits, sizeof(finding->awaits));
}

void request_analysis_finish(struct request_analysis *analysis, struct report *report)
{
	struct request_report *requests = &report->requests;
	const struct known_stall *known;

	release_unsettled(analysis, report, true);
	array_for_each(route, &analysis->overdue)
		if (route->waiting.cnt)
			route_table_add_waiting(&analysis->routes, &route->name, route->waiting);
	route_table_finish(&analysis->routes, requests);
	/* The table has then served only to join the routes of stalls. */
	if (!requests->followed)
		array_free(&requests->routes);
	requests->span_counts = analysis->spans.counts;
	analysis->spans.counts = (struct span_counts_event){ 0 };
	requests->kept = analysis->slow.list;
	array_for_each(failed, &analysis->failed.list)
		*array_push(&requests->kept) = *failed;
	array_free(&analysis->failed.list);
	analysis->slow = analysis->failed = (struct bounded_requests){ 0 };
	array_sort(&requests->kept, slowest_first);
	array_for_each(request, &requests->kept) {
		route_table_rename(&analysis->routes, &request->label.name);
		array_for_each(met, &request->stalls)
			route_table_rename(&analysis->routes, &met->stall->most_blamed.label.name);
		settle_stalls(request, report->threshold_ns);
	}
	array_for_each(finding, &requests->findings) {
		find_example(finding, &requests->kept);
		find_suspension(analysis, finding);
	}
	for (uint64_t n = 0; (known = nth_latest(analysis, n)); n++)
		copy_held_up_count(report, known);
	array_for_each(stall, &report->stalls)
		route_table_rename(&analysis->routes, &stall->request.label.name);
	array_for_each(finding, &report->findings)
		rename_routes(finding, &analysis->routes);
	route_table_clear(&analysis->routes);
}
