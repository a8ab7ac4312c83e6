#include "userspace/analysis/analysis.h"

#include "core/clock.h"
#include "userspace/analysis/calls/call_analysis.h"
#include "userspace/analysis/history.h"
#include "userspace/analysis/memory/memory_analysis.h"
#include "userspace/analysis/requests/requests.h"
#include "userspace/analysis/stalls/loop.h"

#define TARGETS_MAX 1024
#define WARNINGS_MAX 20

struct analysis {
	struct analysis_common common;
	struct loop_analysis *loops; /* by thread id */
	struct cpu_meters meters;
	full_pools pools;
	struct call_analysis calls;
	struct blind_time blind;
	struct memory_analysis memory;
	struct history *history; /* may be NULL */
	uint64_t end_ns;
	uint64_t watermark_ns; /* the latest; 0 before the first */
	bool without_resonance;
};

struct analysis *analysis_new(struct stall_listener listener)
{
	struct analysis *analysis = must_calloc(1, sizeof(*analysis));

	analysis->common.report = must_calloc(1, sizeof(struct report));
	analysis->common.listener = listener;
	analysis->common.resonator = resonator_new();
	analysis->common.requests = request_analysis_new();
	request_analysis_set_listener(analysis->common.requests, listener);
	return analysis;
}

void analysis_forgo_resonance(struct analysis *analysis)
{
	analysis->without_resonance = true;
}

void analysis_join_recordings(struct analysis *analysis, size_t recording_cnt)
{
	analysis->common.report->service.recording_cnt = recording_cnt;
}

void analysis_set_warm_up(struct analysis *analysis, uint64_t warm_up_ns)
{
	analysis->common.report->warm_up.asked_ns = warm_up_ns;
}

void analysis_keep_only_trace(struct analysis *analysis, const char *trace_id)
{
	request_analysis_keep_only(analysis->common.requests, trace_id);
}

void analysis_keep_history(struct analysis *analysis, struct history *history)
{
	analysis->history = history;
}

static char *copy_or_null(const char *text)
{
	return text ? must_strdup(text) : NULL;
}

/* A service's report claims no more than the least exact of its recordings does. */
static void accept_later_run(struct report *report, const struct run_event *run)
{
	report->threshold_ns = MAX(report->threshold_ns, run->threshold_ns);
	if (run->resolution_ns > report->resolution_ns) {
		free(report->engine);
		free(report->engine_limits);
		report->engine = must_strdup(run->engine);
		report->engine_limits = copy_or_null(run->limits);
		report->resolution_ns = run->resolution_ns;
	}
	if (!text_equals(report->host, run->host)) {
		free(report->host);
		report->host = NULL;
	}
}

static void accept_run(struct report *report, const struct event *event)
{
	report->engine = must_strdup(event->run.engine);
	report->engine_limits = copy_or_null(event->run.limits);
	report->host = copy_or_null(event->run.host);
	report->resolution_ns = event->run.resolution_ns;
	report->threshold_ns = event->run.threshold_ns;
	report->start_ns = event->time_ns;
	report->wall_start_ns = event->run.wall_ns;
}

static struct target_summary *running_target(const struct report *report, pid_t pid)
{
	array_for_each(target, &report->targets)
		if (target->pid == pid && !target->exited)
			return target;
	return NULL;
}

/* Once the list is full, a process that ended well makes room: a later one may crash. */
static void accept_process(struct report *report, const struct event *event)
{
	struct target_summary *target =
		report->targets.cnt < TARGETS_MAX
			? array_push(&report->targets)
			: (struct target_summary *)report_find_fate(report, FATE_ENDED);

	if (!target)
		return;
	target_summary_release(target);
	*target = (struct target_summary){
		.pid = event->pid,
		.node_version = copy_or_null(event->process.node_version),
		.title = must_strdup(event->process.title),
		.service = service_of(&event->process),
		.pod = pod_of_names(event->process.pod),
	};
}

static void accept_exit(struct report *report, const struct event *event)
{
	struct target_summary *target = running_target(report, event->pid);

	if (!target)
		return;
	target->exited = true;
	target->exit = event->exit;
}

/* The events were lost at some time after the last watermark. */
static void accept_loss(struct analysis *analysis, const struct event *event)
{
	struct report *report = analysis->common.report;
	uint64_t since_ns = analysis->watermark_ns ?: event->time_ns;

	report->quality.lost_events += event->lost_cnt;
	blind_time_add(&analysis->blind, report, event->time_ns,
		       (struct blind_event){ BLIND_LOST_EVENTS,
					     saturating_sub(event->time_ns, since_ns) });
}

static void accept_of_loop(struct analysis *analysis, const struct event *event)
{
	struct loop_analysis *loop;

	HASH_FIND_INT(analysis->loops, &event->tid, loop);
	if (!loop && event->kind == EVENT_LOOP) {
		loop = loop_analysis_new(&analysis->common, event);
		HASH_ADD_INT(analysis->loops, summary.id.tid, loop);
	} else if (loop && event->kind == EVENT_LOOP_END) {
		HASH_DEL(analysis->loops, loop);
		loop_analysis_finish(loop, event->time_ns);
	} else if (loop) {
		loop_analysis_accept(loop, event);
	}
}

static void accept_counter(struct analysis *analysis, const struct event *event)
{
	const struct counter_event *counter = &event->counter;
	struct target_summary *target = running_target(analysis->common.report, event->pid);

	cpu_meters_add(&analysis->meters, event);
	if (counter->source == SOURCE_PROCESS && target && counter->rss_bytes)
		target->rss_bytes = counter->rss_bytes;
	if (event->tid) {
		accept_of_loop(analysis, event);
		return;
	}
	for (struct loop_analysis *loop = analysis->loops; loop; loop = loop->hh.next) {
		if (loop->summary.id.pid != event->pid)
			continue;
		if (counter->source == SOURCE_CGROUP) {
			loop->surroundings.quota_ns = counter->quota_ns;
			loop->surroundings.period_ns = counter->period_ns;
			text_copy_valid(loop->surroundings.cgroup,
					sizeof(loop->surroundings.cgroup), counter->name ?: "");
		} else if (counter->rss_bytes) {
			loop->surroundings.rss_bytes = counter->rss_bytes;
		}
	}
}

static void accept_warning(struct report *report, struct warning warning)
{
	array_for_each(known, &report->warnings)
		if (text_equals(known->text, warning.text))
			return;
	if (report->warnings.cnt < WARNINGS_MAX)
		*array_push(&report->warnings) =
			(struct warning){ warning.code, must_strdup(warning.text) };
	else
		report->omitted.warnings++;
}

/* The inspector may report on a thread that the engine does not follow. */
static void accept_of_inspector(struct analysis *analysis, const struct event *event)
{
	struct analysis_common *common = &analysis->common;
	struct loop_id id = { event->pid, event->tid,
			      event->tid == event->pid ? LOOP_MAIN : LOOP_WORKER };
	struct loop_analysis *loop;

	HASH_FIND_INT(analysis->loops, &event->tid, loop);
	if (event->kind == EVENT_SLOW_IO)
		inspection_add_slow_io(common->report, &common->listener,
				       loop ? &loop->summary.id : &id, event);
	else if (loop)
		loop_analysis_accept(loop, event);
	else
		inspection_add_lag(common->report, &common->listener,
				   &(struct lag){ .loop = id,
						  .end_ns = event->time_ns,
						  .duration_ns = event->lag.lag_ns,
						  .clock_error_ns = event->lag.clock_error_ns });
}

/* `now_ns` is a time that the run is known to have reached. */
static bool warm_up_ends(const struct analysis *analysis, uint64_t now_ns)
{
	const struct report *report = analysis->common.report;
	uint64_t end_ns = report->start_ns + report->warm_up.asked_ns;

	if (!report->warm_up.asked_ns || report->warm_up.is_over || now_ns < end_ns)
		return false;
	for (const struct loop_analysis *loop = analysis->loops; loop; loop = loop->hh.next)
		if (loop->summary.id.role == LOOP_MAIN && loop->ongoing.turn &&
		    loop->ongoing.start_ns < end_ns)
			return false;
	return analysis->loops;
}

/* Of the warm-up, the next report keeps only the processes that ended badly. */
static void leave_warm_up(struct analysis *analysis)
{
	struct report *early = analysis_cut(analysis), *report = analysis->common.report;

	report->warm_up.is_over = true;
	report->warm_up.length_ns = early->duration_ns;
	array_for_each(loop, &early->loops)
		report->warm_up.stall_cnt += loop->stall_cnt;
	array_for_each(target, &early->targets) {
		if (target_fate(target) == FATE_RUNNING || target_fate(target) == FATE_ENDED)
			continue;
		*array_push(&report->targets) = *target;
		*target = (struct target_summary){ 0 };
	}
	report_free(early);
}

static void accept_event(struct analysis *analysis, const struct event *event)
{
	const struct stall_listener *listener = &analysis->common.listener;
	struct report *report = analysis->common.report;

	if (listener->on_event)
		listener->on_event(listener->context, event);
	/* Blind time may lie outside the part of a recording that could be read. */
	if (event->kind == EVENT_BLIND) {
		blind_time_add(&analysis->blind, report, event->time_ns, event->blind);
		return;
	}
	analysis->end_ns = MAX(analysis->end_ns, event->time_ns);
	memory_analysis_accept(&analysis->memory, event, &analysis->common.listener);
	call_analysis_accept(&analysis->calls, event, report, &analysis->common.listener);
	/* A resonator that gets no event reports nothing. */
	if (!analysis->without_resonance)
		resonator_accept(analysis->common.resonator, event);
	switch (event->kind) {
	case EVENT_RUN:
		analysis->common.threshold_ns = event->run.threshold_ns;
		if (report->engine)
			accept_later_run(report, &event->run);
		else
			accept_run(report, event);
		break;
	case EVENT_PROCESS:
		accept_process(report, event);
		break;
	case EVENT_PROCESS_EXIT:
		accept_exit(report, event);
		break;
	case EVENT_COUNTER:
		accept_counter(analysis, event);
		break;
	case EVENT_LOSS:
		accept_loss(analysis, event);
		break;
	case EVENT_WARNING:
		accept_warning(report, event->warning);
		break;
	case EVENT_PROBE:
		report->inspection.probed = true;
		report->inspection.interval_ns = event->probe.interval_ns;
		report->inspection.io_threshold_ns = event->probe.io_threshold_ns;
		break;
	case EVENT_LAG:
	case EVENT_SLOW_IO:
		accept_of_inspector(analysis, event);
		break;
	case EVENT_FULL_POOL:
		full_pools_add(&analysis->pools, event);
		break;
	case EVENT_MEMORY:
		inspection_add_memory(report, &event->memory);
		break;
	case EVENT_STALL:
		request_analysis_accept(analysis->common.requests, report, event);
		accept_of_loop(analysis, event);
		break;
	case EVENT_REQUEST_PART:
	case EVENT_REQUEST_CALLS:
	case EVENT_SUSPENDED:
	case EVENT_REQUEST:
	case EVENT_BLAME:
	case EVENT_ROUTE:
	case EVENT_TRAFFIC:
	case EVENT_SPAN:
	case EVENT_SPAN_COUNTS:
		request_analysis_accept(analysis->common.requests, report, event);
		break;
	case EVENT_WATERMARK:
		analysis->watermark_ns = MAX(analysis->watermark_ns, event->time_ns);
		for (struct loop_analysis *loop = analysis->loops; loop; loop = loop->hh.next)
			loop_analysis_settle(loop, event->time_ns);
		break;
	default:
		accept_of_loop(analysis, event);
	}
}

void analysis_accept(struct analysis *analysis, const struct event *event)
{
	/* A stall that began after the warm-up may come before the next watermark. */
	if (event->kind == EVENT_STALL && warm_up_ends(analysis, event->stall.start_ns))
		leave_warm_up(analysis);
	accept_event(analysis, event);
	if (event->kind == EVENT_WATERMARK && warm_up_ends(analysis, event->time_ns))
		leave_warm_up(analysis);
}

const struct memory_analysis *analysis_memory(const struct analysis *analysis)
{
	return &analysis->memory;
}

uint64_t analysis_stall_cnt(const struct analysis *analysis)
{
	return analysis->common.stall_cnt;
}

static int by_process_then_thread(const void *left, const void *right)
{
	const struct loop_id *a = &((const struct loop_summary *)left)->id;
	const struct loop_id *b = &((const struct loop_summary *)right)->id;

	if (a->pid != b->pid)
		return COMPARE(a->pid, b->pid);
	return COMPARE(a->role, b->role) ?: COMPARE(a->tid, b->tid);
}

/* Once the loops have added their results. */
static void finish_report(struct analysis *analysis)
{
	struct report *report = analysis->common.report;

	report->duration_ns = saturating_sub(analysis->end_ns, report->start_ns);
	blind_time_finish(&analysis->blind, report);
	if (analysis->history)
		history_extend(analysis->history, report);
	array_sort(&report->loops, by_process_then_thread);
	full_pools_finish(&analysis->pools, report);
	memory_analysis_report(&analysis->memory, report);
	call_analysis_report(&analysis->calls, report);
	findings_finish(report);
	memory_findings_order(report);
	request_analysis_finish(analysis->common.requests, report);
	call_analysis_finish(&analysis->calls, report);
	if (report->service.recording_cnt) {
		findings_join_processes(report);
		profile_finish_service(report);
	}
	inspection_finish(&report->inspection);
	cpu_meters_finish(&analysis->meters, report);
	resonator_report(analysis->common.resonator, analysis->end_ns, report);
	if (analysis->history)
		history_finish(analysis->history, report);
	if (analysis->common.listener.on_report)
		analysis->common.listener.on_report(analysis->common.listener.context, report);
}

/* Warnings carry over: what weakened one report weakens the next. */
static struct report *report_after(const struct report *previous)
{
	struct report *next = must_calloc(1, sizeof(*next));

	next->engine = copy_or_null(previous->engine);
	next->engine_limits = copy_or_null(previous->engine_limits);
	next->host = copy_or_null(previous->host);
	next->resolution_ns = previous->resolution_ns;
	next->threshold_ns = previous->threshold_ns;
	next->warm_up = previous->warm_up;
	next->start_ns = previous->start_ns + previous->duration_ns;
	next->wall_start_ns = previous->wall_start_ns + previous->duration_ns;
	next->requests.followed = previous->requests.followed;
	next->requests.counts.slow_ns = previous->requests.counts.slow_ns;
	next->inspection = inspection_continue(&previous->inspection);
	array_for_each(target, &previous->targets)
		if (!target->exited)
			*array_push(&next->targets) = (struct target_summary){
				.pid = target->pid,
				.node_version = copy_or_null(target->node_version),
				.title = must_strdup(target->title),
				.service = must_strdup(target->service),
				.pod = target->pod,
				.rss_bytes = target->rss_bytes,
			};
	array_for_each(warning, &previous->warnings)
		accept_warning(next, *warning);
	return next;
}

struct report *analysis_cut(struct analysis *analysis)
{
	struct report *report = analysis->common.report;

	/* A stall from after the watermark may be yet to come, and must lie in the next period. */
	if (analysis->watermark_ns)
		analysis->end_ns = MAX(analysis->watermark_ns, report->start_ns);
	for (struct loop_analysis *loop = analysis->loops; loop; loop = loop->hh.next)
		loop_analysis_cut(loop, analysis->end_ns);
	finish_report(analysis);
	analysis->common.report = report_after(report);
	return report;
}

struct report *analysis_finish(struct analysis *analysis)
{
	struct report *report = analysis->common.report;

#define finish_loop(loop) loop_analysis_finish(loop, analysis->end_ns)
	hash_free_all(analysis->loops, finish_loop);
	finish_report(analysis);
	memory_analysis_release(&analysis->memory);
	call_analysis_release(&analysis->calls);
	resonator_free(analysis->common.resonator);
	request_analysis_free(analysis->common.requests);
	free(analysis);
	return report;
}

char *service_of(const struct process_event *process)
{
	if (process->service && *process->service)
		return must_strdup(process->service);

	char *words = must_strdup(process->title), *rest;
	const char *program = strtok_r(words, " ", &rest), *word = program;

	while (word && !text_names_script(word))
		word = strtok_r(NULL, " ", &rest);
	word = word ?: program;

	char *name = must_strdup(word && *text_basename(word) ? text_basename(word) : "node");

	free(words);
	return name;
}
