/* The inspector's measurements as JSON. */
#include "core/clock.h"
#include "core/text.h"
#include "userspace/report/json/sections.h"
#include "userspace/report/view.h"

#define LAG_FRAMES_MAX 20

static const char *const lag_reasons[LAG_REASON_CNT] = {
	[LAG_UNEXPLAINED] = "nothing",
	[LAG_STALL] = "stall",
	[LAG_WAKE_DELAY] = "wakeDelay",
	[LAG_OWN_PAUSE] = "loopscope",
};

/* As in an Error's stack: innermost first, at the executing position, without Node's internals. */
static cJSON *lag_stack(const struct stack *stack)
{
	cJSON *frames = json_array();
	size_t cnt = 0;

	for (size_t i = 0; i < stack->cnt && cnt < LAG_FRAMES_MAX; i++) {
		const struct frame *frame = stack->frames[i];
		const char *url = frame->url ?: "";

		if (frame->kind != FRAME_JS || text_starts_with(url, "node:internal"))
			continue;

		cJSON *object = json_append(frames, json_object());

		json_add(object, "fn", json_text(view_function_name(frame)));
		json_add(object, "file", json_text(url));
		json_add(object, "line", json_count(view_position(frame).line));
		json_add(object, "col", json_count(view_position(frame).column));
		cnt++;
	}
	return frames;
}

static cJSON *add_lag_basics(cJSON *object, const struct wall_anchor *anchor, uint64_t end_ns,
			     uint64_t duration_ns, const struct blame *blame)
{
	json_add(object, "lag", json_whole_ms(duration_ns));
	json_add(object, "timestamp", json_timestamp(anchor, end_ns));
	json_add(object, "stack", lag_stack(&blame->stack));
	return object;
}

static cJSON *add_lag(cJSON *object, const struct wall_anchor *anchor, const struct lag *lag)
{
	add_lag_basics(object, anchor, lag->end_ns, lag->duration_ns, &lag->blame);
	json_add_loop(object, &lag->loop);
	json_add(object, "lagMs", json_ms(lag->duration_ns));
	json_add(object, "endMs", json_ms(lag->end_ns));
	json_add(object, "clockErrorMs", json_ms(lag->clock_error_ns));
	json_add(object, "explainedBy", json_text(lag_reasons[lag->reason]));
	if (lag->reason == LAG_UNEXPLAINED)
		return object;
	json_add(object, "heldMs", json_ms(lag->held_ns));
	if (lag->reason == LAG_OWN_PAUSE) {
		json_add(object, "ownPause", json_text(lag->own_pause));
		return object;
	}
	if (lag->reason == LAG_STALL)
		json_add(object, "stallId", json_count(lag->stall_id));
	json_add(object, "cause", json_text(cause_names[lag->blame.cause]));
	json_add(object, "culprit", json_culprit(&lag->blame));
	return object;
}

static void put_lag_events(struct json_writer *writer, const struct report *report)
{
	struct wall_anchor anchor = view_anchor(report);

	json_begin_list(writer, "lagEvents");
	/* People alert on lagEvents, so leave out workers' stalls and loopscope's own pauses. */
	array_for_each(stall, &report->stalls)
		if (!report->inspection.probed && stall->loop.role == LOOP_MAIN)
			json_item(writer, add_lag_basics(json_object(), &anchor,
							 stall->start_ns + stall->duration_ns,
							 stall->duration_ns, &stall->blame));
	array_for_each(lag, &report->inspection.lags)
		if (lag->reason != LAG_OWN_PAUSE)
			json_item(writer, add_lag(json_object(), &anchor, lag));
	json_end_list(writer);
}

/* The lines of an Error's stack. */
static cJSON *caller_lines(const struct stack *caller)
{
	cJSON *lines = json_array();

	for (size_t i = 0; i < caller->cnt; i++) {
		const struct frame *frame = caller->frames[i];
		struct position at = view_position(frame);

		json_append(lines,
			    json_own_text(must_format("at %s (%s:%u:%u)", view_function_name(frame),
						      frame->url ? frame->url : "<anonymous>",
						      at.line, at.column)));
	}
	return lines;
}

/* A --watch line already uses `type`, so it passes another key for the kind of I/O. */
static void add_target(cJSON *object, const char *kind_key, const struct slow_io *operation)
{
	bool is_http = operation->kind == SLOW_IO_HTTP || operation->kind == SLOW_IO_HTTPS;
	const char *kind = slow_io_names[operation->kind];

	json_add(object, kind_key, json_text(is_http ? slow_io_names[SLOW_IO_HTTP] : kind));
	if (is_http)
		json_add(object, "protocol", json_text(kind));
	if (operation->method)
		json_add(object, "method", json_text(operation->method));
	json_add(object, "target", json_text(operation->target));
}

static cJSON *add_slow_io(cJSON *object, const char *kind_key, const struct wall_anchor *anchor,
			  const struct slow_io *operation)
{
	add_target(object, kind_key, operation);
	if (operation->status)
		json_add_status(object, "statusCode", operation->status);
	if (operation->error)
		json_add(object, "error", json_text(operation->error));
	json_add(object, "duration", json_whole_ms(operation->duration_ns));
	json_add(object, "timestamp", json_timestamp(anchor, operation->end_ns));
	json_add(object, "stack", caller_lines(&operation->caller));
	json_add_loop(object, &operation->loop);
	json_add(object, "startMs",
		 json_ms(saturating_sub(operation->end_ns, operation->duration_ns)));
	json_add(object, "durationMs", json_ms(operation->duration_ns));
	json_add(object, "caller", json_frame(stack_caller(operation->caller)));
	if (operation->ongoing)
		json_add(object, "ongoing", cJSON_CreateTrue());
	if (operation->started_before_attach)
		json_add(object, "startedBeforeAttach", cJSON_CreateTrue());
	if (operation->queued_ns)
		json_add(object, "queuedMs", json_ms(operation->queued_ns));
	if (operation->loop_delay_ns)
		json_add(object, "loopDelayMs", json_ms(operation->loop_delay_ns));
	return object;
}

static cJSON *group_value(const struct slow_io_group *group)
{
	cJSON *object = json_object();

	add_target(object, "type", &group->worst);
	json_add(object, "count", json_count(group->cnt));
	json_add(object, "errors", json_count(group->error_cnt));
	json_add(object, "totalMs", json_ms(group->total_ns));
	json_add(object, "worstMs", json_ms(group->worst.duration_ns));
	json_add(object, "caller", json_frame(stack_caller(group->worst.caller)));
	return object;
}

static cJSON *probe_value(const struct inspection *inspection)
{
	cJSON *object, *totals;

	if (!inspection->probed)
		return json_text(NULL);
	object = json_object();
	json_add(object, "intervalMs", json_ms(inspection->interval_ns));
	json_add(object, "ioThresholdMs",
		 inspection->io_threshold_ns ? json_ms(inspection->io_threshold_ns)
					     : json_text(NULL));
	totals = json_add(object, "lagExplainedBy", json_object());
	for (enum lag_reason reason = 0; reason < LAG_REASON_CNT; reason++) {
		const struct lag_total *total = &inspection->lag_totals[reason];
		cJSON *item = json_add(totals, lag_reasons[reason], json_object());

		json_add(item, "count", json_count(total->cnt));
		json_add(item, "totalMs", json_ms(total->total_ns));
		json_add(item, "worstMs", json_ms(total->worst_ns));
	}
	return object;
}

static cJSON *own_pause_value(const struct own_pause *pause)
{
	cJSON *object = json_object();

	json_add_loop(object, &pause->loop);
	json_add(object, "startMs", json_ms(pause->start_ns));
	json_add(object, "durationMs", json_ms(pause->duration_ns));
	json_add(object, "reason", json_text(pause->reason));
	return object;
}

static cJSON *memory_value(const struct memory_event *memory)
{
	cJSON *object = json_object();

	json_add(object, "rss", json_count(memory->rss_bytes));
	json_add(object, "heapTotal", json_count(memory->heap_total_bytes));
	json_add(object, "heapUsed", json_count(memory->heap_used_bytes));
	json_add(object, "external", json_count(memory->external_bytes));
	json_add(object, "arrayBuffers", json_count(memory->array_buffers_bytes));
	return object;
}

static cJSON *heap_stats_value(const struct inspection *inspection)
{
	cJSON *object;

	if (!inspection->memory_reading_cnt)
		return json_text(NULL);
	object = json_object();
	json_add(object, "before", memory_value(&inspection->memory_before));
	json_add(object, "after",
		 inspection->memory_reading_cnt > 1 ? memory_value(&inspection->memory_after)
						    : json_text(NULL));
	return object;
}

void json_inspection_members(struct json_writer *writer, const struct report *report)
{
	const struct inspection *inspection = &report->inspection;
	struct wall_anchor anchor = view_anchor(report);

	put_lag_events(writer, report);
	json_put_list(writer, "slowIOEvents", operation, &inspection->slow_ios,
		      add_slow_io(json_object(), "type", &anchor, operation));
	json_put_list(writer, "slowIOTargets", group, &inspection->slow_io_groups,
		      group_value(group));
	json_member(writer, "probe", probe_value(inspection));
	json_put_list(writer, "ownPauses", pause, &inspection->own_pauses, own_pause_value(pause));
	json_member(writer, "heapStats", heap_stats_value(inspection));
}

void json_lag_line(FILE *out, const struct wall_anchor *anchor, const struct lag *lag)
{
	uint64_t due_ns = saturating_sub(lag->end_ns, lag->duration_ns);

	json_line(out, add_lag(json_watch_object("lag", anchor, due_ns), anchor, lag));
}

void json_slow_io_line(FILE *out, const struct wall_anchor *anchor, const struct slow_io *operation)
{
	uint64_t start_ns = saturating_sub(operation->end_ns, operation->duration_ns);

	json_line(out, add_slow_io(json_watch_object("slowIO", anchor, start_ns), "ioType", anchor,
				   operation));
}
