#include "userspace/analysis/analysis.h"

#include "core/clock.h"
#include "userspace/analysis/cpu_usage.h"
#include "userspace/analysis/findings.h"
#include "userspace/analysis/loop.h"

#define TARGETS_MAX 1024
#define WARNINGS_MAX 20

struct analysis {
	struct analysis_common common;
	struct loop_analysis *loops; /* by thread id */
	struct cpu_meters meters;
	uint64_t end_ns;
};

struct analysis *analysis_new(struct stall_listener listener)
{
	struct analysis *analysis = must_calloc(1, sizeof(*analysis));

	analysis->common.report = must_calloc(1, sizeof(struct report));
	analysis->common.listener = listener;
	return analysis;
}

static char *copy_or_null(const char *text)
{
	return text ? must_strdup(text) : NULL;
}

static void accept_run(struct report *report, const struct event *event)
{
	report->engine = must_strdup(event->run.engine);
	report->engine_limits = copy_or_null(event->run.limits);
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

static void accept_process(struct report *report, const struct event *event)
{
	if (report->targets.cnt < TARGETS_MAX)
		*array_push(&report->targets) = (struct target_summary){
			.pid = event->pid,
			.node_version = copy_or_null(event->process.node_version),
			.title = must_strdup(event->process.title),
		};
}

static void accept_counter(struct analysis *analysis, const struct event *event)
{
	const struct counter_event *counter = &event->counter;
	struct target_summary *target = running_target(analysis->common.report, event->pid);

	cpu_meters_add(&analysis->meters, event);
	if (counter->source == SOURCE_PROCESS && target && counter->rss_bytes)
		target->rss_bytes = counter->rss_bytes;
	if (event->tid)
		return;
	for (struct loop_analysis *loop = analysis->loops; loop; loop = loop->hh.next) {
		if (loop->summary.id.pid != event->pid)
			continue;
		if (counter->source == SOURCE_CGROUP) {
			loop->surroundings.quota_ns = counter->quota_ns;
			loop->surroundings.period_ns = counter->period_ns;
		} else if (counter->rss_bytes) {
			loop->surroundings.rss_bytes = counter->rss_bytes;
		}
	}
}

static void accept_warning(struct report *report, const char *warning)
{
	array_for_each(known, &report->warnings)
		if (text_equals(*known, warning))
			return;
	if (report->warnings.cnt < WARNINGS_MAX)
		*array_push(&report->warnings) = must_strdup(warning);
	else
		report->omitted.warnings++;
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

void analysis_accept(struct analysis *analysis, const struct event *event)
{
	struct report *report = analysis->common.report;
	struct target_summary *target;

	analysis->end_ns = MAX(analysis->end_ns, event->time_ns);
	switch (event->kind) {
	case EVENT_RUN:
		accept_run(report, event);
		break;
	case EVENT_PROCESS:
		accept_process(report, event);
		break;
	case EVENT_PROCESS_EXIT:
		target = running_target(report, event->pid);
		if (target)
			target->exited = true;
		break;
	case EVENT_COUNTER:
		accept_counter(analysis, event);
		break;
	case EVENT_LOSS:
		report->quality.lost_events += event->lost_cnt;
		break;
	case EVENT_WARNING:
		accept_warning(report, event->warning);
		break;
	case EVENT_WATERMARK:
		break;
	default:
		accept_of_loop(analysis, event);
	}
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
	return a->role != b->role ? COMPARE(a->role, b->role) : COMPARE(a->tid, b->tid);
}

struct report *analysis_finish(struct analysis *analysis)
{
	struct report *report = analysis->common.report;

#define finish_loop(loop) loop_analysis_finish(loop, analysis->end_ns)
	hash_free_all(analysis->loops, finish_loop);
	report->duration_ns = saturating_sub(analysis->end_ns, report->start_ns);
	array_sort(&report->loops, by_process_then_thread);
	findings_finish(report);
	cpu_meters_finish(&analysis->meters, report);
	free(analysis);
	return report;
}
