#include "userspace/report/otlp/batch.h"

#include <string.h>

#define RESOURCE OTLP_FIELD(1, "resource")
#define SCOPE OTLP_FIELD(1, "scope")
#define SCOPE_NAME OTLP_FIELD(1, "name")
#define SCOPE_VERSION OTLP_FIELD(2, "version")

/* The signals' messages differ only in these names. */
static const struct {
	struct otlp_field resources, scopes, records;
} signal_fields[OTLP_SIGNAL_CNT] = {
	[OTLP_TRACES] = { { 1, "resourceSpans", true },
			  { 2, "scopeSpans", true },
			  { 2, "spans", true } },
	[OTLP_LOGS] = { { 1, "resourceLogs", true },
			{ 2, "scopeLogs", true },
			{ 2, "logRecords", true } },
};

static struct resource_records *records_of(struct otlp_batch *batch, const byte_list *resource)
{
	array_for_each(known, &batch->resources)
		if (known->resource.cnt == resource->cnt &&
		    memcmp(known->resource.items, resource->items, resource->cnt) == 0)
			return known;

	struct resource_records *added = array_push(&batch->resources);

	byte_list_append(&added->resource, resource->items, resource->cnt);
	byte_list_append(&added->resource, "", 1);
	added->resource.cnt--;
	batch->sz += sizeof(*added) + added->resource.capacity;
	return added;
}

void otlp_batch_add(struct otlp_batch *batch, const byte_list *resource, byte_list record)
{
	struct resource_records *group = records_of(batch, resource);

	/* It may wait for minutes, so its spare room is given back. JSON needs its NUL. */
	record.capacity = MIN(record.capacity, record.cnt + 1);
	record.items = must_realloc(record.items, record.capacity, 1);
	*array_push(&group->records) = record;
	batch->record_cnt++;
	batch->sz += sizeof(record) + record.capacity;
}

byte_list otlp_batch_request(const struct otlp_batch *batch, enum otlp_signal signal,
			     enum otlp_encoding encoding)
{
	struct otlp_message request = otlp_message_new(encoding);

	array_for_each(group, &batch->resources) {
		struct otlp_message of_resource = otlp_message_new(encoding);
		struct otlp_message of_scope = otlp_message_new(encoding);
		struct otlp_message scope = otlp_message_new(encoding);

		otlp_put_text(&scope, SCOPE_NAME, "loopscope");
		otlp_put_text(&scope, SCOPE_VERSION, LOOPSCOPE_VERSION);
		otlp_put_message(&of_scope, SCOPE, &scope);
		array_for_each(record, &group->records)
			otlp_put_finished(&of_scope, signal_fields[signal].records, record);
		otlp_put_finished(&of_resource, RESOURCE, &group->resource);
		otlp_put_message(&of_resource, signal_fields[signal].scopes, &of_scope);
		otlp_put_message(&request, signal_fields[signal].resources, &of_resource);
	}
	return otlp_message_finish(&request);
}

void otlp_batch_release(struct otlp_batch *batch)
{
	array_for_each(group, &batch->resources) {
		array_for_each(record, &group->records)
			array_free(record);
		array_free(&group->records);
		array_free(&group->resource);
	}
	array_free(&batch->resources);
}
