#include "userspace/analysis/memory/memory_analysis.h"

#include "core/hash.h"
#include "userspace/analysis/stalls/loop.h"

#define PROCESSES_MAX 1024
#define TRENDS_KEPT_MAX 1024

const char *const growth_verdict_names[] = { GROWTH_VERDICTS(AS_NAME) };
const char *const memory_area_names[AREA_CNT] = { MEMORY_AREAS(AS_NAME) };

struct analysed_process {
	UT_hash_handle hh;
	struct process_memory memory;
};

static void free_process(struct analysed_process *process)
{
	process_memory_release(&process->memory);
	free(process);
}

static bool ran_out(const struct process_memory *memory)
{
	array_for_each(loop, &memory->loops)
		if (loop_ran_out_of_memory(memory, *loop))
			return true;
	return false;
}

static void drop_exited(struct memory_analysis *analysis, bool even_if_ran_out)
{
	size_t kept = 0;

	array_for_each(process, &analysis->all) {
		if ((*process)->memory.has_exited &&
		    (even_if_ran_out || !ran_out(&(*process)->memory)))
			free_process(*process);
		else
			analysis->all.items[kept++] = *process;
	}
	analysis->all.cnt = kept;
}

static void add_process(struct memory_analysis *analysis, pid_t pid)
{
	if (analysis->all.cnt == PROCESSES_MAX)
		drop_exited(analysis, false);
	if (analysis->all.cnt == PROCESSES_MAX)
		return;

	struct analysed_process *process = must_new(struct analysed_process, .memory.pid = pid);

	*array_push(&analysis->all) = process;
	HASH_ADD_INT(analysis->by_pid, memory.pid, process);
}

static void announce(const struct process_memory *memory, struct loop_memory *loop,
		     const struct stall_listener *listener)
{
	struct memory_case known = { memory, loop, .trends = loop_memory_judge(memory, loop) };
	const struct memory_trend *worst = loop_trends_worst(&known.trends);
	enum growth_verdict verdict = worst ? worst->growth.verdict : GROWTH_NONE;

	/* Between two collections, growth that was shown may for a while only be suspected. */
	if (verdict == GROWTH_SUSPECTED || verdict == loop->announced)
		return;

	struct finding finding = memory_growth_finding(&known, worst ?: known.trends.of);

	loop->announced = verdict;
	finding.ongoing = worst != NULL;
	findings_announce(listener, &finding, loop->footprint_ns);
	blame_release(&finding.blame);
}

void memory_analysis_accept(struct memory_analysis *analysis, const struct event *event,
			    const struct stall_listener *listener)
{
	struct analysed_process *process = hash_find(analysis->by_pid, memory.pid, event->pid);

	if (!process) {
		if (event->kind == EVENT_PROCESS)
			add_process(analysis, event->pid);
		return;
	}

	struct loop_memory *loop = process_memory_accept(&process->memory, event);

	if (loop && listener->on_finding)
		announce(&process->memory, loop, listener);
	if (process->memory.has_exited)
		HASH_DEL(analysis->by_pid, process);
}

const struct process_memory *memory_analysis_find(const struct memory_analysis *analysis, pid_t pid)
{
	const struct analysed_process *process = hash_find(analysis->by_pid, memory.pid, pid);

	return process ? &process->memory : NULL;
}

static void copy_census_event(void *copy, const struct event *event)
{
	census_accept(copy, event);
}

/* A heap that is nearly full may be collected too often for a census to tell anything. */
static const struct heap_census *add_census(const struct loop_memory *loop, struct report *report)
{
	const struct heap_census *census =
		loop->earlier_census.time_ns && !census_leak(&loop->census) ? &loop->earlier_census
									    : &loop->census;
	struct event header = { .time_ns = census->time_ns,
				.pid = census->pid,
				.tid = census->tid };

	if (!census->time_ns)
		return NULL;

	struct heap_census *copy = must_calloc(1, sizeof(*copy));

	census_send(census, header, &(struct event_sink){ copy_census_event, copy });
	return *array_push(&report->memory.censuses) = copy;
}

/* A worker that has done its job has given back all that it had. */
static bool is_finished_worker(const struct process_memory *memory, const struct loop_memory *loop)
{
	return loop->id.role == LOOP_WORKER && loop->ended_ns &&
	       !loop_ran_out_of_memory(memory, loop) && !loop_ended_with_process(memory, loop);
}

static void report_loop(const struct process_memory *memory, const struct loop_memory *loop,
			struct report *report)
{
	struct memory_case known = { memory, loop, .census = add_census(loop, report) };

	allocation_tally_report(&loop->allocations, &loop->id, &report->memory.allocations);
	if (!is_finished_worker(memory, loop))
		known.trends = loop_memory_judge(memory, loop);
	known.keeper = allocations_grower(
		&report->memory.allocations, loop->id.tid,
		MAX(known.trends.of[AREA_HEAP].growth.bytes_per_s, 0) +
			MAX(known.trends.of[AREA_BUFFERS].growth.bytes_per_s, 0));
	known.allocations = &report->memory.allocations;
	for (enum memory_area area = 0; area < AREA_CNT; area++) {
		struct memory_trend *trend = &known.trends.of[area];

		if (loop->ended_ns)
			trend->left_ns = 0;
		if (trend->growth.span_ns &&
		    (trend->growth.verdict || report->memory.trends.cnt < TRENDS_KEPT_MAX))
			*array_push(&report->memory.trends) = *trend;
	}
	memory_findings_add(&known, report);
}

void memory_analysis_report(struct memory_analysis *analysis, struct report *report)
{
	array_for_each(process, &analysis->all) {
		struct process_memory *memory = &(*process)->memory;

		array_for_each(loop, &memory->loops)
			report_loop(memory, *loop, report);
		/* How a process has ended may be known only later, and then needs its loops. */
		if (process_memory_loop(memory, memory->pid))
			process_memory_drop_loops(memory);
	}
	drop_exited(analysis, true);
}

void memory_analysis_release(struct memory_analysis *analysis)
{
	HASH_CLEAR(hh, analysis->by_pid);
	array_for_each(process, &analysis->all)
		free_process(*process);
	array_free(&analysis->all);
}

void memory_report_release(struct memory_report *report)
{
	array_for_each(census, &report->censuses) {
		census_release(*census);
		free(*census);
	}
	array_free(&report->censuses);
	array_free(&report->trends);
	allocation_report_release(&report->allocations);
}
