/* The `pending` list of `dump`. */
#include "core/clock.h"
#include "userspace/analysis/threads/thread_report.h"
#include "userspace/report/json/values.h"
#include "userspace/report/json/writer.h"
#include "userspace/report/wording/pending_wording.h"

static cJSON *text_or_null(const char *text)
{
	return json_text(text[0] ? text : NULL);
}

static cJSON *request_value(const struct request_tally *request)
{
	cJSON *object = json_object();

	json_add(object, "method", text_or_null(request->method));
	json_add(object, "route", json_text(request->route));
	json_add(object, "count", json_count(request->cnt));
	return object;
}

static cJSON *pool_value(const struct pending_item *item)
{
	if (!item)
		return json_text(NULL);

	const struct pool_event *pool = &item->pool;
	cJSON *object = json_object();

	json_add(object, "name", json_text(pool_kind_name(pool->kind)));
	json_add(object, "target", text_or_null(item->name));
	json_add(object, "limit", json_count_if(pool->limit, pool->limit));
	json_add(object, "inUse", json_count(pool->in_use_cnt));
	json_add(object, "busy", json_count(pool->busy_cnt));
	json_add(object, "unused", json_count(pool->unused_cnt));
	json_add(object, "opening", json_count(pool->opening_cnt));
	json_add(object, "free", json_count(pool->free_cnt));
	json_add(object, "waiting", json_count(pool->waiting_cnt));
	return object;
}

static cJSON *item_value(const struct loop_pending *loop, const struct pending_item *item)
{
	static const char *const kinds[] = { PENDING_KINDS(AS_NAME) };
	cJSON *object = json_object();

	json_add(object, "kind", json_text(kinds[item->kind]));
	json_add(object, "tid", json_count((uint64_t)loop->tid));
	json_add(object, "count", json_count(item->cnt));
	json_add(object, "ageMs", json_count_if(item->age_ns, item->age_ns / NS_PER_MS));
	json_add(object, "frame", json_frame(item->frame));
	json_add(object, "stack", json_stack(&item->stack));
	json_add(object, "message", json_own_text(pending_wording_what(loop, item)));
	json_add(object, "awaits", text_or_null(item->awaits));
	json_add(object, "name", text_or_null(item->name));
	json_add(object, "requests",
		 json_array_of(request, &item->requests, request_value(request)));
	json_add(object, "pool", pool_value(pending_pool_of(loop, item)));
	json_add(object, "reachable",
		 item->life == LIFE_UNSURE ? json_text(NULL)
					   : cJSON_CreateBool(item->life == LIFE_SURE));
	json_add(object, "delayMs", json_count_if(item->delay_ms, item->delay_ms));
	json_add(object, "repeats", cJSON_CreateBool(item->repeats));
	json_add(object, "connecting", cJSON_CreateBool(item->is_connecting));
	json_add(object, "queuedBytes", json_count(item->queued_bytes));
	json_add(object, "childPid", json_count_if(item->child_pid > 0, (uint64_t)item->child_pid));
	return object;
}

void json_dump_pending(struct json_writer *writer, const struct thread_report *report)
{
	uint64_t garbage_cnt = 0;

	json_begin_list(writer, "pending");
	array_for_each(loop, &report->pending) {
		garbage_cnt += loop->garbage_cnt;
		array_for_each(item, &loop->items)
			json_item(writer, item_value(loop, item));
	}
	json_end_list(writer);
	json_member(writer, "unreachableFunctions", json_count(garbage_cnt));
	json_put_list(writer, "warnings", warning, &report->warnings, json_text(*warning));
	json_end(writer);
}
