/* One thread's stack, now, without BPF. */
#pragma once

#include "bpf/capture.h"
#include "core/process.h"

struct snapshot_cost {
	uint64_t stopped_ns; /* 0 if the thread was asleep, and so was left alone */
};

/*
 * A sleeping thread is read as it lies. A running one is stopped with ptrace for the microseconds
 * that reading takes, and is no longer traced on return. Fails with -ESRCH if the thread has gone,
 * -EBUSY if a debugger holds it, -EPERM without the right, and -EAGAIN if it would not hold still.
 * `cost` may be NULL.
 */
int snapshot_thread(const struct process *process, pid_t tid, const struct capture_subject *subject,
		    struct capture *out, struct snapshot_cost *cost, struct diag *d);
/* The same for a thread that is asleep. It never stops one, and fails with -EAGAIN instead. */
int snapshot_sleeper(const struct process *process, pid_t tid,
		     const struct capture_subject *subject, struct capture *out, struct diag *d);

/* Fails with -EBUSY, naming the tracer, if a debugger holds the thread. */
int snapshot_refuse_traced(const struct process *process, pid_t tid, struct diag *d);
