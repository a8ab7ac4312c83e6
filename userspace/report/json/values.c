#include "userspace/report/json/values.h"

#include <math.h>

#include "core/clock.h"
#include "userspace/analysis/advice/advice.h"
#include "userspace/report/view.h"
#include "userspace/report/wording/format.h"

static const char *const frame_kinds[] = {
	[FRAME_JS] = "js",
	[FRAME_NATIVE] = "native",
	[FRAME_KERNEL] = "kernel",
};

static cJSON *checked(cJSON *value)
{
	if (!value)
		out_of_memory();
	return value;
}

cJSON *json_object(void)
{
	return checked(cJSON_CreateObject());
}

cJSON *json_array(void)
{
	return checked(cJSON_CreateArray());
}

cJSON *json_append(cJSON *array, cJSON *value)
{
	cJSON_AddItemToArray(array, checked(value));
	return value;
}

cJSON *json_add(cJSON *object, const char *key, cJSON *value)
{
	cJSON_AddItemToObjectCS(object, key, checked(value));
	return value;
}

cJSON *json_rounded(double value, int decimals)
{
	double scale = pow(10, decimals);

	return checked(cJSON_CreateNumber(round(value * scale) / scale));
}

cJSON *json_ms(uint64_t ns)
{
	return json_rounded(ns_to_ms(ns), 3);
}

cJSON *json_whole_ms(uint64_t ns)
{
	return json_count((ns + NS_PER_MS / 2) / NS_PER_MS);
}

cJSON *json_timestamp(const struct wall_anchor *anchor, uint64_t time_ns)
{
	return json_count(view_wall_ns(anchor, time_ns) / NS_PER_MS);
}

cJSON *json_count(uint64_t cnt)
{
	return checked(cJSON_CreateNumber((double)cnt));
}

cJSON *json_count_if(bool known, uint64_t cnt)
{
	return known ? json_count(cnt) : json_text(NULL);
}

cJSON *json_text(const char *text)
{
	return checked(text ? cJSON_CreateString(text) : cJSON_CreateNull());
}

cJSON *json_own_text(char *text)
{
	cJSON *value = json_text(text);

	free(text);
	return value;
}

void json_add_pid(cJSON *object, pid_t pid)
{
	json_add(object, "pid", json_count((uint64_t)real_id(pid)));
	if (id_reuse_cnt(pid))
		json_add(object, "pidReuse", json_count(id_reuse_cnt(pid)));
}

void json_add_tid(cJSON *object, pid_t tid)
{
	json_add(object, "tid", json_count((uint64_t)real_id(tid)));
}

void json_add_loop(cJSON *object, const struct loop_id *loop)
{
	json_add_pid(object, loop->pid);
	json_add_tid(object, loop->tid);
	json_add(object, "role", json_text(loop->role == LOOP_WORKER ? "worker" : "main"));
}

cJSON *json_watch_object(const char *type, const struct wall_anchor *anchor, uint64_t start_ns)
{
	cJSON *object = json_object();

	json_add(object, "type", json_text(type));
	json_add(object, "wallStart",
		 json_text(format_iso_time(view_wall_ns(anchor, start_ns)).text));
	return object;
}

static cJSON *add_place(cJSON *object, const char *url, struct position position)
{
	json_add(object, "url", json_text(url ?: ""));
	json_add(object, "lineNumber", json_count(position.line));
	json_add(object, "columnNumber", json_count(position.column));
	return object;
}

/* V8 gives its built-ins JavaScript frames, but they have no script to open. */
static enum frame_kind shown_kind(const struct frame *frame)
{
	return frame->origin == ORIGIN_BUILTIN ? FRAME_NATIVE : frame->kind;
}

cJSON *json_frame(const struct frame *frame)
{
	cJSON *object;

	if (!frame)
		return json_text(NULL);
	object = json_object();
	json_add(object, "kind", json_text(frame_kinds[shown_kind(frame)]));
	json_add(object, "functionName", json_text(view_function_name(frame)));
	add_place(object, frame->url, view_position(frame));
	if (frame->package)
		json_add(object, "package", json_text(frame->package));
	if (frame->began_work)
		json_add(object, "beganWork", cJSON_CreateBool(true));
	if (frame->generated_url)
		json_add(object, "generated",
			 add_place(json_object(), frame->generated_url, frame->generated_at));
	return object;
}

cJSON *json_culprit(const struct blame *blame)
{
	cJSON *object = json_frame(blame->culprit);

	if (blame->culprit && blame->culprit->source_text)
		json_add(object, "source", json_text(blame->culprit->source_text));
	return object;
}

cJSON *json_stack(const struct stack *stack)
{
	cJSON *array = json_array();

	for (size_t i = 0; i < stack->cnt; i++)
		json_append(array, json_frame(stack->frames[i]));
	return array;
}

static void add_evidence_lists(cJSON *object, const struct evidence *evidence)
{
	if (evidence->lines[0]) {
		cJSON *lines = json_add(object, "lines", json_array());

		for (size_t i = 0; i < EVIDENCE_LIST_MAX && evidence->lines[i]; i++)
			json_append(lines, json_count(evidence->lines[i]));
	}
	if (evidence->caller)
		json_add(object, "caller", json_frame(evidence->caller));
	if (evidence->callbacks[0]) {
		cJSON *callbacks = json_add(object, "callbacks", json_array());

		for (size_t i = 0; i < EVIDENCE_LIST_MAX && evidence->callbacks[i]; i++)
			json_append(callbacks, json_frame(evidence->callbacks[i]));
	}
}

cJSON *json_evidence(const struct blame *blame)
{
	const struct evidence *evidence = &blame->evidence;
	const struct advice_row *advice = advice_for(blame);
	cJSON *object = json_object();

	for (enum evidence_text i = 0; i < EVIDENCE_TEXT_CNT; i++)
		if (evidence->texts[i])
			json_add(object, evidence_text_keys[i], json_text(evidence->texts[i]));
	for (enum evidence_number i = 0; i < EVIDENCE_NUMBER_CNT; i++) {
		const char *key = evidence_number_keys[i];
		uint64_t value = evidence->numbers[i];

		if (value)
			json_add(object, key,
				 evidence_units[i] == NUMBER_OF_NS ? json_ms(value)
								   : json_count(value));
	}
	add_evidence_lists(object, evidence);
	if (advice)
		json_add(object, "advice", json_text(advice->id));
	if (evidence->machine_cause)
		json_add(object, "machineCause", json_text(cause_names[evidence->machine_cause]));
	if (evidence->near_heap_limit)
		json_add(object, "nearHeapLimit", cJSON_CreateTrue());
	return object;
}

cJSON *json_shares(const struct blame *blame)
{
	struct share shares[CAUSE_CNT];
	size_t cnt = view_shares(blame, shares);
	cJSON *array = json_array();

	for (size_t i = 0; i < cnt; i++) {
		cJSON *object = json_append(array, json_object());

		json_add(object, "cause", json_text(cause_names[shares[i].cause]));
		json_add(object, "ms", json_ms(shares[i].ns));
		json_add(object, "percentage", json_rounded(shares[i].percentage, 2));
	}
	return array;
}

cJSON *json_breakdown(const uint64_t breakdown_ns[PART_CNT])
{
	cJSON *object = json_object();

	for (enum breakdown_part i = 0; i < PART_CNT; i++)
		json_add(object, part_keys[i], json_ms(breakdown_ns[i]));
	return object;
}

cJSON *json_legend(void)
{
	static const char *const units[] = {
		[NUMBER_OF_ITEMS] = "", [NUMBER_OF_BYTES] = "B", [NUMBER_OF_NS] = "ms"
	};
	cJSON *legend = json_object(), *colours = json_add(legend, "colours", json_object());
	cJSON *evidence = json_add(legend, "units", json_object());

	for (enum cause cause = 0; cause < CAUSE_CNT; cause++)
		json_add(colours, cause_names[cause], json_text(cause_descriptors[cause].colour));
	json_add(colours, route_finding_names[ROUTE_FAILING], json_text("--red"));
	json_add(colours, route_finding_names[ROUTE_HANGING], json_text("--red"));
	for (enum evidence_number i = 0; i < EVIDENCE_NUMBER_CNT; i++)
		json_add(evidence, evidence_number_keys[i], json_text(units[evidence_units[i]]));
	return legend;
}

void json_add_status(cJSON *object, const char *key, uint32_t status)
{
	json_add(object, key, json_count_if(status, http_status_of(status)));
	if (grpc_status_of(status))
		json_add(object, "grpcStatus", json_count(grpc_status_of(status)));
}
