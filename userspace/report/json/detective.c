/* Writes the JSON members that loopscope shares with node-loop-detective. */
#include "core/clock.h"
#include "userspace/report/json/sections.h"
#include "userspace/report/view.h"
#include "userspace/report/wording/wording.h"

#define HEAVY_FUNCTION_MIN_NS NS_PER_MS
#define HEAVY_FUNCTIONS_MAX 20
#define CALL_STACKS_MAX 5

/* As in V8's profiles, the position is where the function starts. */
static cJSON *profile_frame(const struct frame *frame)
{
	cJSON *object = json_object();

	json_add(object, "functionName", json_text(view_function_name(frame)));
	json_add(object, "url", json_text(frame->url && frame->url[0] ? frame->url : "(native)"));
	json_add(object, "lineNumber", json_count(frame->defined_at.line));
	json_add(object, "columnNumber", json_count(frame->defined_at.column));
	return object;
}

static cJSON *heavy_function(const struct hot_function *function)
{
	cJSON *object = profile_frame(function->frame);

	json_add(object, "selfTimeMs", json_rounded(ns_to_ms(function->self_ns), 2));
	json_add(object, "percentage", json_rounded(function->percentage, 2));
	json_add_loop(object, &function->loop);
	return object;
}

static cJSON *call_stack(const struct hot_function *function)
{
	cJSON *object = json_object(), *frames;

	json_add(object, "target", json_text(view_function_name(function->frame)));
	json_add(object, "selfTimeMs", json_rounded(ns_to_ms(function->self_ns), 2));
	frames = json_add(object, "stack", json_array());
	for (size_t i = function->stack.cnt; i-- > 0;)
		if (function->stack.frames[i]->kind == FRAME_JS)
			json_append(frames, profile_frame(function->stack.frames[i]));
	return object;
}

static void put_profile(struct json_writer *writer, const struct report *report)
{
	const struct hot_function *functions = report->hot_functions.items;
	cJSON *summary = json_object();
	size_t cnt = 0;

	while (cnt < report->hot_functions.cnt && functions[cnt].self_ns >= HEAVY_FUNCTION_MIN_NS)
		cnt++;
	json_add(summary, "totalDurationMs", json_whole_ms(report->duration_ns));
	json_add(summary, "samplesCount", json_count(report->quality.samples));
	json_add(summary, "heavyFunctionCount", json_count(cnt));
	json_member(writer, "summary", summary);

	json_begin_list(writer, "heavyFunctions");
	for (size_t i = 0; i < MIN(cnt, HEAVY_FUNCTIONS_MAX); i++)
		json_item(writer, heavy_function(&functions[i]));
	json_end_list(writer);

	json_begin_list(writer, "callStacks");
	for (size_t i = 0; i < MIN(cnt, CALL_STACKS_MAX); i++)
		json_item(writer, call_stack(&functions[i]));
	json_end_list(writer);
}

cJSON *json_location(const struct frame *culprit)
{
	if (!culprit || !culprit->url || !culprit->url[0])
		return json_text(NULL);
	return json_own_text(must_format("%s:%u", culprit->url, view_position(culprit).line));
}

cJSON *json_finding(const struct finding *finding)
{
	const struct blame *blame = &finding->blame;
	cJSON *object = json_object();

	json_add(object, "type", json_text(cause_names[blame->cause]));
	json_add(object, "severity", json_text(severity_names[finding->severity]));
	json_add(object, "message",
		 json_own_text(
			 format_join(wording_finding_size(finding), ". ", wording_explain(blame))));
	json_add(object, "location", json_location(blame->culprit));
	json_add(object, "suggestion", json_own_text(wording_advise(blame, finding->loop.role)));
	json_add(object, "count", json_count(finding_cnt(finding)));
	if (finding->process_cnt)
		json_add(object, "processCount", json_count(finding->process_cnt));
	json_add(object, "totalMs", json_ms(finding->total_ns));
	json_add(object, "worstMs", json_ms(finding->worst_ns));
	json_add(object, "worstStallId",
		 json_count_if(finding->worst_stall_id, finding->worst_stall_id));
	json_add_loop(object, &finding->loop);
	json_add(object, "ongoing", cJSON_CreateBool(finding->ongoing));
	json_add(object, "startedBeforeAttach", cJSON_CreateBool(finding->started_before_attach));
	json_add(object, "culprit", json_culprit(blame));
	json_add(object, "asyncStack", json_stack(&blame->async_stack));
	json_add(object, "routes", json_guilty_routes(finding));
	json_add(object, "shares", json_shares(blame));
	json_add(object, "evidence", json_evidence(blame));
	return object;
}

void json_finding_line(FILE *out, const struct wall_anchor *anchor, const struct finding *finding,
		       uint64_t time_ns)
{
	cJSON *object = json_watch_object("finding", anchor, time_ns);

	json_add(object, "finding", json_finding(finding));
	json_line(out, object);
}

static cJSON *healthy_pattern(const struct report *report)
{
	cJSON *object = json_object();

	json_add(object, "type", json_text("healthy"));
	json_add(object, "severity", json_text(severity_names[SEVERITY_LOW]));
	json_add(object, "message", json_own_text(wording_no_stall(report)));
	json_add(object, "suggestion",
		 json_text("If it is slow at other times, watch for longer or at peak load, or "
			   "lower --threshold."));
	json_add(object, "count", json_count(0));
	json_add(object, "totalMs", json_ms(0));
	json_add(object, "worstMs", json_ms(0));
	return object;
}

void json_detective_members(struct json_writer *writer, const struct report *report)
{
	struct wall_anchor anchor = view_anchor(report);

	json_member(writer, "timestamp",
		    json_timestamp(&anchor, report->start_ns + report->duration_ns));
	put_profile(writer, report);

	json_begin_list(writer, "blockingPatterns");
	array_for_each(finding, &report->findings)
		json_item(writer, json_finding(finding));
	array_for_each(finding, &report->requests.findings)
		json_item(writer, json_route_finding(finding));
	if (report_state(report) == STATE_HEALTHY)
		json_item(writer, healthy_pattern(report));
	json_end_list(writer);
}
