/* The JSON document and the lines of --watch, as docs/reference/json.md describes them. */
#include "userspace/report/json/memory.h"
#include "userspace/report/json/sections.h"
#include "userspace/report/view.h"
#include "userspace/report/wording/wording.h"

/* The resonance test is not exact enough to justify a smaller p-value. */
#define P_VALUE_MIN 1e-6
#define P_VALUE_DECIMALS 6

static const char *const warning_names[] = { WARNING_CODES(AS_NAME) };

static const char *const gc_kinds[] = {
	[GC_UNKNOWN] = "unknown",
	[GC_SCAVENGE] = "scavenge",
	[GC_MARK_COMPACT] = "mark-compact",
};

static cJSON *exit_value(const struct target_summary *target)
{
	static const char *const reasons[] = {
		[EXIT_REASON_UNKNOWN] = "unknown",
		[EXIT_REASON_CODE] = "exit",
		[EXIT_REASON_SIGNAL] = "signal",
		[EXIT_REASON_EXEC] = "exec",
	};
	const struct exit_event *end = &target->exit;

	if (!target->exited)
		return json_text(NULL);

	cJSON *object = json_object();

	json_add(object, "code", json_count_if(end->reason == EXIT_REASON_CODE, end->number));
	json_add(object, "signal",
		 json_text(end->reason == EXIT_REASON_SIGNAL ? format_signal(end->number).text
							     : NULL));
	json_add(object, "reason", json_text(reasons[end->reason]));
	return object;
}

cJSON *json_target(const struct target_summary *target)
{
	cJSON *object = json_object();

	json_add_pid(object, target->pid);
	json_add(object, "nodeVersion", json_text(target->node_version));
	json_add(object, "title", json_text(target->title));
	json_add(object, "service", json_text(target->service));
	json_add(object, "pod", json_pod(&target->pod));
	json_add(object, "exited", cJSON_CreateBool(target->exited));
	json_add(object, "exit", exit_value(target));
	json_add(object, "rssBytes", json_count_if(target->rss_bytes, target->rss_bytes));
	return object;
}

static cJSON *recording_value(const struct recording_summary *recording)
{
	cJSON *object = json_object();

	json_add(object, "folder", json_text(recording->folder));
	json_add(object, "host", json_text(recording->host));
	json_add_pid(object, recording->pid);
	json_add(object, "startMs", json_ms(recording->start_ns));
	json_add(object, "durationMs", json_ms(recording->end_ns - recording->start_ns));
	return object;
}

static cJSON *service_value(const struct service_summary *service)
{
	cJSON *object = json_object();

	json_add(object, "name", json_text(service->name));
	json_add(object, "coveredMs", json_ms(service->covered_ns));
	json_add(object, "recordings",
		 json_array_of(recording, &service->recordings, recording_value(recording)));
	return object;
}

static cJSON *window_value(const struct report *report)
{
	cJSON *object = json_object();

	json_add(object, "startMs", json_ms(report->start_ns));
	json_add(object, "durationMs", json_ms(report->duration_ns));
	json_add(object, "wallStart", json_text(format_iso_time(report->wall_start_ns).text));
	return object;
}

static cJSON *add_stall(cJSON *object, const struct stall *stall)
{
	const struct blame *blame = &stall->blame;

	json_add(object, "id", json_count(stall->id));
	json_add_loop(object, &stall->loop);
	json_add(object, "startMs", json_ms(stall->start_ns));
	json_add(object, "durationMs", json_ms(stall->duration_ns));
	json_add(object, "uncertaintyMs", json_ms(stall->uncertainty_ns));
	json_add(object, "wakeDelayMs", json_ms(stall->wake_delay_ns));
	if (stall->lag_ns)
		json_add(object, "lagMs", json_ms(stall->lag_ns));
	json_add(object, "ongoing", cJSON_CreateBool(stall->ongoing));
	json_add(object, "startedBeforeAttach", cJSON_CreateBool(stall->started_before_attach));
	json_add(object, "endedByExit", cJSON_CreateBool(stall->ended_by_exit));
	json_add(object, "samples", json_count(stall->sample_cnt));
	json_add(object, "lostEvents", json_count(stall->lost_events));
	json_add(object, "cause", json_text(cause_names[blame->cause]));
	json_add(object, "culprit", json_culprit(blame));
	json_add(object, "request", json_guilty_request(&stall->request));
	json_add(object, "evidence", json_evidence(blame));
	json_add(object, "shares", json_shares(blame));
	json_add(object, "breakdown", json_breakdown(stall->breakdown_ns));
	json_add(object, "stack", json_stack(&blame->stack));
	json_add(object, "asyncStack", json_stack(&blame->async_stack));
	return object;
}

static cJSON *add_wake_delay(cJSON *object, const struct wake_delay *delay)
{
	json_add_loop(object, &delay->loop);
	json_add(object, "startMs", json_ms(delay->start_ns));
	json_add(object, "durationMs", json_ms(delay->duration_ns));
	json_add(object, "cause", json_text(cause_names[delay->blame.cause]));
	json_add(object, "evidence", json_evidence(&delay->blame));
	return object;
}

static cJSON *advisory_value(const struct advisory *advisory)
{
	const struct blame *blame = &advisory->blame;
	cJSON *object = json_object();

	json_add(object, "type", json_text(cause_names[blame->cause]));
	json_add_loop(object, &advisory->loop);
	json_add(object, "percentage", json_rounded(advisory->percentage, 2));
	json_add(object, "busyPercentage", json_rounded(advisory->busy_percentage, 2));
	json_add(object, "totalMs", json_ms(advisory->total_ns));
	json_add(object, "culprit", json_culprit(blame));
	json_add(object, "evidence", json_evidence(blame));
	json_add(object, "message",
		 json_own_text(format_join(wording_advisory_size(advisory), ". ",
					   wording_explain(blame))));
	json_add(object, "suggestion", json_own_text(wording_advise_advisory(advisory)));
	return object;
}

static cJSON *turns_value(const struct loop_summary *loop)
{
	cJSON *object = json_object();

	json_add(object, "count", json_count(loop->turn_cnt));
	json_add(object, "p50Ms", json_ms(loop->turn_p50_ns));
	json_add(object, "p90Ms", json_ms(loop->turn_p90_ns));
	json_add(object, "p99Ms", json_ms(loop->turn_p99_ns));
	json_add(object, "maxMs", json_ms(loop->turn_max_ns));
	return object;
}

static cJSON *gc_value(const struct loop_summary *loop)
{
	cJSON *object = json_object(), *pauses;

	json_add(object, "exact", cJSON_CreateBool(loop->gc_exact));
	json_add(object, "count", json_count(loop->gc_cnt));
	json_add(object, "totalMs", json_ms(loop->gc_total_ns));
	json_add(object, "worstMs", json_ms(loop->gc_worst_ns));
	pauses = json_add(object, "pauses", json_array());
	array_for_each(pause, &loop->gc_pauses) {
		cJSON *item = json_append(pauses, json_object());

		json_add(item, "startMs", json_ms(pause->start_ns));
		json_add(item, "durationMs", json_ms(pause->duration_ns));
		json_add(item, "kind", json_text(gc_kinds[pause->kind]));
	}
	return object;
}

static cJSON *heap_value(const struct loop_summary *loop)
{
	cJSON *object = json_object();

	json_add(object, "usedBytes", json_count_if(loop->heap_used_bytes, loop->heap_used_bytes));
	json_add(object, "limitBytes",
		 json_count_if(loop->heap_limit_bytes, loop->heap_limit_bytes));
	json_add(object, "allocatedBytes",
		 json_count_if(loop->allocation_known, loop->allocated_bytes));
	json_add(object, "allocationBytesPerSecond",
		 json_count_if(loop->allocation_known, (uint64_t)loop->allocation_bytes_per_s));
	return object;
}

static cJSON *loop_value(const struct loop_summary *loop)
{
	cJSON *object = json_object();

	json_add_loop(object, &loop->id);
	json_add(object, "watchedMs", json_ms(loop->watched_ns));
	json_add(object, "utilization", json_rounded(view_utilization(loop), 4));
	json_add(object, "stallCount", json_count(loop->stall_cnt));
	json_add(object, "stalledMs", json_ms(loop->stalled_ns));
	json_add(object, "turns", turns_value(loop));
	json_add(object, "heap", heap_value(loop));
	json_add(object, "gc", gc_value(loop));
	return object;
}

static cJSON *cpu_value(const struct cpu_usage *usage)
{
	cJSON *object = json_object();

	json_add(object, "source", json_text(source_names[usage->source]));
	if (usage->pid)
		json_add_pid(object, usage->pid);
	if (usage->tid)
		json_add_tid(object, usage->tid);
	if (usage->name)
		json_add(object, "name", json_text(usage->name));
	if (usage->usage_known) {
		json_add(object, "percent", json_rounded(usage->percent, 2));
		json_add(object, "usedMs", json_ms(usage->used_ns));
	}
	if (usage->cpu_cnt)
		json_add(object, "cpus", json_count(usage->cpu_cnt));
	if (usage->quota_ns) {
		json_add(object, "quotaMs", json_ms(usage->quota_ns));
		json_add(object, "periodMs", json_ms(usage->period_ns));
	}
	if (usage->source == SOURCE_CGROUP) {
		json_add(object, "throttledMs", json_ms(usage->throttled_ns));
		json_add(object, "throttledPeriods", json_count(usage->throttled_periods));
	}
	return object;
}

static cJSON *omitted_value(const struct report *report)
{
	cJSON *object = json_object();

	json_add(object, "stalls", json_count(report->omitted.stalls));
	json_add(object, "wakeDelays", json_count(report->omitted.wake_delays));
	json_add(object, "findings", json_count(report->omitted.findings));
	json_add(object, "gcPauses", json_count(report->omitted.gc_pauses));
	json_add(object, "loops", json_count(report->omitted.loops));
	json_add(object, "warnings", json_count(report->omitted.warnings));
	json_add(object, "resonances", json_count(report->omitted.resonances));
	json_add(object, "requests", json_count(report->requests.omitted_cnt));
	json_add(object, "lagEvents", json_count(report->omitted.lags));
	json_add(object, "slowIOEvents", json_count(report->omitted.slow_ios));
	json_add(object, "slowIOTargets", json_count(report->omitted.slow_io_groups));
	json_add(object, "ownPauses", json_count(report->omitted.own_pauses));
	return object;
}

static cJSON *quality_value(const struct report *report)
{
	static const char *const blind_names[BLIND_REASON_CNT] = {
		[BLIND_LOST_EVENTS] = "lost-events",
		[BLIND_ENGINE_GAP] = "engine-gap",
		[BLIND_UNWATCHED] = "unwatched",
		[BLIND_REQUESTS_UNWATCHED] = "requests-unwatched",
		[BLIND_NOT_RECORDED] = "not-recorded",
		[BLIND_SHARD_DAMAGED] = "shard-damaged",
		[BLIND_SHARD_DROPPED] = "shard-dropped",
	};
	cJSON *object = json_object(), *reasons;

	json_add(object, "blindMs", json_ms(report->quality.blind_ns));
	reasons = json_add(object, "blindReasons", json_array());
	for (enum blind_reason reason = 0; reason < BLIND_REASON_CNT; reason++)
		if (report->quality.is_blind[reason])
			json_append(reasons, json_text(blind_names[reason]));
	json_add(object, "samples", json_count(report->quality.samples));
	json_add(object, "lostEvents", json_count(report->quality.lost_events));
	json_add(object, "jsFrames", json_count(report->quality.js_frames));
	json_add(object, "unnamedJsFrames", json_count(report->quality.unnamed_js_frames));
	json_add(object, "cutStacks", json_count(report->quality.cut_stacks));
	json_add(object, "recordingGap", json_text(gap_names[report_gap(report)]));
	return object;
}

static cJSON *stall_value(const struct report *report, const struct stall *stall)
{
	cJSON *object = add_stall(json_object(), stall);

	if (report->requests.followed)
		json_add(object, "heldUp", json_held_up(report, stall));
	return object;
}

static cJSON *warm_up_value(const struct warm_up *warm_up)
{
	cJSON *object = json_object();

	json_add(object, "askedMs", json_ms(warm_up->asked_ns));
	json_add(object, "over", cJSON_CreateBool(warm_up->is_over));
	json_add(object, "durationMs", json_ms(warm_up->length_ns));
	json_add(object, "stallCount", json_count(warm_up->stall_cnt));
	return object;
}

static void put_verdict(struct json_writer *writer, const struct report *report)
{
	struct headline headline = headline_of(report);

	json_member(writer, "state", json_text(report_state_names[report_state(report)]));
	json_member(writer, "headline", json_text(headline.text));
	json_put_list(writer, "remarks", remark, &headline.remarks, json_text(*remark));
	headline_release(&headline);
	if (report->rules)
		json_member(writer, "rules", json_rules(report->rules));
	if (report->warm_up.asked_ns)
		json_member(writer, "warmUp", warm_up_value(&report->warm_up));
}

static cJSON *json_resonance(const struct resonance *resonance)
{
	const struct follower_kind *follower = &follower_kinds[resonance->follower];
	cJSON *object = json_object();

	json_add_pid(object, resonance->pid);
	json_add(object, "leader", json_text(leader_kinds[resonance->leader].name));
	json_add(object, "follower", json_text(follower->name));
	json_add(object, "followerSource", json_text(source_names[follower->source]));
	json_add(object, "windowMs", json_ms(resonance->window_ns));
	json_add(object, "delayMs", json_ms(resonance->delay_ns));
	json_add(object, "lift", json_rounded(resonance->lift, 2));
	json_add(object, "observedMs", json_ms(resonance->observed_ns));
	json_add(object, "expectedMs", json_ms(resonance->expected_ns));
	json_add(object, "cases", json_count(resonance->case_cnt));
	json_add(object, "expectedCases", json_rounded(resonance->chance_case_cnt, 1));
	json_add(object, "leaderCount", json_count(resonance->leader_cnt));
	json_add(object, "pValue",
		 json_rounded(MAX(resonance->p_value, P_VALUE_MIN), P_VALUE_DECIMALS));
	json_add(object, "message", json_own_text(resonance_message(resonance)));
	return object;
}

static void put_members(struct json_writer *writer, const struct report *report)
{
	json_member(writer, "schema", json_count(JSON_SCHEMA));
	put_verdict(writer, report);
	json_member(writer, "engine", json_text(report->engine));
	json_member(writer, "engineLimits", json_text(report->engine_limits));
	json_member(writer, "thresholdMs", json_ms(report->threshold_ns));
	json_member(writer, "resolutionMs", json_ms(report->resolution_ns));
	json_member(writer, "host", json_text(report->host));
	if (report->service.name)
		json_member(writer, "service", service_value(&report->service));
	json_put_list(writer, "targets", target, &report->targets, json_target(target));
	json_member(writer, "window", window_value(report));
	json_put_list(writer, "stalls", stall, &report->stalls, stall_value(report, stall));
	json_put_list(writer, "wakeDelays", delay, &report->wake_delays,
		      add_wake_delay(json_object(), delay));
	json_put_list(writer, "advisories", advisory, &report->advisories,
		      advisory_value(advisory));
	json_put_list(writer, "loops", loop, &report->loops, loop_value(loop));
	json_put_list(writer, "cpu", usage, &report->cpu, cpu_value(usage));
	json_member(writer, "memory", json_memory(&report->memory));
	json_put_list(writer, "resonances", resonance, &report->resonances,
		      json_resonance(resonance));
	json_request_members(writer, report);
	json_member(writer, "omitted", omitted_value(report));
	json_member(writer, "quality", quality_value(report));
	json_put_list(writer, "warnings", warning, &report->warnings, json_text(warning->text));
	json_put_list(writer, "warningCodes", warning, &report->warnings,
		      json_text(warning_names[warning->code]));
	json_detective_members(writer, report);
	json_inspection_members(writer, report);
}

void json_report(FILE *out, const struct report *report)
{
	struct json_writer writer = json_begin(out, false);

	put_members(&writer, report);
	json_end(&writer);
}

void json_summary_line(FILE *out, const struct report *report)
{
	struct json_writer writer = json_begin(out, true);

	json_member(&writer, "type", json_text("summary"));
	put_members(&writer, report);
	json_end(&writer);
}

void json_stall_line(FILE *out, const struct wall_anchor *anchor, const struct stall *stall)
{
	json_line(out, add_stall(json_watch_object("stall", anchor, stall->start_ns), stall));
}

void json_wake_delay_line(FILE *out, const struct wall_anchor *anchor,
			  const struct wake_delay *delay)
{
	json_line(out,
		  add_wake_delay(json_watch_object("wakeDelay", anchor, delay->start_ns), delay));
}
