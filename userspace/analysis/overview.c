#include "userspace/analysis/overview.h"

void overview_release(struct overview *overview)
{
	array_for_each(process, &overview->processes)
		array_free(&process->loops);
	array_free(&overview->processes);
}

static int worst_first(const void *left, const void *right)
{
	const struct overview_process *a = left, *b = right;

	return COMPARE(overview_state(a), overview_state(b))
		       ?: COMPARE(a->pid, b->pid) ?: COMPARE(a->serial, b->serial);
}

void overview_sort(struct overview *overview)
{
	array_sort(&overview->processes, worst_first);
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
