/* One screen of `loopscope top`: many processes, each with a report of its own. */
#pragma once

#include "userspace/analysis/report.h"

#define OVERVIEW_WARNINGS_MAX 4

/* A loop at present. What it has done before is in its process's report. */
struct overview_loop {
	struct loop_id id;
	bool has_ended;
	/* Since the screen before; negative if unknown. A main loop has its whole process's CPU. */
	double busy_percent, cpu_percent;
};

struct overview_process {
	uint64_t serial; /* stays the same from screen to screen, and is never used again */
	pid_t pid;
	const char *title;
	const struct report *report; /* NULL if it cannot be watched */
	const char *refusal; /* why not */
	ARRAY_OF(struct overview_loop) loops; /* the main one first */
};

/* It borrows the texts and the reports. */
struct overview {
	const char *engine, *host;
	uint64_t threshold_ns;
	uint64_t wall_ns, time_ns; /* now, on both clocks */
	uint64_t span_ns; /* how far back the reports go; a new process's is shorter */
	bool is_adopting; /* there are more processes to come */
	ARRAY_OF(struct overview_process) processes;
	const char *warnings[OVERVIEW_WARNINGS_MAX];
	size_t warning_cnt;
};

void overview_release(struct overview *overview);
/* The worst processes first, and likewise their workers. Of those that ended, it keeps a few. */
void overview_sort(struct overview *overview);

static inline enum report_state overview_state(const struct overview_process *process)
{
	return process->report ? report_state(process->report) : STATE_NO_DATA;
}

/* Without a crash. Its last state, such as blocked, would read as that of one that still runs. */
static inline bool overview_has_exited(const struct overview_process *process)
{
	return process->report && process->report->targets.items[0].exited &&
	       overview_state(process) != STATE_CRASHED;
}

/* What a report has on one of its loops. Each is NULL if there is none. */
struct loop_facts {
	const struct loop_summary *summary;
	const struct stall *latest_stall;
	const struct finding *worst_finding;
	const struct memory_trend *heap_trend;
};

struct loop_facts overview_loop_facts(const struct report *report, pid_t tid);
