/* The part of an analysis that follows memory. A trend goes on from one report to the next. */
#pragma once

#include "userspace/analysis/analysis.h"
#include "userspace/analysis/memory/process_memory.h"

/* All zeroes is empty. */
struct memory_analysis {
	struct analysed_process *by_pid; /* those that run */
	ARRAY_OF(struct analysed_process *) all;
};

/* Tells the listener when growth sets in, and when it ends. */
void memory_analysis_accept(struct memory_analysis *analysis, const struct event *event,
			    const struct stall_listener *listener);
/* NULL unless it runs. */
const struct process_memory *memory_analysis_find(const struct memory_analysis *analysis,
						  pid_t pid);
/* Call once the loops have added their results, and before the findings are joined. */
void memory_analysis_report(struct memory_analysis *analysis, struct report *report);
void memory_analysis_release(struct memory_analysis *analysis);

/* memory_findings.c */

/* What is known of a loop when its memory is blamed. */
struct memory_case {
	const struct process_memory *process;
	const struct loop_memory *loop;
	struct loop_trends trends;
	const struct allocation_report *allocations;
	const struct allocation_site *keeper; /* may be NULL */
	const struct heap_census *census; /* likewise */
};

/* For `trend`, one of the case's. The caller releases the blame. */
struct finding memory_growth_finding(const struct memory_case *known,
				     const struct memory_trend *trend);
/* Adds its findings and advisories, and corrects those that blame the wrong line. */
void memory_findings_add(const struct memory_case *known, struct report *report);
/* Once the findings are in order: puts growth before the gc-pressure that it causes. */
void memory_findings_order(struct report *report);

/* out_of_memory.c */

bool loop_ran_out_of_memory(const struct process_memory *process, const struct loop_memory *loop);
/* Makes it of the finding on the growth that led there, and adds it in place of its symptoms. */
void out_of_memory_add(const struct memory_case *known, struct finding finding,
		       struct report *report);
