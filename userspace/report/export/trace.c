/* Chrome's trace events, for Perfetto: stacks over time, stalls, GC pauses and counters. */
#include <math.h>

#include "core/clock.h"
#include "userspace/report/export/exports.h"
#include "userspace/report/json/values.h"
#include "userspace/report/json/writer.h"
#include "userspace/report/view.h"
#include "userspace/report/wording/format.h"

/* Spans on one track must nest, so each kind has a made-up thread, above all real thread ids. */
#define TIDS_PER_TRACK 10000000
/* If one call ended just as the next began, a reader might take it for their nesting. */
#define CALL_GAP_NS NS_PER_US

enum track {
	TRACK_STACKS,
	TRACK_STALLS,
	TRACK_GC,
	TRACK_CNT,
};

static const char *const track_names[TRACK_CNT] = { "stacks", "stalls", "GC" };

static cJSON *event_value(const char *phase, const char *name, pid_t pid, uint64_t time_ns)
{
	cJSON *event = json_object();

	json_add(event, "ph", json_text(phase));
	json_add(event, "name", json_text(name));
	json_add(event, "pid", json_count((uint64_t)pid));
	json_add(event, "ts", json_count(time_ns / NS_PER_US));
	return event;
}

static cJSON *track_event(const char *phase, const char *name, const struct loop_id *loop,
			  enum track track, uint64_t time_ns)
{
	cJSON *event = event_value(phase, name, loop->pid, time_ns);

	json_add(event, "tid", json_count((uint64_t)loop->tid + (uint64_t)track * TIDS_PER_TRACK));
	return event;
}

static cJSON *span_value(const char *name, const struct loop_id *loop, enum track track,
			 uint64_t start_ns, uint64_t duration_ns)
{
	cJSON *event = track_event("X", name, loop, track, start_ns);

	json_add(event, "dur",
		 json_count((start_ns + duration_ns) / NS_PER_US - start_ns / NS_PER_US));
	return event;
}

static void put_with_argument(struct json_writer *writer, cJSON *event, const char *key,
			      cJSON *value)
{
	json_add(json_add(event, "args", json_object()), key, value);
	json_item(writer, event);
}

static void put_names(struct json_writer *writer, const struct report *report)
{
	array_for_each(target, &report->targets)
		put_with_argument(writer, event_value("M", "process_name", target->pid, 0), "name",
				  json_text(target->title));
	array_for_each(loop, &report->loops) {
		const char *role = loop->id.role == LOOP_MAIN ? "main" : "worker";

		for (enum track track = 0; track < TRACK_CNT; track++)
			put_with_argument(writer,
					  track_event("M", "thread_name", &loop->id, track, 0),
					  "name",
					  json_own_text(must_format("%s %d: %s", role, loop->id.tid,
								    track_names[track])));
	}
}

static void put_stalls(struct json_writer *writer, const struct report *report)
{
	array_for_each(stall, &report->stalls) {
		cJSON *event = span_value(cause_names[stall->blame.cause], &stall->loop,
					  TRACK_STALLS, stall->start_ns, stall->duration_ns);
		cJSON *arguments = json_add(event, "args", json_object());

		json_add(arguments, "id", json_count(stall->id));
		json_add(arguments, "culprit", json_culprit(&stall->blame));
		json_add(arguments, "evidence", json_evidence(&stall->blame));
		json_add(arguments, "breakdown", json_breakdown(stall->breakdown_ns));
		json_item(writer, event);
	}
	array_for_each(delay, &report->wake_delays)
		put_with_argument(writer,
				  span_value("wake delay", &delay->loop, TRACK_STALLS,
					     delay->start_ns, delay->duration_ns),
				  "cause", json_text(cause_names[delay->blame.cause]));
}

static void put_pauses(struct json_writer *writer, const struct loop_summary *loop)
{
	const char *const names[] = { [GC_UNKNOWN] = "GC",
				      [GC_SCAVENGE] = term_names[TERM_SCAVENGE],
				      [GC_MARK_COMPACT] = term_names[TERM_MARK_COMPACT] };

	array_for_each(pause, &loop->gc_pauses)
		json_item(writer, span_value(names[pause->kind], &loop->id, TRACK_GC,
					     pause->start_ns, pause->duration_ns));
}

static void put_lane(struct json_writer *writer, const struct lanes *lanes,
		     const struct resource_lane *lane)
{
	const struct lane_kind *kind = &lane_kinds[lane->metric];
	char *name = format_join(must_strdup(kind->title), ": ", lane_owner_name(lane));
	double previous = NAN;

	for (size_t i = 0; i < lane->steps.cnt; i++) {
		uint64_t time_ns = lanes->start_ns + i * lanes_step_ns(lanes);
		double value = lanes_value(lanes, lane, i);

		if (!isnan(value) && value != previous)
			put_with_argument(writer, event_value("C", name, lane->owner.pid, time_ns),
					  kind->unit, json_rounded(value, 1));
		previous = value;
	}
	free(name);
}

/* The calls that are open on one loop's track. */
struct flame_chart {
	struct json_writer *writer;
	const struct call_tree *tree;
	const struct loop_id *loop;
	struct call_chain open, next;
};

static void put_edge(const struct flame_chart *chart, const char *phase, uint32_t node,
		     uint64_t time_ns)
{
	const struct frame *frame = call_tree_frame(chart->tree, node);
	cJSON *event =
		track_event(phase, view_function_name(frame), chart->loop, TRACK_STACKS, time_ns);

	if (frame->kind == FRAME_JS && frame->url && frame->url[0])
		put_with_argument(
			chart->writer, event, "at",
			json_own_text(must_format("%s:%u", frame->url, frame->defined_at.line)));
	else
		json_item(chart->writer, event);
}

static void move_to(struct flame_chart *chart, uint32_t node, uint64_t time_ns)
{
	struct call_chain was = chart->open;
	size_t shared = 0;

	call_tree_chain(chart->tree, node, &chart->next);
	while (shared < MIN(was.cnt, chart->next.cnt) &&
	       was.items[shared] == chart->next.items[shared])
		shared++;
	for (size_t i = was.cnt; i-- > shared;)
		put_edge(chart, "E", was.items[i], time_ns - CALL_GAP_NS);
	for (size_t i = shared; i < chart->next.cnt; i++)
		put_edge(chart, "B", chart->next.items[i], time_ns);
	chart->open = chart->next;
	chart->next = was;
}

static void put_stacks(struct json_writer *writer, const struct timeline *timeline)
{
	struct call_tree functions;
	uint32_t *moved = call_tree_by_function(&timeline->tree, &functions);
	struct flame_chart chart = { .writer = writer, .tree = &functions };
	uint64_t free_ns = 0;

	array_for_each(slice, &timeline->slices) {
		const struct loop_id *loop = &timeline->loops.items[slice->loop].id;
		uint64_t start_ns = slice_start_ns(slice, loop == chart.loop ? free_ns : 0);

		if (loop != chart.loop || start_ns > free_ns)
			move_to(&chart, CALL_TREE_ROOT, free_ns);
		chart.loop = loop;
		move_to(&chart, moved[slice->node], start_ns);
		free_ns = start_ns + MAX(slice->duration_ns, 2 * CALL_GAP_NS);
	}
	move_to(&chart, CALL_TREE_ROOT, free_ns);
	array_free(&chart.open);
	array_free(&chart.next);
	call_tree_release(&functions);
	free(moved);
}

void trace_export(FILE *out, const struct report *report, const struct timeline *timeline)
{
	struct json_writer writer = json_begin(out, false);

	json_begin_list(&writer, "traceEvents");
	put_names(&writer, report);
	put_stacks(&writer, timeline);
	put_stalls(&writer, report);
	array_for_each(loop, &report->loops)
		put_pauses(&writer, loop);
	array_for_each(lane, &timeline->lanes.list)
		put_lane(&writer, &timeline->lanes, lane);
	json_end_list(&writer);
	json_member(&writer, "displayTimeUnit", json_text("ms"));
	json_end(&writer);
}
