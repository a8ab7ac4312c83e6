/* Looks at the threads of one process, with no engine: for a short while, or once. */
#pragma once

#include "core/diag.h"
#include "userspace/analysis/threads/thread_report.h"

/* `out` starts zeroed, and the caller releases it whether or not these succeed. */

/*
 * Every thread, with figures and findings. Ends early once `stop_fd` is readable. Stacks that
 * cannot be taken are a warning, not a failure.
 */
int survey_threads(pid_t pid, uint64_t duration_ns, int stop_fd, struct thread_report *out,
		   struct diag *d);
/*
 * One look at the main thread and at each worker, and then at what each waits for. That takes a
 * walk of the heaps, so `on_stacks` is called before it. Fails, without that call, if it gets no
 * stack.
 */
int survey_loops(pid_t pid, void (*on_stacks)(void *context, const struct thread_report *report),
		 void *context, struct thread_report *out, struct diag *d);
