/* The output of `loopscope ps --json`. */
#include "core/facts/process_listing.h"
#include "userspace/report/json/sections.h"

cJSON *json_pod(const struct pod *pod)
{
	if (!pod_is_known(pod))
		return json_text(NULL);

	struct pod_names names = pod_names_of(pod);
	cJSON *object = json_object();

	json_add(object, "namespace", json_text(names.namespace));
	json_add(object, "name", json_text(names.name));
	json_add(object, "container", json_text(names.container));
	return object;
}

static cJSON *json_container(const struct listed_process *listed)
{
	const struct container *container = &listed->container;

	if (!container->id[0])
		return json_text(NULL);

	cJSON *object = json_object();

	json_add(object, "id", json_text(container->id));
	json_add(object, "hostname",
		 json_text(container->hostname[0] ? container->hostname : NULL));
	json_add(object, "pid", json_count((uint64_t)listed->own_pid));
	return object;
}

void json_process_table(FILE *out, const struct process_listing *listing)
{
	struct json_writer writer = json_begin(out, false);

	json_member(&writer, "schema", json_count(JSON_SCHEMA));
	json_member(&writer, "intervalMs", json_ms(listing->interval_ns));
	json_begin_list(&writer, "processes");
	array_for_each(listed, &listing->processes) {
		cJSON *object = json_object();

		json_add(object, "pid", json_count((uint64_t)listed->pid));
		json_add(object, "ppid", json_count((uint64_t)listed->parent));
		json_add(object, "nodeVersion", json_text(listed->version));
		json_add(object, "cpuPercent", json_rounded(listed->cpu_percent, 1));
		json_add(object, "rssBytes", json_count(listed->rss_bytes));
		json_add(object, "container", json_container(listed));
		json_add(object, "pod", json_pod(&listed->container.pod));
		json_add(object, "title", json_text(listed->title));
		json_item(&writer, object);
	}
	json_end_list(&writer);
	json_member(&writer, "denied", json_count(listing->denied_cnt));
	json_end(&writer);
}
