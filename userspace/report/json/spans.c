/* A request's spans as JSON. */
#include "userspace/report/json/sections.h"

static cJSON *json_cost(const struct span_cost *cost)
{
	cJSON *object = json_object();

	json_add(object, "cpuMs", json_ms(cost->cpu_ns));
	json_add(object, "gcMs", json_ms(cost->gc_ns));
	json_add(object, "ioWaitMs", json_ms(cost->io_wait_ns));
	json_add(object, "lockWaitMs", json_ms(cost->lock_wait_ns));
	json_add(object, "otherWaitMs", json_ms(cost->other_wait_ns));
	json_add(object, "estimatedAllocatedBytes", json_count(cost->allocated_bytes));
	return object;
}

cJSON *json_span(const struct span_node *node)
{
	const struct span_event *span = &node->span;
	cJSON *object = json_object();

	json_add(object, "id", json_count(span->id));
	json_add(object, "parentId", json_count_if(span->parent_id, span->parent_id));
	json_add(object, "depth", json_count(node->depth));
	json_add(object, "name", json_text(span->name));
	json_add(object, "startMs", json_ms(span->start_ns));
	json_add(object, "durationMs", json_ms(span->duration_ns));
	json_add(object, "failed", cJSON_CreateBool(span->failed));
	json_add(object, "unfinished", cJSON_CreateBool(span->unfinished));
	json_add(object, "incomplete", cJSON_CreateBool(span->incomplete));
	json_add(object, "own", json_cost(&span->own));
	json_add(object, "total", json_cost(&node->total));
	return object;
}

cJSON *json_span_counts(const struct span_counts_event *counts)
{
	cJSON *object = json_object();

	json_add(object, "started", json_count(counts->started_cnt));
	json_add(object, "unfinished", json_count(counts->unfinished_cnt));
	json_add(object, "orphans", json_count(counts->orphan_cnt));
	json_add(object, "overLimit", json_count(counts->over_limit_cnt));
	json_add(object, "lostRecords", json_count(counts->lost_slot_cnt));
	return object;
}
