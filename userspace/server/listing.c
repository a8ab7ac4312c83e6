#include "userspace/server/listing.h"

#include <inttypes.h>

#include "core/clock.h"
#include "core/text.h"
#include "userspace/analysis/report.h"
#include "userspace/report/json/values.h"
#include "userspace/report/json/writer.h"

#define LISTED_MAX 1000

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

cJSON *listing_label(const struct library_entry *entry)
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

cJSON *listing_embed(char *json)
{
	if (!json)
		return json_text(NULL);
	/* The writer would escape them, and they stand only between tokens. */
	for (char *newline = json; (newline = strchr(newline, '\n'));)
		*newline = ' ';

	cJSON *value = cJSON_CreateRaw(json);

	if (!value)
		out_of_memory();
	return value;
}

static void put_states(struct json_writer *writer)
{
	json_begin_list(writer, "states");
	for (enum report_state state = 0; state < REPORT_STATE_CNT; state++)
		json_item(writer, json_text(report_state_names[state]));
	json_end_list(writer);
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
	put_states(&writer);
	json_begin_list(&writer, "recordings");
	array_for_each(entry, &listing->entries) {
		enum presence presence = presence_of(entry, selection, summaries);

		presence_cnts[presence]++;
		if (presence != PRESENCE_FOUND || ++selected_cnt > LISTED_MAX)
			continue;

		/* Their reading would take the disk from the first look at the folder. */
		char *summary =
			listing->partial ? NULL : summary_cache_get(summaries, entry, selection);
		cJSON *item = listing_label(entry);

		json_add(item, "summary", listing_embed(summary));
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
