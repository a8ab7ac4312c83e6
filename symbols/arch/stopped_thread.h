/* The registers of a thread that is in a ptrace stop. Only its tracer may call these. */
#pragma once

#include "bpf/arch/machine.h"
#include "core/process/process.h"

struct stopped_thread {
	struct cpu_registers registers;
	int64_t call_number; /* of the system call that it was in; negative if none */
	uint64_t arguments[3];
	int64_t result; /* of that call, unless the kernel will restart it */
};

/* Returns 0 or -errno. */
int stopped_thread_read(const struct process *process, pid_t tid, struct stopped_thread *out);
/* Has the thread make its call again once it runs, unless a signal's handler runs first. Returns
 * false if it will not. */
bool stopped_thread_repeat_call(const struct process *process, pid_t tid,
				const struct stopped_thread *thread);
