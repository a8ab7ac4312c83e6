/* The output of `loopscope top --json`, as docs/reference/json-commands.md describes it. */
#include "userspace/report/json/sections.h"
#include "userspace/report/top/top.h"
#include "userspace/report/view.h"
#include "userspace/report/wording/wording.h"

#define HOT_FUNCTIONS_MAX 10

static cJSON *known_value(double value, int decimals)
{
	return value >= 0 ? json_rounded(value, decimals) : json_text(NULL);
}

static cJSON *stall_value(const struct overview *overview, const struct stall *stall)
{
	if (!stall)
		return json_text(NULL);

	cJSON *object = json_object();
	uint64_t end_ns = stall->start_ns + stall->duration_ns;

	json_add(object, "durationMs", json_ms(stall->duration_ns));
	json_add(object, "ongoing", cJSON_CreateBool(stall->ongoing));
	json_add(object, "startedBeforeAttach", cJSON_CreateBool(stall->started_before_attach));
	json_add(object, "agoMs",
		 json_ms(stall->ongoing ? 0 : saturating_sub(overview->time_ns, end_ns)));
	json_add(object, "cause", json_text(cause_names[stall->blame.cause]));
	json_add(object, "culprit", json_culprit(&stall->blame));
	return object;
}

static cJSON *heap_value(struct loop_facts facts)
{
	const struct growth *growth = facts.heap_trend ? &facts.heap_trend->growth : NULL;
	const struct loop_summary *loop = facts.summary;
	cJSON *object = json_object();

	json_add(object, "usedBytes", json_count_if(loop->heap_used_bytes, loop->heap_used_bytes));
	json_add(object, "limitBytes",
		 json_count_if(loop->heap_limit_bytes, loop->heap_limit_bytes));
	json_add(object, "growth",
		 json_text(growth ? growth_verdict_names[growth->verdict] : NULL));
	json_add(object, "bytesPerSecond",
		 growth ? json_rounded(growth->bytes_per_s, 0) : json_text(NULL));
	return object;
}

static cJSON *loop_value(const struct overview *overview, const struct report *report,
			 const struct overview_loop *loop)
{
	struct loop_facts facts = overview_loop_facts(report, loop->id.tid);
	cJSON *object = json_object();

	json_add_loop(object, &loop->id);
	json_add(object, "ended", cJSON_CreateBool(loop->has_ended));
	json_add(object, "utilization", known_value(loop->busy_percent / 100, 4));
	json_add(object, "cpuPercent", known_value(loop->cpu_percent, 1));
	json_add(object, "stallCount", json_count(facts.summary->stall_cnt));
	json_add(object, "stalledMs", json_ms(facts.summary->stalled_ns));
	json_add(object, "latestStall", stall_value(overview, facts.latest_stall));
	json_add(object, "heap", heap_value(facts));
	return object;
}

static cJSON *function_value(const struct hot_function *function)
{
	cJSON *object = json_object();

	json_add(object, "tid", json_count((uint64_t)function->loop.tid));
	json_add(object, "frame", json_frame(function->frame));
	json_add(object, "selfMs", json_ms(function->self_ns));
	json_add(object, "percentage", json_rounded(function->percentage, 2));
	return object;
}

static char *whole_headline(const struct report *report)
{
	struct headline headline = headline_of(report);
	char *text = must_strdup(headline.text);

	array_for_each(remark, &headline.remarks)
		format_append(&text, " %s", *remark);
	headline_release(&headline);
	return text;
}

static cJSON *process_value(const struct overview *overview, const struct overview_process *process)
{
	static const struct report nothing;
	const struct report *report = process->report ?: &nothing;
	struct target_summary unwatched = { .pid = process->pid, .title = (char *)process->title };
	cJSON *object = json_target(process->report ? report->targets.items : &unwatched), *hottest;

	json_add(object, "watched", cJSON_CreateBool(process->report != NULL));
	json_add(object, "state", json_text(report_state_names[overview_state(process)]));
	json_add(object, "message",
		 process->report ? json_own_text(whole_headline(report))
				 : json_text(process->refusal));
	json_add(object, "watchedMs", json_ms(report->duration_ns));
	json_add(object, "blindMs", json_ms(report->quality.blind_ns));
	json_add(object, "loops",
		 json_array_of(loop, &process->loops, loop_value(overview, report, loop)));
	json_add(object, "blockingPatterns",
		 json_array_of(finding, &report->findings, json_finding(finding)));
	hottest = json_add(object, "hottestFunctions", json_array());
	for (size_t i = 0; i < MIN(report->hot_functions.cnt, HOT_FUNCTIONS_MAX); i++)
		json_append(hottest, function_value(&report->hot_functions.items[i]));
	json_add(object, "warnings",
		 json_array_of(warning, &report->warnings, json_text(warning->text)));
	return object;
}

void json_top(FILE *out, const struct overview *overview)
{
	struct json_writer writer = json_begin(out, false);

	json_member(&writer, "schema", json_count(JSON_SCHEMA));
	json_member(&writer, "time", json_text(format_iso_time(overview->wall_ns).text));
	json_member(&writer, "host", json_text(overview->host));
	json_member(&writer, "engine", json_text(overview->engine));
	json_member(&writer, "thresholdMs", json_ms(overview->threshold_ns));
	json_put_list(&writer, "processes", process, &overview->processes,
		      process_value(overview, process));
	json_begin_list(&writer, "warnings");
	for (size_t i = 0; i < overview->warning_cnt; i++)
		json_item(&writer, json_text(overview->warnings[i]));
	json_end_list(&writer);
	json_end(&writer);
}
