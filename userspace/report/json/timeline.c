/* A timeline as the page's script reads it. */
#include "userspace/report/json/sections.h"

#include <inttypes.h>
#include <math.h>

#include "core/clock.h"
#include "core/text_stream.h"
#include "userspace/report/view.h"

static cJSON *lane_value(const struct lanes *lanes, const struct resource_lane *lane)
{
	cJSON *object = json_object(), *values;

	json_add(object, "title", json_text(lane_kinds[lane->metric].title));
	json_add(object, "unit", json_text(lane_kinds[lane->metric].unit));
	json_add(object, "source", json_text(lane_source_name(lane)));
	json_add(object, "owner", json_own_text(lane_owner_name(lane)));
	json_add_pid(object, lane->owner.pid);
	json_add_tid(object, lane->owner.tid);
	values = json_add(object, "values", json_array());
	for (size_t i = 0; i < lane->steps.cnt; i++) {
		double value = lanes_value(lanes, lane, i);

		json_append(values, isnan(value) ? json_text(NULL)
						 : json_rounded(value, value < 100 ? 1 : 0));
	}
	return object;
}

static void put_lanes(struct json_writer *writer, const struct lanes *lanes)
{
	json_member(writer, "stepMs", json_ms(lanes_step_ns(lanes)));
	json_member(writer, "lanesOmitted", cJSON_CreateBool(lanes->is_full));
	json_begin_list(writer, "lanes");
	for (enum lane_metric metric = 0; metric < LANE_METRIC_CNT; metric++)
		array_for_each(lane, &lanes->list)
			if (lane->metric == metric)
				json_item(writer, lane_value(lanes, lane));
	json_end_list(writer);
}

static const char *origin_of(const struct frame *frame)
{
	if (frame->kind != FRAME_JS)
		return frame->kind == FRAME_KERNEL ? "kernel" : "native";
	return frame->origin == ORIGIN_APP	 ? "app"
	       : frame->origin == ORIGIN_PACKAGE ? "package"
						 : "runtime";
}

cJSON *json_tree_function(const struct frame *frame)
{
	cJSON *object = json_object();

	json_add(object, "functionName", json_text(view_function_name(frame)));
	json_add(object, "url", json_text(frame->url ?: ""));
	json_add(object, "lineNumber", json_count(frame->defined_at.line));
	json_add(object, "origin", json_text(origin_of(frame)));
	return object;
}

static void put_tree(struct json_writer *writer, const struct call_tree *tree)
{
	json_put_list(writer, "functions", entry, &tree->frames, json_tree_function(entry->frame));
	json_begin_list(writer, "nodes");
	array_for_each(node, &tree->nodes) {
		json_item(writer, json_count(node->parent));
		json_item(writer, json_count(node->frame));
	}
	json_end_list(writer);
}

/* Times are differences, which compress far better. */
static cJSON *loop_value(const struct timeline *timeline, size_t loop, const uint32_t *moved)
{
	char *rows = NULL;
	size_t sz = 0;
	FILE *out = must_open_text(&rows, &sz);
	int64_t previous_us = (int64_t)(timeline->lanes.start_ns / NS_PER_US);
	const char *separator = "";
	cJSON *object = json_object();

	fputc('[', out);
	array_for_each(slice, &timeline->slices) {
		int64_t end_us = (int64_t)(slice->end_ns / NS_PER_US);

		if (slice->loop != loop)
			continue;
		fprintf(out, "%s[%" PRId64 ",%" PRIu64 ",%u,%u,%d,%d]", separator,
			end_us - previous_us, (slice->duration_ns + NS_PER_US / 2) / NS_PER_US,
			moved[slice->node], slice->part, slice->off_cpu, slice->stall_ns != 0);
		previous_us = end_us;
		separator = ",";
	}
	fputc(']', out);
	must_close_text(out);
	json_add_loop(object, &timeline->loops.items[loop].id);
	json_add(object, "startMs", json_ms(timeline->loops.items[loop].start_ns));
	json_add(object, "endMs",
		 timeline->loops.items[loop].end_ns ? json_ms(timeline->loops.items[loop].end_ns)
						    : json_text(NULL));
	/* As cJSON values, the rows would take twenty times the memory. */
	json_add(object, "slices", cJSON_CreateRaw(rows));
	free(rows);
	return object;
}

static cJSON *gap_value(const struct timeline_gap *gap)
{
	cJSON *object = json_object();

	json_add(object, "tid", json_count((uint64_t)gap->tid));
	json_add(object, "startMs", json_ms(gap->start_ns));
	json_add(object, "durationMs", json_ms(gap->end_ns - gap->start_ns));
	return object;
}

void json_timeline(FILE *out, const struct timeline *timeline)
{
	struct json_writer writer = json_begin(out, true);
	struct call_tree functions;
	uint32_t *moved = call_tree_by_function(&timeline->tree, &functions);

	json_member(&writer, "startMs", json_ms(timeline->lanes.start_ns));
	json_member(&writer, "grainMs", json_ms(timeline->grain_ns));
	json_member(&writer, "loopsOmitted", json_count(timeline->omitted_loop_cnt));
	json_member(&writer, "parts", cJSON_CreateStringArray(part_keys, PART_CNT));
	put_tree(&writer, &functions);
	json_begin_list(&writer, "loops");
	for (size_t loop = 0; loop < timeline->loops.cnt; loop++)
		json_item(&writer, loop_value(timeline, loop, moved));
	json_end_list(&writer);
	json_put_list(&writer, "blind", gap, &timeline->gaps, gap_value(gap));
	put_lanes(&writer, &timeline->lanes);
	json_end(&writer);
	call_tree_release(&functions);
	free(moved);
}
