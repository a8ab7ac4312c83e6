/* Requests, and the findings about routes, in words. */
#include "userspace/report/wording/wording.h"

#include <math.h>

#include "core/route.h"
#include "core/text.h"

#define NAMED_MAX 3
#define GRPC_DEADLINE_EXCEEDED 4
#define NOTABLE_NS (NS_PER_MS / 2)

const char *const request_outcome_names[] = {
	[REQUEST_ANSWERED] = "answered",
	[REQUEST_ABORTED] = "aborted",
	[REQUEST_THREW] = "threw",
	[REQUEST_UNFINISHED] = "unfinished",
};

const char *const request_part_names[REQUEST_PART_KIND_CNT] = {
	[REQUEST_QUEUE] = "queue",   [REQUEST_OWN] = "own",   [REQUEST_GC] = "gc",
	[REQUEST_BEHIND] = "behind", [REQUEST_IO] = "ioWait", [REQUEST_OTHER_WAIT] = "otherWait",
};

const char *const unit_kind_names[] = {
	[UNIT_GRAPHQL] = "graphql",
	[UNIT_GRPC] = "grpc",
	[UNIT_SOCKET_IO] = "socket.io",
	[UNIT_BULLMQ] = "bullmq",
};

static const char *const unit_nouns[] = {
	[UNIT_GRAPHQL] = "GraphQL",
	[UNIT_GRPC] = "gRPC method",
	[UNIT_SOCKET_IO] = "socket.io event",
	[UNIT_BULLMQ] = "BullMQ job",
};

/* The total time that a request waited for one thing. */
struct worded_time {
	char *what;
	uint64_t ns, inferred_ns;
	bool may_be_own; /* it is not known whose work the stall was */
	bool is_bound; /* it is not known when within the stall the request became ready */
};

typedef ARRAY_OF(struct worded_time) item_list;

char *wording_request(const struct route_name *name, const char *path)
{
	return must_format("%s%s%s", name->method, name->method[0] ? " " : "", path);
}

char *wording_work(const struct route_name *name, const char *path, const struct unit_label *unit)
{
	char *text = wording_request(name, path);

	if (!unit->kind)
		return text;

	char *words = must_format("%s %s%s%s", unit_nouns[unit->kind], unit->name,
				  unit->field[0] ? ", field " : "", unit->field);

	if (text_equals(path, unit->name)) {
		free(text);
		return words;
	}
	/* The unit names the operation too. */
	if (unit->kind == UNIT_GRAPHQL && route_operation(path))
		text[strlen(text) - strlen(route_operation(path))] = '\0';
	format_append(&text, " (%s)", words);
	free(words);
	return text;
}

static char *noun_of(const struct known_stall *stall)
{
	return stall->cause == CAUSE_JSON && stall->operation[0]
		       ? must_format("a %s", stall->operation)
		       : must_strdup(cause_wordings[stall->cause]->noun);
}

char *wording_known_stall(const struct known_stall *stall)
{
	const struct route_name *name = &stall->most_blamed.label.name;
	char *text = noun_of(stall),
	     *route = wording_work(name, name->route, &stall->most_blamed.unit);
	uint64_t own_ns = stall->most_blamed.own_ns;
	const char *share = own_ns >= stall->duration_ns / 5 * 4 ? ""
			    : own_ns >= stall->duration_ns / 2	 ? ", mostly"
								 : ", partly";

	if (stall->has_guilty)
		format_append(&text, "%s %s %s", share,
			      cause_is_environment(stall->cause) ? "during" : "of", route);
	else if (stall->culprit && stall->culprit->name[0] && stall->cause != CAUSE_OVERLOAD)
		format_append(&text, " in %s", stall->culprit->name);
	free(route);
	return text;
}

char *wording_waited_behind(const struct met_stall *met)
{
	return met->caused ? must_strdup("other work in its own stall")
			   : wording_known_stall(met->stall);
}

/* Takes ownership of `what`. */
static void add_item(item_list *items, char *what, const struct request_part_event *part,
		     bool what_is_inferred, bool may_be_own)
{
	struct worded_time *same = NULL;

	array_for_each(item, items)
		if (text_equals(item->what, what) && item->may_be_own == may_be_own)
			same = item;
	if (same)
		free(what);
	else
		(same = array_push(items))->what = what;
	same->may_be_own = may_be_own;
	same->ns += part->duration_ns;
	same->inferred_ns += part->inferred || what_is_inferred ? part->duration_ns : 0;
	same->is_bound |= part->inferred && part->kind == REQUEST_BEHIND;
}

static struct figure whole_ms(uint64_t ns)
{
	return format_count((uint64_t)llround(MIN(ns_to_ms(ns), 1e15)));
}

static void put_item(char **out, const char *verb, struct worded_time item)
{
	if (item.ns < NOTABLE_NS)
		return;
	if (item.may_be_own)
		format_append(out, "; %s ms during %s that may be its own or another's",
			      whole_ms(item.ns).text, item.what);
	else
		format_append(out, "; %s%s ms %s%s%s%s", item.is_bound ? "up to " : "",
			      whole_ms(item.ns).text, verb, item.what[0] ? " " : "", item.what,
			      item.inferred_ns > item.ns / 2 ? " (inferred)" : "");
}

/* Names the longest waits of this kind, and sums up the others under the name `rest`. */
static void put_kind(char **out, const struct kept_request *request, enum request_part_kind kind,
		     const char *verb, const char *rest)
{
	uint64_t left_ns = request->breakdown_ns[kind];
	item_list items = { 0 };

	array_for_each(part, &request->parts) {
		const struct met_stall *met = request_stall_of(request, part);

		if (part->kind == kind && met)
			add_item(&items, wording_waited_behind(met), part,
				 met->stall->has_guilty && met->stall->most_blamed.inferred,
				 request_part_may_be_own(met, part));
		else if (part->kind == kind && part->target)
			add_item(&items, must_strdup(part->target), part, false, false);
	}
	sort_descending(&items, ns);
	array_for_each(item, &items) {
		if (item < items.items + NAMED_MAX) {
			put_item(out, verb, *item);
			left_ns = saturating_sub(left_ns, item->ns);
		}
		free(item->what);
	}
	put_item(out, verb, (struct worded_time){ (char *)rest, .ns = left_ns });
	array_free(&items);
}

static void put_own(char **out, const struct kept_request *request)
{
	uint64_t own_ns = request->breakdown_ns[REQUEST_OWN], inferred_ns = 0;
	const struct known_stall *worst = NULL;
	bool may_be_more = false;

	array_for_each(met, &request->stalls) {
		may_be_more |= met->may_have_caused;
		if (met->caused && (!worst || met->stall->duration_ns > worst->duration_ns))
			worst = met->stall;
	}
	array_for_each(part, &request->parts)
		inferred_ns += part->kind == REQUEST_OWN && part->inferred ? part->duration_ns : 0;

	bool inferred = inferred_ns > MAX(own_ns / 2, NS_PER_MS);
	/* It may have stalled the loop only after its answer. */
	char *noun = worst && own_ns >= worst->duration_ns / 10 ? noun_of(worst) : NULL;

	format_append(out, "%s%s ms in its own code", may_be_more ? "at least " : "",
		      whole_ms(own_ns).text);
	if (noun || inferred)
		format_append(out, " (%s%s%s)", noun ?: "", noun && inferred ? "; " : "",
			      inferred ? "inferred" : "");
	free(noun);
}

char *wording_request_time(const struct kept_request *request)
{
	bool is_cut = request->outcome == REQUEST_UNFINISHED || request->arrival_unknown;
	char *text = must_format("%s%s ms: ", is_cut ? "at least " : "",
				 whole_ms(request->duration_ns).text);

	put_own(&text, request);
	put_kind(&text, request, REQUEST_BEHIND, "waiting while the loop was blocked by",
		 "other stalls");
	put_kind(&text, request, REQUEST_IO, "waiting for", "other I/O");
	put_kind(&text, request, REQUEST_GC, "in", "garbage collection");
	put_kind(&text, request, REQUEST_QUEUE, "queued", "");
	put_kind(&text, request, REQUEST_OTHER_WAIT, "waiting for",
		 "something unseen, such as a timer");
	return text;
}

char *wording_unfollowed(const struct request_report *requests)
{
	const struct traffic_event *counts = &requests->counts;
	const struct {
		uint64_t cnt;
		const char *noun, *remark;
	} rows[] = {
		{ counts->http2_cnt, "HTTP/2 connection", "" },
		{ counts->upgrade_cnt, "upgrade", " (WebSocket or tunnel)" },
		{ counts->malformed_cnt, "connection", " that could not be parsed" },
		{ counts->aborted_cnt, "request", " aborted" },
		{ counts->unfinished_cnt, "request", " still open at the end" },
		{ counts->lost_cnt, "request", " lost track of" },
	};
	char *text = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
		if (rows[i].cnt)
			format_append(&text, "%s%s%s", text ? ", " : "",
				      format_counted(rows[i].cnt, rows[i].noun).text,
				      rows[i].remark);
	return text;
}

static char *word_failing(const struct route_finding *finding, const char *route)
{
	char *text = must_format("%s of %s to %s failed, %s", format_count(finding->cnt).text,
				 format_counted(finding->all_cnt, "request").text, route,
				 finding->statuses_differ ? "some " : "");

	if (finding->status)
		return format_append(&text, "with status %s", format_status(finding->status).text);
	return format_append(&text, finding->name.method[0]
					    ? "as the server closed the connection or stream"
					    : "by throwing");
}

static char *word_hanging(const struct route_finding *finding, const char *route)
{
	if (finding->abandoned_cnt == finding->cnt)
		return must_format("%s to %s had no response until the client gave up, after %s%s",
				   format_counted(finding->cnt, "request").text, route,
				   finding->cnt > 1 ? "up to " : "",
				   format_duration(finding->oldest_ns).text);
	return must_format(
		"%s to %s %s for %s", format_counted(finding->cnt, "request").text, route,
		finding->cnt > 1 ? "have had no response, the oldest" : "has had no response",
		format_duration(finding->oldest_ns).text);
}

char *wording_route_finding(const struct route_finding *finding)
{
	char *route = text_equals(finding->name.route, ROUTE_OTHERS)
			      ? must_strdup("various routes")
			      : wording_request(&finding->name, finding->name.route);
	char *text = finding->kind == ROUTE_FAILING ? word_failing(finding, route)
						    : word_hanging(finding, route);

	free(route);
	return text;
}

char *wording_advise_route(const struct route_finding *finding)
{
	if (finding->kind == ROUTE_FAILING &&
	    grpc_status_of(finding->status) == GRPC_DEADLINE_EXCEEDED)
		return must_strdup("A deadline passed before the handler answered. See what the "
				   "slowest of these "
				   "requests waited for, under Requests.");
	if (finding->kind == ROUTE_FAILING)
		return must_strdup(
			"The error itself is in the application's log: look there for "
			"this route, and check the last deploy and what the route calls.");

	const char *doubt = finding->answered_cnt ? ""
						  : " If this route is a long poll, watch for "
						    "longer than it holds a request.";

	if (finding->culprit && !finding->example.waited_for[0])
		return must_format("They are suspended at this line%s%s. Find why that never "
				   "settles, and give it a timeout.%s",
				   finding->awaits[0] ? ", awaiting " : "", finding->awaits, doubt);
	if (finding->example.waited_for[0])
		return must_format("The wait is for %s. Check that, and give the call a timeout.%s",
				   finding->example.waited_for, doubt);
	return must_format(
		"Look for a call that never returns (see Slow I/O), a path through the handler "
		"that never ends the response, or a pool whose connections are not given back.%s",
		doubt);
}
