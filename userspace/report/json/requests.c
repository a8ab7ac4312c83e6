/* What --requests adds to the JSON. */
#include "userspace/report/json/sections.h"
#include "userspace/report/view.h"
#include "userspace/report/wording/wording.h"

#define HELD_UP_LISTED_MAX 100

static const char *const breakdown_keys[REQUEST_PART_KIND_CNT] = {
	[REQUEST_QUEUE] = "queueMs", [REQUEST_OWN] = "ownMs",
	[REQUEST_GC] = "gcMs",	     [REQUEST_BEHIND] = "behindStallsMs",
	[REQUEST_IO] = "ioWaitMs",   [REQUEST_OTHER_WAIT] = "otherWaitMs",
};

cJSON *json_add_route_name(cJSON *object, const struct route_name *name)
{
	json_add(object, "method", json_text(name->method[0] ? name->method : NULL));
	json_add(object, "route", json_text(name->route));
	return object;
}

static cJSON *label_value(const struct request_label *label)
{
	cJSON *object = json_object();

	json_add(object, "traceId", json_text(label->trace_id[0] ? label->trace_id : NULL));
	json_add_route_name(object, &label->name);
	json_add(object, "path", json_text(label->path));
	return object;
}

static cJSON *unit_value(const struct unit_label *unit)
{
	if (!unit->kind)
		return json_text(NULL);

	cJSON *object = json_object();

	json_add(object, "kind", json_text(unit_kind_names[unit->kind]));
	json_add(object, "name", json_text(unit->name));
	json_add(object, "field", json_text(unit->field[0] ? unit->field : NULL));
	return object;
}

cJSON *json_guilty_request(const struct guilty_request *guilty)
{
	if (!guilty->label.name.route[0])
		return json_text(NULL);

	cJSON *object = label_value(&guilty->label);

	json_add(object, "unit", unit_value(&guilty->unit));
	if (guilty->own_ns)
		json_add(object, "ownMs", json_ms(guilty->own_ns));
	json_add(object, "inferred", cJSON_CreateBool(guilty->inferred));
	return object;
}

cJSON *json_held_up(const struct report *report, const struct stall *stall)
{
	cJSON *object = json_object();
	size_t listed_cnt = 0, wanted_cnt = MIN(stall->held_up_cnt, HELD_UP_LISTED_MAX);

	json_add(object, "count", json_count(stall->held_up_cnt));

	cJSON *ids = json_add(object, "traceIds", json_array());

	for (size_t i = 0; i < report->requests.kept.cnt && listed_cnt < wanted_cnt; i++) {
		const struct kept_request *request = &report->requests.kept.items[i];

		array_for_each(met, &request->stalls) {
			if (met->id != stall->id || !met->behind_ns)
				continue;
			json_append(ids, json_text(request->label.trace_id));
			listed_cnt++;
		}
	}
	return object;
}

cJSON *json_guilty_routes(const struct finding *finding)
{
	cJSON *routes = json_array();

	for (size_t i = 0; i < FINDING_ROUTES_MAX && finding->routes[i].stall_cnt; i++) {
		cJSON *object = json_append(routes, json_object());

		json_add_route_name(object, &finding->routes[i].name);
		json_add(object, "unit", unit_value(&finding->routes[i].unit));
		json_add(object, "stalls",
			 json_count(finding->stall_cnt ? finding->routes[i].stall_cnt : 0));
		json_add(object, "inferredStalls", json_count(finding->routes[i].inferred_cnt));
	}
	return routes;
}

static cJSON *part_value(const struct kept_request *request, const struct request_part_event *part)
{
	const struct met_stall *met = request_stall_of(request, part);
	cJSON *object = json_object();

	json_add(object, "kind", json_text(request_part_names[part->kind]));
	json_add(object, "startMs", json_ms(part->start_ns));
	json_add(object, "durationMs", json_ms(part->duration_ns));
	json_add(object, "inferred", cJSON_CreateBool(part->inferred));
	if (met) {
		json_add(object, "stallId", json_count(met->id));
		json_add(object, "what", json_own_text(wording_waited_behind(met)));
		if (request_part_may_be_own(met, part))
			json_add(object, "mayBeOwn", cJSON_CreateBool(true));
	} else if (part->target) {
		json_add(object, "what", json_text(part->target));
	}
	return object;
}

static void add_stall_ids(cJSON *object, const struct kept_request *request)
{
	cJSON *caused = json_add(object, "causedStalls", json_array());
	cJSON *behind = json_add(object, "waitedBehind", json_array());
	cJSON *suspected = json_add(object, "mayHaveCaused", json_array());

	array_for_each(met, &request->stalls) {
		if (met->id && met->caused)
			json_append(caused, json_count(met->id));
		if (met->id && met->behind_ns)
			json_append(behind, json_count(met->id));
		if (met->id && met->may_have_caused)
			json_append(suspected, json_count(met->id));
	}
}

static cJSON *call_name_value(const struct call_name *name, uint64_t cnt, uint64_t failed_cnt,
			      uint64_t total_ns)
{
	cJSON *object = json_object();

	json_add(object, "target", json_text(name->target));
	json_add(object, "protocol", json_text(name->protocol));
	json_add(object, "statement", json_text(name->statement));
	json_add(object, "caller", json_frame(stack_caller(name->caller)));
	json_add(object, "count", json_count(cnt));
	json_add(object, "failed", json_count(failed_cnt));
	json_add(object, "totalMs", json_ms(total_ns));
	return object;
}

static cJSON *request_calls_value(const struct call_use_event *calls)
{
	cJSON *object =
		call_name_value(&calls->name, calls->cnt, calls->failed_cnt, calls->total_ns);

	json_add(object, "replyBytes", json_count(calls->reply_bytes));
	json_add(object, "unanswered", json_count(calls->unanswered_cnt));
	json_add(object, "startMs", json_ms(calls->start_ns));
	json_add(object, "durationMs", json_ms(calls->span_ns));
	json_add(object, "poolWaitMs", json_ms(calls->pool_wait_ns));
	return object;
}

static cJSON *call_summary_value(const struct call_summary *calls)
{
	cJSON *object =
		call_name_value(&calls->name, calls->cnt, calls->failed_cnt, calls->total_ns);

	json_add(object, "replyBytes", json_count(calls->reply_bytes));
	json_add(object, "maxMs", json_ms(calls->longest_ns));
	json_add_pid(object, calls->pid);
	json_add_tid(object, calls->tid);
	return object;
}

static cJSON *request_value(const struct kept_request *request)
{
	cJSON *object = label_value(&request->label), *breakdown;

	if (request->sdk_trace_id)
		json_add(object, "sdkTraceId", json_text(request->sdk_trace_id));
	if (request->request_id)
		json_add(object, "requestId", json_text(request->request_id));
	json_add_status(object, "status", request->status);
	json_add(object, "outcome", json_text(request_outcome_names[request->outcome]));
	json_add(object, "failed", cJSON_CreateBool(request->failed));
	json_add_pid(object, request->pid);
	json_add_tid(object, request->tid);
	json_add(object, "tls", cJSON_CreateBool(request->is_tls));
	json_add(object, "startMs", json_ms(request->start_ns));
	json_add(object, "durationMs", json_ms(request->duration_ns));
	json_add(object, "arrivalKnown", cJSON_CreateBool(!request->arrival_unknown));
	json_add(object, "inferred", cJSON_CreateBool(request->inferred));
	breakdown = json_add(object, "breakdown", json_object());
	for (size_t kind = 0; kind < REQUEST_PART_KIND_CNT; kind++)
		json_add(breakdown, breakdown_keys[kind], json_ms(request->breakdown_ns[kind]));
	add_stall_ids(object, request);
	json_add(object, "verdict", json_own_text(wording_request_time(request)));
	json_add(object, "parts", json_array_of(part, &request->parts, part_value(request, part)));
	json_add(object, "calls",
		 json_array_of(calls, &request->calls, request_calls_value(calls)));
	json_add(object, "spans", json_array_of(node, &request->spans.nodes, json_span(node)));
	return object;
}

static void add_percentiles(cJSON *object, bool are_known, uint64_t p50_ns, uint64_t p95_ns,
			    uint64_t p99_ns)
{
	json_add(object, "p50Ms", are_known ? json_ms(p50_ns) : json_text(NULL));
	json_add(object, "p95Ms", are_known ? json_ms(p95_ns) : json_text(NULL));
	json_add(object, "p99Ms", are_known ? json_ms(p99_ns) : json_text(NULL));
}

static cJSON *route_value(const struct route_summary *route)
{
	cJSON *object = json_add_route_name(json_object(), &route->name);

	json_add(object, "count", json_count(route->cnt));
	json_add(object, "failed", json_count(route->failed_cnt));
	json_add(object, "unanswered", json_count(route->unanswered_cnt));
	json_add(object, "totalMs", json_ms(route->total_ns));
	add_percentiles(object, route_has_answers(route), route->p50_ns, route->p95_ns,
			route->p99_ns);
	json_add(object, "maxMs", json_ms(route->longest_ns));
	json_add(object, "causedStalls", json_count(route->stall_cnt));
	json_add(object, "stalledMs", json_ms(route->stalled_ns));
	return object;
}

static cJSON *totals_value(const struct request_report *requests)
{
	const struct traffic_event *counts = &requests->counts;
	cJSON *object = json_object();

	json_add(object, "count", json_count(requests->cnt));
	json_add(object, "failed", json_count(requests->failed_cnt));
	json_add(object, "heldUp", json_count(requests->held_up_cnt));
	if (!requests->of_one_stall)
		add_percentiles(object, true, requests->p50_ns, requests->p95_ns, requests->p99_ns);
	json_add(object, "slowMs", json_ms(counts->slow_ns));
	json_add(object, "aborted", json_count(counts->aborted_cnt));
	json_add(object, "unfinished", json_count(counts->unfinished_cnt));
	json_add(object, "lost", json_count(counts->lost_cnt));
	json_add(object, "malformed", json_count(counts->malformed_cnt));
	json_add(object, "upgrades", json_count(counts->upgrade_cnt));
	json_add(object, "http2Connections", json_count(counts->http2_cnt));
	json_add(object, "calls", json_count(requests->call_cnt));
	json_add(object, "spans", json_span_counts(&requests->span_counts));
	return object;
}

void json_request_members(struct json_writer *writer, const struct report *report)
{
	const struct request_report *requests = &report->requests;

	if (!requests->followed)
		return;
	json_member(writer, "requestTotals", totals_value(requests));
	json_put_list(writer, "routes", route, &requests->routes, route_value(route));
	json_put_list(writer, "calls", calls, &requests->calls, call_summary_value(calls));
	json_put_list(writer, "requests", request, &requests->kept, request_value(request));
}

static cJSON *route_evidence_value(const struct route_finding *finding)
{
	const struct route_example *example = &finding->example;
	cJSON *object = json_object();

	json_add(object, "requests", json_count(finding->all_cnt));
	if (finding->kind == ROUTE_FAILING) {
		json_add_status(object, "status", finding->status);
	} else {
		json_add(object, "oldestMs", json_ms(finding->oldest_ns));
		json_add(object, "abandoned", json_count(finding->abandoned_cnt));
		json_add(object, "answered", json_count(finding->answered_cnt));
	}
	if (finding->awaits[0])
		json_add(object, "awaits", json_text(finding->awaits));
	if (example->trace_id[0])
		json_add(object, "traceId", json_text(example->trace_id));
	if (example->waited_for[0])
		json_add(object, "waitedFor", json_text(example->waited_for));
	return object;
}

cJSON *json_route_finding(const struct route_finding *finding)
{
	enum severity severity = route_finding_is_severe(finding) ? SEVERITY_HIGH : SEVERITY_MEDIUM;
	char *sentence = wording_route_finding(finding);
	cJSON *object = json_object();

	json_add(object, "type", json_text(route_finding_names[finding->kind]));
	json_add(object, "severity", json_text(severity_names[severity]));
	json_add(object, "message", json_own_text(format_append(&sentence, ".")));
	json_add(object, "location", json_location(finding->culprit));
	json_add(object, "suggestion", json_own_text(wording_advise_route(finding)));
	json_add(object, "count", json_count(finding->cnt));
	json_add(object, "totalMs", json_ms(0));
	json_add(object, "worstMs", json_ms(0));
	json_add_route_name(object, &finding->name);
	json_add(object, "culprit", json_culprit(&(struct blame){ .culprit = finding->culprit }));
	json_add(object, "evidence", route_evidence_value(finding));
	return object;
}
