#include "userspace/report/json/memory.h"
#include "userspace/analysis/memory/leak_site.h"

#include "userspace/report/json/census.h"
#include "userspace/report/json/sections.h"
#include "userspace/report/wording/census_wording.h"

static cJSON *trend_value(const struct memory_trend *trend)
{
	const struct growth *growth = &trend->growth;
	cJSON *object = json_object();

	json_add_loop(object, &trend->loop);
	json_add(object, "area", json_text(memory_area_names[trend->area]));
	json_add(object, "growth", json_text(growth_verdict_names[growth->verdict]));
	json_add(object, "startMs", json_ms(growth->start_ns));
	json_add(object, "durationMs", json_ms(growth->span_ns));
	json_add(object, "fromBytes", json_count(growth->from_bytes));
	json_add(object, "toBytes", json_count(growth->to_bytes));
	json_add(object, "survivedBytes",
		 json_count_if(growth->survived_bytes, growth->survived_bytes));
	json_add(object, "bytesPerSecond", json_rounded(growth->bytes_per_s, 0));
	json_add(object, "limit",
		 json_text(trend->limit_bytes
				   ? term_names[trend->limit_is_cgroups ? TERM_CGROUP : TERM_HEAP]
				   : NULL));
	json_add(object, "limitBytes", json_count_if(trend->limit_bytes, trend->limit_bytes));
	json_add(object, "timeLeftMs",
		 trend->left_ns ? json_whole_ms(trend->left_ns) : json_text(NULL));
	return object;
}

cJSON *json_allocation_site(const struct allocation_site *site)
{
	cJSON *object = json_object();

	json_add_loop(object, &site->loop);
	json_add(object, "frame", json_culprit(&(struct blame){ .culprit = site->frame }));
	json_add(object, "stack", json_stack(&site->stack));
	json_add(object, "bytes", json_count(site->bytes));
	json_add(object, "percentage", json_rounded(site->percentage, 2));
	json_add(object, "keptBytes", json_count(site->kept_bytes));
	json_add(object, "keptPercentage", json_rounded(site->kept_percentage, 2));
	return object;
}

cJSON *json_memory(const struct memory_report *memory)
{
	cJSON *object = json_object();

	json_add(object, "trends", json_array_of(trend, &memory->trends, trend_value(trend)));
	json_add(object, "allocationSites",
		 json_array_of(site, &memory->allocations.sites, json_allocation_site(site)));
	json_add(object, "censuses",
		 json_array_of(census, &memory->censuses,
			       json_census(*census, leak_site_of(&memory->allocations, *census))));
	return object;
}

cJSON *json_allocation_stacks(const struct allocation_report *allocations)
{
	struct call_tree lines = call_tree_make(), functions;
	uint32_t *nodes = must_calloc(allocations->stacks.cnt + 1, sizeof(*nodes));
	cJSON *object = json_object(), *list;

	for (size_t i = 0; i < allocations->stacks.cnt; i++)
		nodes[i] = call_tree_add(&lines, allocations->stacks.items[i].stack);

	uint32_t *moved = call_tree_by_function(&lines, &functions);

	json_add(object, "functions",
		 json_array_of(entry, &functions.frames, json_tree_function(entry->frame)));
	list = json_add(object, "nodes", json_array());
	array_for_each(node, &functions.nodes) {
		json_append(list, json_count(node->parent));
		json_append(list, json_count(node->frame));
	}
	list = json_add(object, "samples", json_array());
	array_for_each(stack, &allocations->stacks) {
		cJSON *row = json_append(list, json_array());

		json_append(row, json_count(moved[nodes[stack - allocations->stacks.items]]));
		json_append(row, json_count(stack->bytes));
		json_append(row, json_count(stack->kept_bytes));
	}
	call_tree_release(&lines);
	call_tree_release(&functions);
	free(moved);
	free(nodes);
	return object;
}
