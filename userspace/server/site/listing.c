#include "userspace/server/site/listing.h"

#include <inttypes.h>

#include "core/text.h"
#include "userspace/analysis/report.h"
#include "userspace/report/json/values.h"

#define LISTED_MAX 1000
#define HITS_MAX 50
#define HITS_MAX_SZ (64 * MIB)
#define TRACE_SEARCH_MAX_NS (60 * NS_PER_S)

static int alphabetically(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

void listing_put_names(struct json_writer *writer, const char *key, name_list *names)
{
	array_sort(names, alphabetically);
	json_begin_list(writer, key);
	array_for_each(name, names)
		if (**name && (name == names->items || !text_equals(name[-1], *name)))
			json_item(writer, json_text(*name));
	json_end_list(writer);
	array_free(names);
}

static void put_choices(struct json_writer *writer, const struct library_listing *listing)
{
	name_list services = { 0 }, hosts = { 0 };

	array_for_each(entry, &listing->entries) {
		*array_push(&hosts) = entry->label.host;
		for (size_t i = 0; i < entry->label.service_cnt; i++)
			*array_push(&services) = entry->label.services[i];
	}
	listing_put_names(writer, "services", &services);
	listing_put_names(writer, "hosts", &hosts);
}

/* An object with a recording's name and label. */
static cJSON *json_label(const struct library_entry *entry)
{
	const struct recording_label *label = &entry->label;
	cJSON *object = json_object(), *services = json_add(object, "services", json_array());

	for (size_t i = 0; i < label->service_cnt; i++)
		json_append(services, json_text(label->services[i]));
	json_add(object, "name", json_text(entry->name));
	json_add(object, "host", json_text(label->host));
	json_add(object, "pid", json_count((uint64_t)label->pid));
	json_add(object, "title", json_text(label->title));
	json_add(object, "id",
		 label->id ? json_own_text(must_format("%016" PRIx64, label->id))
			   : json_text(NULL));
	json_add(object, "firstShard", json_count(label->first_sequence));
	json_add(object, "lastShard", json_count(label->last_sequence));
	json_add(object, "startMs", json_count(label->start_wall_ns / NS_PER_MS));
	json_add(object, "endMs", json_count(label->end_wall_ns / NS_PER_MS));
	json_add(object, "ended", cJSON_CreateBool(label->ended));
	json_add(object, "bytes", json_count(entry->sz));
	return object;
}

/* Wraps a job's JSON text, which it changes, for json_add(). NULL gives null. */
static cJSON *json_verbatim(char *json)
{
	if (!json)
		return json_text(NULL);
	/* The writer would escape newlines. They occur only between tokens, so spaces do. */
	for (char *newline = json; (newline = strchr(newline, '\n'));)
		*newline = ' ';

	return cJSON_CreateRaw(json);
}

static enum presence presence_of(const struct library_entry *entry,
				 const struct selection *selection, struct summary_cache *summaries)
{
	if (selection->host && !*entry->label.host)
		return PRESENCE_UNREADABLE;
	if (!selection_may_have(selection, entry))
		return PRESENCE_NONE;
	return selection->service ? summary_cache_presence(summaries, entry, selection)
				  : PRESENCE_FOUND;
}

void listing_write(FILE *out, const struct library_listing *listing,
		   const struct selection *selection, struct summary_cache *summaries)
{
	struct json_writer writer = json_begin(out, true);
	size_t selected_cnt = 0, presence_cnts[PRESENCE_FOUND + 1] = { 0 };

	put_choices(&writer, listing);
	json_member(&writer, "states",
		    cJSON_CreateStringArray(report_state_names, REPORT_STATE_CNT));
	json_member(&writer, "legend", json_legend());
	json_begin_list(&writer, "recordings");
	array_for_each(entry, &listing->entries) {
		enum presence presence = presence_of(entry, selection, summaries);

		presence_cnts[presence]++;
		if (presence != PRESENCE_FOUND || ++selected_cnt > LISTED_MAX)
			continue;

		/* Making summaries would slow down the first scan of the folder. */
		char *summary =
			listing->partial ? NULL : summary_cache_get(summaries, entry, selection);
		cJSON *item = json_label(entry);

		json_add(item, "summary", json_verbatim(summary));
		json_item(&writer, item);
		free(summary);
	}
	json_end_list(&writer);
	json_member(&writer, "omitted", json_count(saturating_sub(selected_cnt, LISTED_MAX)));
	json_member(&writer, "nameless", json_count(presence_cnts[PRESENCE_UNREADABLE]));
	json_member(&writer, "unread", json_count(presence_cnts[PRESENCE_UNREAD]));
	json_member(&writer, "total", json_count(listing->entries.cnt));
	json_member(&writer, "partial", cJSON_CreateBool(listing->partial));
	json_member(&writer, "cut", cJSON_CreateBool(listing->cut));
	json_end(&writer);
}

void trace_search_write(FILE *out, const struct library_listing *listing,
			const struct selection *selection, struct summary_cache *summaries,
			struct job_runner *job_runner, struct site_job job)
{
	uint64_t deadline_ns = clock_now_ns() + TRACE_SEARCH_MAX_NS;
	size_t hit_cnt = 0, hits_sz = 0, searched_cnt = 0, skipped_cnt = 0;
	struct json_writer writer = json_begin(out, true);

	json_begin_list(&writer, "hits");
	array_for_each(entry, &listing->entries) {
		if (!selection_may_have(selection, entry) ||
		    (selection->service &&
		     summary_cache_presence(summaries, entry, selection) <= PRESENCE_UNREADABLE))
			continue;
		if (hit_cnt == HITS_MAX || hits_sz > HITS_MAX_SZ || clock_now_ns() > deadline_ns) {
			skipped_cnt++;
			continue;
		}
		job.subject = excerpt_of(entry, (struct wall_range){ 0 }, NULL);

		struct job_answer answer = job_runner_run(job_runner, &job);

		if (answer.status == STATUS_OK) {
			cJSON *hit = json_label(entry);

			json_add(hit, "report", json_verbatim(answer.text));
			json_item(&writer, hit);
			hits_sz += strlen(answer.text);
			hit_cnt++;
		}
		if (answer.status == STATUS_OK || answer.status == STATUS_NOT_FOUND)
			searched_cnt++;
		else
			skipped_cnt++;
		free(answer.text);
	}
	json_end_list(&writer);
	json_member(&writer, "searched", json_count(searched_cnt));
	json_member(&writer, "skipped", json_count(skipped_cnt));
	json_member(&writer, "cut", cJSON_CreateBool(listing->cut || listing->partial));
	json_end(&writer);
}
