/* V8's .cpuprofile: a tree of functions, and the times at which each was on top of the stack. */
#include "core/clock.h"
#include "userspace/report/export/exports.h"
#include "userspace/report/json/values.h"
#include "userspace/report/json/writer.h"
#include "userspace/report/view.h"

static const struct frame root = { .name = "(root)" }, idle = { .name = "(idle)" };

struct profile_sample {
	uint32_t node;
	uint64_t time_us;
};

struct cpuprofile_node {
	uint64_t self_us;
	uint32_t first_child, next_sibling;
	bool used;
};

struct cpuprofile {
	struct call_tree tree;
	struct cpuprofile_node *nodes;
	ARRAY_OF(struct profile_sample) moments;
	uint64_t start_ns, end_ns;
};

const struct timeline_loop *cpuprofile_loop(const struct report *report,
					    const struct timeline *timeline)
{
	array_for_each(loop, &timeline->loops)
		if (report->findings.cnt ? loop->id.tid == report->findings.items[0].loop.tid
					 : loop->id.role == LOOP_MAIN)
			return loop;
	return timeline->loops.items;
}

/*
 * Some readers give a sample the time before it, and some the time after. With a sample at both
 * ends of each stretch, they agree.
 */
static void extend(struct cpuprofile *profile, uint32_t node, uint64_t end_ns)
{
	uint64_t from_us = profile->end_ns / NS_PER_US, to_us = end_ns / NS_PER_US;
	size_t cnt = profile->moments.cnt;

	if (end_ns <= profile->end_ns)
		return;
	if (!cnt || profile->moments.items[cnt - 1].node != node)
		*array_push(&profile->moments) = (struct profile_sample){ node, from_us };
	*array_push(&profile->moments) = (struct profile_sample){ node, to_us };
	profile->nodes[node].self_us += to_us - from_us;
	profile->nodes[node].used = true;
	profile->end_ns = end_ns;
}

static void link_used_nodes(struct cpuprofile *profile)
{
	profile->nodes[CALL_TREE_ROOT].used = true;
	for (uint32_t i = (uint32_t)profile->tree.nodes.cnt; i-- > 1;) {
		struct cpuprofile_node *parent =
			&profile->nodes[profile->tree.nodes.items[i].parent];

		if (!profile->nodes[i].used)
			continue;
		parent->used = true;
		profile->nodes[i].next_sibling = parent->first_child;
		parent->first_child = i;
	}
}

/* Ids count from 1; lines and columns from 0, with -1 for unknown. */
static cJSON *node_value(const struct cpuprofile *profile, uint32_t index)
{
	const struct frame *frame = index ? call_tree_frame(&profile->tree, index) : &root;
	const struct cpuprofile_node *node = &profile->nodes[index];
	cJSON *object = json_object(), *call, *children;

	json_add(object, "id", json_count(index + 1));
	call = json_add(object, "callFrame", json_object());
	json_add(call, "functionName", json_text(view_function_name(frame)));
	json_add(call, "scriptId", json_text("0"));
	json_add(call, "url", json_text(frame->url ?: ""));
	json_add(call, "lineNumber", json_rounded(frame->defined_at.line - 1.0, 0));
	json_add(call, "columnNumber", json_rounded(frame->defined_at.column - 1.0, 0));
	json_add(object, "hitCount", json_rounded(ns_to_ms(node->self_us * NS_PER_US), 0));
	children = json_add(object, "children", json_array());
	for (uint32_t i = node->first_child; i; i = profile->nodes[i].next_sibling)
		json_append(children, json_count(i + 1));
	return object;
}

static void put_profile(FILE *out, const struct cpuprofile *profile)
{
	struct json_writer writer = json_begin(out, true);
	uint64_t previous_us = profile->start_ns / NS_PER_US;

	json_begin_list(&writer, "nodes");
	for (uint32_t i = 0; i < profile->tree.nodes.cnt; i++)
		if (profile->nodes[i].used)
			json_item(&writer, node_value(profile, i));
	json_end_list(&writer);
	json_member(&writer, "startTime", json_count(previous_us));
	json_member(&writer, "endTime", json_count(profile->end_ns / NS_PER_US));
	json_put_list(&writer, "samples", moment, &profile->moments, json_count(moment->node + 1));
	json_begin_list(&writer, "timeDeltas");
	array_for_each(moment, &profile->moments) {
		json_item(&writer, json_count(moment->time_us - previous_us));
		previous_us = moment->time_us;
	}
	json_end_list(&writer);
	json_end(&writer);
}

void cpuprofile_export(FILE *out, const struct report *report, const struct timeline *timeline)
{
	const struct timeline_loop *loop = cpuprofile_loop(report, timeline);
	struct cpuprofile profile = { .start_ns = report->start_ns, .end_ns = report->start_ns };
	uint32_t *moved = call_tree_by_function(&timeline->tree, &profile.tree);
	uint32_t idle_node = call_tree_child(&profile.tree, CALL_TREE_ROOT, &idle);

	profile.nodes = must_calloc(profile.tree.nodes.cnt, sizeof(*profile.nodes));
	array_for_each(slice, &timeline->slices) {
		if (&timeline->loops.items[slice->loop] != loop)
			continue;
		extend(&profile, idle_node, slice_start_ns(slice, profile.end_ns));
		extend(&profile, moved[slice->node], profile.end_ns + slice->duration_ns);
	}
	extend(&profile, idle_node, report->start_ns + report->duration_ns);
	link_used_nodes(&profile);
	put_profile(out, &profile);
	array_free(&profile.moments);
	free(profile.nodes);
	call_tree_release(&profile.tree);
	free(moved);
}
