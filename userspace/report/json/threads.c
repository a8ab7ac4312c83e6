/* The JSON of `threads` and `dump`. */
#include "userspace/report/json/sections.h"
#include "userspace/report/json/values.h"
#include "userspace/report/json/writer.h"
#include "userspace/report/wording/thread_wording.h"

static cJSON *window_percent(const struct thread_report *report, uint64_t ns)
{
	return json_rounded(percent_of(ns, report->duration_ns), 1);
}

static struct json_writer begin_document(FILE *out, const struct thread_report *report)
{
	struct json_writer writer = json_begin(out, false);

	json_member(&writer, "schema", json_count(JSON_SCHEMA));
	json_member(&writer, "pid", json_count((uint64_t)report->pid));
	json_member(&writer, "title", json_text(report->title));
	json_member(&writer, "nodeVersion", json_text(report->node_version));
	json_member(&writer, "time", json_text(format_iso_time(report->start_wall_ns).text));
	return writer;
}

static cJSON *input_value(const struct evidence *input)
{
	if (!input->terms[EVIDENCE_INPUT_OF])
		return json_text(NULL);

	cJSON *object = json_object();

	json_add(object, "of", json_text(term_names[input->terms[EVIDENCE_INPUT_OF]]));
	json_add(object, "length", json_count(input->numbers[EVIDENCE_INPUT_LENGTH]));
	json_add(object, "unit", json_text(term_names[input->terms[EVIDENCE_INPUT_UNIT]]));
	return object;
}

static cJSON *thread_value(const struct thread_summary *thread)
{
	cJSON *object = json_object();

	json_add(object, "tid", json_count((uint64_t)thread->facts.tid));
	json_add(object, "role", json_text(thread_role_name(thread->role)));
	json_add(object, "name", json_text(thread->facts.name));
	json_add(object, "state", json_text(thread_state_name(thread->facts.state)));
	json_add(object, "syscall", json_text(thread->call));
	json_add(object, "idle", cJSON_CreateBool(thread->idle));
	json_add(object, "turnAgeMs", json_ms(thread->turn_age_ns));
	json_add(object, "input", input_value(&thread->input));
	json_add(object, "regex", json_text(thread->regex[0] ? thread->regex : NULL));
	return object;
}

static cJSON *thread_with_figures(const struct thread_report *report,
				  const struct thread_summary *thread)
{
	const struct thread_usage *total = &thread->facts.usage, *used = &thread->used;
	cJSON *object = thread_value(thread);

	json_add(object, "cpuPercent", json_rounded(thread_cpu_percent(report, thread), 1));
	json_add(object, "runQueuePercent",
		 window_percent(report, MIN(used->run_queue_ns, report->duration_ns)));
	json_add(object, "userMs", json_ms(total->user_ns));
	json_add(object, "systemMs", json_ms(total->system_ns));
	json_add(object, "startTime", json_text(format_iso_time(thread->facts.start_wall_ns).text));

	cJSON *switches = json_add(object, "contextSwitches", json_object());

	json_add(switches, "voluntary", json_count(total->voluntary_switches));
	json_add(switches, "involuntary", json_count(total->involuntary_switches));
	json_add(switches, "perSecond",
		 json_count(thread_per_second(report, used->voluntary_switches +
							      used->involuntary_switches)));
	json_add(object, "samples", json_count(thread->sample_cnt));
	json_add(object, "stack", json_stack(&thread->stack));
	return object;
}

static cJSON *evidence_value(const struct thread_report *report, const struct load_finding *finding)
{
	static const char *const crowdings[] = { [CROWDING_RUNNABLE] = "runnable",
						 [CROWDING_SWITCHES] = "switches",
						 [CROWDING_CHURN] = "churn" };
	cJSON *object = json_object();

	json_add(object, "samples", json_count(finding->sample_cnt));
	json_add(object, "matchingSamples", json_count(finding->matching_cnt));
	json_add(object, "switchesPerSecond",
		 json_count(thread_per_second(report, finding->switch_cnt)));
	json_add(object, "runQueuePercent", window_percent(report, finding->run_queue_ns));
	if (finding->crowding != CROWDING_NONE)
		json_add(object, "crowding", json_text(crowdings[finding->crowding]));
	if (finding->type == LOAD_REAL)
		json_add(object, "cause", json_text(cause_names[finding->blame.cause]));
	if (finding->turn_age_ns)
		json_add(object, "ageMs", json_ms(finding->turn_age_ns));
	if (finding->type == LOAD_GC && finding->heap.limit_bytes) {
		json_add(object, "heapUsedBytes", json_count(finding->heap.used_bytes));
		json_add(object, "heapLimitBytes", json_count(finding->heap.limit_bytes));
	}
	return object;
}

static cJSON *finding_value(const struct thread_report *report, const struct load_finding *finding)
{
	cJSON *object = json_object();

	json_add(object, "type", json_text(load_type_names[finding->type]));
	json_add(object, "tid", json_count_if(finding->tid, (uint64_t)finding->tid));

	json_add(object, "tids", json_array_of(tid, &finding->tids, json_count((uint64_t)*tid)));
	json_add(object, "cpuPercent", window_percent(report, finding->cpu_ns));
	json_add(object, "message", json_own_text(load_wording_explain(report, finding)));
	json_add(object, "suggestion", json_own_text(load_wording_advise(report, finding)));
	json_add(object, "culprit", json_culprit(&finding->blame));
	json_add(object, "evidence", evidence_value(report, finding));
	json_add(object, "stack", json_stack(&finding->blame.stack));
	return object;
}

void json_threads(FILE *out, const struct thread_report *report)
{
	struct json_writer writer = begin_document(out, report);

	json_member(&writer, "durationMs", json_ms(report->duration_ns));
	json_member(&writer, "cpuPercent", window_percent(report, report->cpu_ns));
	json_member(&writer, "cpuCount", json_count(report->cpu_cnt));
	json_member(&writer, "cpuHigh", cJSON_CreateBool(report->cpu_is_high));
	json_member(&writer, "exited", cJSON_CreateBool(report->exited));
	json_put_list(&writer, "findings", finding, &report->findings,
		      finding_value(report, finding));
	json_put_list(&writer, "threads", thread, &report->threads,
		      thread_with_figures(report, thread));
	json_put_list(&writer, "warnings", warning, &report->warnings, json_text(*warning));
	json_end(&writer);
}

void json_dump_stacks(FILE *out, const struct thread_report *report, struct json_writer *writer)
{
	*writer = begin_document(out, report);
	json_begin_list(writer, "threads");
	array_for_each(thread, &report->threads) {
		struct stack stack = thread_js_stack(thread);
		cJSON *object = thread_value(thread);

		json_add(object, "stack", json_stack(&stack));
		json_add(object, "asyncStack", json_stack(&thread->async_stack));
		json_add(object, "request", json_guilty_request(&thread->request));
		json_item(writer, object);
		stack_release(&stack);
	}
	json_end_list(writer);
}
