#include "userspace/capture/inspector/v8_profile.h"

#include "cdp/fields.h"
#include "core/clock.h"
#include "core/text.h"

#define TEXT_MAX_SZ 1024
#define LINES_PER_NODE_MAX 256
#define REGEX_PREFIX "RegExp: "

/* Finds a node by V8's id. */
struct node_id {
	uint64_t id;
	struct v8_profile_node *node;
};

struct node_ids {
	struct node_id *items;
	size_t cnt;
};

uint64_t peer_time_ns(const cJSON *object, const char *key, const struct peer_clock *clock)
{
	uint64_t us = field_count(object, key, FIELD_COUNT_MAX / NS_PER_US);
	uint64_t ns = peer_clock_to_common_ns(clock, us * NS_PER_US);

	return us && ns <= FIELD_COUNT_MAX ? ns : 0;
}

static const cJSON *array_of(const cJSON *object, const char *key)
{
	const cJSON *array = field_of(object, key);

	return cJSON_IsArray(array) ? array : NULL;
}

static char *copy_text(const char *text)
{
	char valid[TEXT_MAX_SZ];

	text_copy_valid(valid, sizeof(valid), text);
	return must_strdup(valid);
}

/* V8's own entries have no script, so no function can pass for one by its name. */
static enum profile_node_kind kind_of(const cJSON *frame)
{
	const char *name = field_text_or(frame, "functionName", "");

	if (field_text_or(frame, "url", "")[0] ||
	    !text_equals(field_text_or(frame, "scriptId", "0"), "0"))
		return NODE_SCRIPT;
	if (text_equals(name, "(idle)"))
		return NODE_IDLE;
	if (text_equals(name, "(garbage collector)"))
		return NODE_GC;
	if (text_equals(name, "(root)") || text_equals(name, "(program)"))
		return NODE_PROGRAM;
	return text_starts_with(name, REGEX_PREFIX) ? NODE_REGEX : NODE_NATIVE;
}

/* V8 counts these from 0, and gives -1 where it does not know. */
static uint32_t from_one(const cJSON *frame, const char *key)
{
	double value = cJSON_GetNumberValue(field_of(frame, key));

	return value >= 0 && value < INT32_MAX ? (uint32_t)value + 1 : 0;
}

/* Some versions list a line once for each column. */
static void add_ticks(struct v8_profile_node *node, const cJSON *json)
{
	struct line_ticks seen = { (uint32_t)field_count(json, "line", INT32_MAX),
				   (uint32_t)field_count(json, "ticks", V8_PROFILE_SAMPLES_MAX) };

	array_for_each(known, &node->lines) {
		if (known->line == seen.line) {
			known->ticks = MIN(known->ticks + seen.ticks, V8_PROFILE_SAMPLES_MAX);
			return;
		}
	}
	if (seen.line && seen.ticks && node->lines.cnt < LINES_PER_NODE_MAX)
		*array_push(&node->lines) = seen;
}

static void parse_node(const cJSON *json, struct v8_profile_node *node)
{
	const cJSON *frame = field_of(json, "callFrame"), *lines = array_of(json, "positionTicks");
	const char *name = field_text_or(frame, "functionName", "");
	const cJSON *line;

	node->kind = kind_of(frame);
	node->name = copy_text(node->kind == NODE_REGEX ? name + strlen(REGEX_PREFIX) : name);
	node->url = copy_text(field_text_or(frame, "url", ""));
	node->defined_at =
		(struct position){ from_one(frame, "lineNumber"), from_one(frame, "columnNumber") };
	cJSON_ArrayForEach(line, lines) add_ticks(node, line);
}

static int by_id(const void *a, const void *b)
{
	return COMPARE(((const struct node_id *)a)->id, ((const struct node_id *)b)->id);
}

static struct v8_profile_node *node_with_id(const struct node_ids *ids, const cJSON *id)
{
	double value = cJSON_GetNumberValue(id);
	struct node_id key = { value >= 1 && value <= UINT32_MAX ? (uint64_t)value : UINT64_MAX,
			       NULL };
	const struct node_id *found = bsearch(&key, ids->items, ids->cnt, sizeof(key), by_id);

	return found ? found->node : NULL;
}

/* V8 lists a node before its children. Demanding that rules out cycles. */
static bool link_nodes(struct v8_profile *profile, const cJSON *nodes, const struct node_ids *ids)
{
	struct v8_profile_node *parent = profile->nodes.items;
	const cJSON *json, *id;

	cJSON_ArrayForEach(json, nodes)
	{
		const cJSON *children = array_of(json, "children");

		cJSON_ArrayForEach(id, children)
		{
			struct v8_profile_node *child = node_with_id(ids, id);

			if (!child || child <= parent || child->depth)
				return false;
			child->depth = parent->depth + 1;
			child->parent = parent->depth ? parent : NULL;
		}
		parent++;
	}
	return true;
}

static int in_time_order(const void *a, const void *b)
{
	return COMPARE(((const struct profile_sample *)a)->time_ns,
		       ((const struct profile_sample *)b)->time_ns);
}

/* A delta may be negative: V8 merges the samples of two queues. */
static bool parse_samples(struct v8_profile *profile, const cJSON *json, const struct node_ids *ids)
{
	const cJSON *samples = array_of(json, "samples"), *deltas = array_of(json, "timeDeltas");
	const cJSON *delta = deltas ? deltas->child : NULL, *id;
	double length_ns = (double)(profile->end_ns - profile->start_ns), offset_ns = 0;

	if (cJSON_GetArraySize(samples) > V8_PROFILE_SAMPLES_MAX)
		return false;
	cJSON_ArrayForEach(id, samples)
	{
		struct v8_profile_node *node = node_with_id(ids, id);

		if (!node || !delta || !cJSON_IsNumber(delta))
			return false;
		offset_ns += delta->valuedouble * (double)NS_PER_US;
		delta = delta->next;
		if (!(offset_ns >= 0 && offset_ns <= length_ns))
			continue;
		node->hit_cnt++;
		*array_push(&profile->samples) = (struct profile_sample){
			MIN(profile->start_ns + (uint64_t)offset_ns, profile->end_ns), node
		};
	}
	array_sort(&profile->samples, in_time_order);
	for (size_t i = profile->nodes.cnt; i-- > 0;) {
		struct v8_profile_node *node = &profile->nodes.items[i];

		node->total_cnt += node->hit_cnt;
		if (node->parent)
			node->parent->total_cnt += node->total_cnt;
	}
	return true;
}

struct v8_profile *v8_profile_parse(const cJSON *json, const struct peer_clock *clock)
{
	const cJSON *nodes = array_of(json, "nodes"), *node;
	uint64_t start_ns = peer_time_ns(json, "startTime", clock);
	uint64_t end_ns = peer_time_ns(json, "endTime", clock);
	size_t cnt = (size_t)cJSON_GetArraySize(nodes);

	if (!cnt || cnt > V8_PROFILE_NODES_MAX || !start_ns || end_ns < start_ns)
		return NULL;

	struct v8_profile *profile = must_calloc(1, sizeof(*profile));
	struct node_ids ids = { must_calloc(cnt, sizeof(struct node_id)), 0 };

	profile->start_ns = start_ns;
	profile->end_ns = end_ns;
	cJSON_ArrayForEach(node, nodes) parse_node(node, array_push(&profile->nodes));
	cJSON_ArrayForEach(node, nodes)
	{
		ids.items[ids.cnt] = (struct node_id){ field_count(node, "id", UINT32_MAX),
						       &profile->nodes.items[ids.cnt] };
		ids.cnt++;
	}
	qsort(ids.items, ids.cnt, sizeof(struct node_id), by_id);
	if (!link_nodes(profile, nodes, &ids) || !parse_samples(profile, json, &ids)) {
		v8_profile_free(profile);
		profile = NULL;
	}
	free(ids.items);
	return profile;
}

void v8_profile_free(struct v8_profile *profile)
{
	if (!profile)
		return;
	array_for_each(node, &profile->nodes) {
		free(node->name);
		free(node->url);
		array_free(&node->lines);
	}
	array_free(&profile->nodes);
	array_free(&profile->samples);
	free(profile);
}
