/* The kernel's figures for each thread. Anyone may read them, whoever owns the process. */
#pragma once

#include "core/facts/threads.h"
#include "core/process/process.h"

/* False if the thread has gone. */
bool thread_facts_read(const struct process *process, pid_t tid, struct thread_facts *out);
/* How many CPUs the process may run on; 0 if unknown. */
unsigned int process_cpu_cnt(const struct process *process);
