#include "userspace/analysis/overview.h"

/* A pool that starts a worker for each job must not push the other processes off the screen. */
#define ENDED_WORKERS_MAX 3

void overview_release(struct overview *overview)
{
	array_for_each(process, &overview->processes)
		array_free(&process->loops);
	array_free(&overview->processes);
}

/* One that has exited, short of a crash, goes below all that are still in trouble. */
static enum report_state rank_of(const struct overview_process *process)
{
	enum report_state state = overview_state(process);

	return overview_has_exited(process) ? MAX(state, STATE_UNSURE) : state;
}

static int worst_process_first(const void *left, const void *right)
{
	const struct overview_process *a = left, *b = right;

	return COMPARE(rank_of(a), rank_of(b))
		       ?: COMPARE(a->pid, b->pid) ?: COMPARE(a->serial, b->serial);
}

static int trouble_of(const struct report *report, const struct overview_loop *loop)
{
	struct loop_facts facts = overview_loop_facts(report, loop->id.tid);

	if (!facts.worst_finding)
		return 0;
	return facts.worst_finding->stuck ||
			       cause_has(facts.worst_finding->blame.cause, LEADS_REPORT)
		       ? 2
		       : 1;
}

/* Of the workers that have ended, the youngest come first. */
static int worst_loop_first(const void *left, const void *right, void *report)
{
	const struct overview_loop *a = left, *b = right;

	return COMPARE(a->id.role, b->id.role)
		       ?: COMPARE(a->has_ended, b->has_ended)
		       ?: COMPARE(trouble_of(report, b), trouble_of(report, a))
		       ?: COMPARE(a->id.tid, b->id.tid) * (a->has_ended ? -1 : 1);
}

static void sort_loops(struct overview_process *process)
{
	struct overview_loop *loops = process->loops.items;
	size_t cnt = process->loops.cnt, running_cnt = 1;

	if (cnt < 2)
		return;
	qsort_r(loops, cnt, sizeof(*loops), worst_loop_first, (void *)process->report);
	while (running_cnt < cnt && !loops[running_cnt].has_ended)
		running_cnt++;
	process->loops.cnt = MIN(cnt, running_cnt + ENDED_WORKERS_MAX);
}

void overview_sort(struct overview *overview)
{
	array_for_each(process, &overview->processes)
		sort_loops(process);
	array_sort(&overview->processes, worst_process_first);
}

struct loop_facts overview_loop_facts(const struct report *report, pid_t tid)
{
	struct loop_facts facts = { 0 };

	array_for_each(loop, &report->loops)
		if (loop->id.tid == tid)
			facts.summary = loop;
	array_for_each(stall, &report->stalls)
		if (stall->loop.tid == tid)
			facts.latest_stall = stall;
	array_for_each(finding, &report->findings)
		if (finding->loop.tid == tid && !facts.worst_finding)
			facts.worst_finding = finding;
	array_for_each(trend, &report->memory.trends)
		if (trend->loop.tid == tid && trend->area == AREA_HEAP)
			facts.heap_trend = trend;
	return facts;
}
