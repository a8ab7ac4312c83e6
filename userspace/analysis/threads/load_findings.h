/* Tells from the records of its threads why a process's CPU is high. */
#pragma once

#include "userspace/analysis/threads/thread_record.h"

/*
 * `records` come hottest first. Reads the report's window, CPU time and counts, and sets
 * `cpu_is_high` and the findings.
 */
void load_findings_judge(const struct thread_record *records, size_t cnt,
			 struct thread_report *report);
