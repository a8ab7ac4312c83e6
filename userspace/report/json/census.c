#include "userspace/report/json/census.h"

#include "userspace/analysis/memory/leak_site.h"
#include "userspace/report/json/memory.h"
#include "userspace/report/json/writer.h"
#include "userspace/report/wording/census_wording.h"

const char *const census_basis_names[] = {
	[CENSUS_REACHABLE] = "reachable",
	[CENSUS_ROUGH] = "rough",
	[CENSUS_UPPER_BOUND] = "upper-bound",
};

const char *const link_kind_names[] = { LINK_KINDS(AS_NAME) };

static void add_place(cJSON *object, const char *url, uint32_t line)
{
	json_add(object, "url", json_text(url));
	json_add(object, "lineNumber", json_count_if(line, line));
}

static void add_figures(cJSON *object, const struct heap_census *census,
			const struct census_figures *figures)
{
	json_add(object, "count", json_count(figures->cnt));
	json_add(object, "bytes", json_count(figures->bytes));
	json_add(object, "growthCount",
		 json_rounded((double)(int64_t)(figures->cnt - figures->earlier_cnt), 0));
	json_add(object, "growthBytes", json_rounded((double)census_growth_bytes(figures), 0));
	json_add(object, "bytesPerSecond", json_rounded(census_bytes_per_s(census, figures), 0));
}

static cJSON *class_value(const struct heap_census *census, const struct census_class_event *class)
{
	cJSON *object = json_object();

	json_add(object, "name", json_text(class->name));
	add_figures(object, census, &class->figures);
	json_add(object, "externalBytes", json_count(class->external_bytes));
	add_place(object, class->url, class->line);
	return object;
}

static cJSON *link_value(const struct census_link_event *link)
{
	cJSON *object = json_object();

	json_add(object, "kind", json_text(link_kind_names[link->kind]));
	json_add(object, "name", json_text(link->name ?: link->class_name));
	json_add(object, "class", json_text(link->class_name));
	add_place(object, link->url, link->line);
	json_add(object, "count", json_count(link->cnt));
	json_add(object, "entries", json_count_if(link->entry_cnt, link->entry_cnt));
	json_add(object, "list", cJSON_CreateBool(link->is_list));
	json_add(object, "container", cJSON_CreateBool(link->is_container));
	json_add(object, "description", json_own_text(census_wording_link(link)));
	return object;
}

static cJSON *holder_value(const struct heap_census *census, const struct census_holder *holder)
{
	const struct census_holder_event *held = &holder->held;
	bool grows = census_holder_grows(census, holder);
	cJSON *object = json_object();

	json_add(object, "class", json_text(held->class_name));
	add_place(object, held->url, held->line);
	add_figures(object, census, &held->figures);
	json_add(object, "grows", cJSON_CreateBool(grows));
	json_add(object, "rises", json_count(held->rise_cnt));
	json_add(object, "largestFallBytes", json_count(held->fall_bytes));
	json_add(object, "partOf", json_count_if(held->part_of, held->part_of - 1));
	json_add(object, "path", json_own_text(census_wording_path(holder)));
	json_add(object, "message", json_own_text(census_wording_held_by(holder)));
	json_add(object, "suggestion",
		 json_own_text(grows && !held->part_of ? census_wording_advice(census, holder)
						       : NULL));
	json_add(object, "chain", json_array_of(link, &holder->chain, link_value(link)));
	return object;
}

cJSON *json_census(const struct heap_census *census, const struct frame *site)
{
	const struct census_event *summary = &census->summary;
	cJSON *object = json_object();

	json_add_loop(object,
		      &(struct loop_id){ .pid = census->pid,
					 .tid = census->tid,
					 .role = summary->is_worker ? LOOP_WORKER : LOOP_MAIN });
	json_add(object, "message", json_own_text(census_wording_headline(census, site)));
	json_add(object, "caveat", json_own_text(census_wording_caveat(census)));
	json_add(object, "grows", cJSON_CreateBool(census_leak(census) != NULL));
	json_add(object, "basis", json_text(census_basis_names[summary->basis]));
	json_add(object, "readings", json_count(summary->reading_cnt));
	json_add(object, "windowMs", json_ms(summary->window_ns));
	add_figures(object, census, &summary->total);
	add_figures(json_add(object, "oldGeneration", json_object()), census, &summary->stored);
	json_add(object, "limitBytes", json_count_if(summary->limit_bytes, summary->limit_bytes));
	json_add(object, "fullCollections", json_count(summary->full_gc_cnt));
	json_add(object, "swappedBytes", json_count(summary->swapped_bytes));
	json_add(object, "walkMs", json_ms(summary->walk_ns));
	json_add(object, "traceMs", json_ms(summary->trace_ns));
	json_add(object, "classes",
		 json_array_of(class, &census->classes, class_value(census, class)));
	json_add(object, "holders",
		 json_array_of(holder, &census->holders, holder_value(census, holder)));
	return object;
}

static cJSON *heap_value(const struct heap_census *census,
			 const struct allocation_report *allocations)
{
	cJSON *object = json_census(census, leak_site_of(allocations, census));
	cJSON *sites = json_add(object, "allocationSites", json_array());

	if (allocations)
		array_for_each(site, &allocations->sites)
			if (site->loop.tid == census->tid)
				json_append(sites, json_allocation_site(site));
	return object;
}

/* Frees `object`. */
static void put_members(struct json_writer *writer, cJSON *object)
{
	for (const cJSON *member = object->child; member; member = member->next) {
		if (!cJSON_IsArray(member)) {
			json_member(writer, member->string, cJSON_Duplicate(member, true));
			continue;
		}
		json_begin_list(writer, member->string);
		for (const cJSON *item = member->child; item; item = item->next)
			json_item(writer, cJSON_Duplicate(item, true));
		json_end_list(writer);
	}
	cJSON_Delete(object);
}

void json_heap_survey(FILE *out, const struct heap_survey *survey,
		      const struct allocation_report *allocations)
{
	struct json_writer writer = json_begin(out, false);

	json_member(&writer, "schema", json_count(JSON_SCHEMA));
	json_member(&writer, "type", json_text("heap"));
	json_member(&writer, "title", json_text(survey->title));
	json_member(&writer, "nodeVersion", json_text(survey->node_version));
	json_member(&writer, "timestamp", json_whole_ms(survey->start_wall_ns));
	json_member(&writer, "exited", cJSON_CreateBool(survey->exited));
	put_members(&writer, heap_value(survey->heaps.items, allocations));
	json_begin_list(&writer, "otherHeaps");
	for (size_t i = 1; i < survey->heaps.cnt; i++)
		json_item(&writer, heap_value(&survey->heaps.items[i], allocations));
	json_end_list(&writer);
	json_put_list(&writer, "warnings", warning, &survey->warnings, json_text(warning->text));
	json_end(&writer);
}

static cJSON *side_value(const struct heap_side *side, bool of_holder)
{
	cJSON *object = side->is_listed ? json_object() : json_text(NULL);

	if (!side->is_listed)
		return object;
	json_add(object, "count", json_count(side->cnt));
	json_add(object, "bytes", json_count(side->bytes));
	json_add(object, "bytesPerSecond", json_rounded(side->bytes_per_s, 0));
	if (of_holder)
		json_add(object, "grows", cJSON_CreateBool(side->grows));
	return object;
}

static cJSON *add_sides(cJSON *object, const struct heap_change *change)
{
	json_add(object, "before", side_value(&change->before, change->holder));
	json_add(object, "after", side_value(&change->after, change->holder));
	json_add(object, "changeBytes", json_rounded((double)heap_change_bytes(change), 0));
	return object;
}

static cJSON *change_value(const struct heap_change *change)
{
	cJSON *object = json_object();

	json_add(object, change->holder ? "class" : "name", json_text(change->name));
	add_place(object, change->url, change->line);
	if (change->holder) {
		json_add(object, "message", json_own_text(census_wording_held_by(change->holder)));
		json_add(object, "chain",
			 json_array_of(link, &change->holder->chain, link_value(link)));
	}
	return add_sides(object, change);
}

cJSON *json_heap_comparison(const struct heap_comparison *comparison)
{
	cJSON *object = json_object();

	json_add(object, "schema", json_count(JSON_SCHEMA));
	json_add(object, "type", json_text("heap-comparison"));
	json_add(object, "message", json_own_text(census_wording_comparison(comparison)));
	add_sides(object, &comparison->total);
	json_add(object, "holders",
		 json_array_of(change, &comparison->holders, change_value(change)));
	json_add(object, "classes",
		 json_array_of(change, &comparison->classes, change_value(change)));
	return object;
}
