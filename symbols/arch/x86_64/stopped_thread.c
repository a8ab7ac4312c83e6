#include "symbols/arch/stopped_thread.h"

#include <errno.h>
#include <stddef.h>
#include <sys/ptrace.h>
#include <sys/user.h>

/* The kernel's own code for "call again, unless a signal handler runs first". */
#define ERESTARTNOHAND 514

int stopped_thread_read(const struct process *process, pid_t tid, struct stopped_thread *out)
{
	struct user_regs_struct saved;

	(void)process;
	if (ptrace(PTRACE_GETREGS, tid, NULL, &saved))
		return -errno;
	*out = (struct stopped_thread){
		.registers = CPU_REGISTERS_OF(saved),
		.call_number = (int64_t)saved.SYSCALL_NUMBER,
		.arguments = { saved.SYSCALL_ARGUMENT_0, saved.SYSCALL_ARGUMENT_1,
			       saved.SYSCALL_ARGUMENT_2 },
		.result = (int64_t)saved.rax,
	};
	return 0;
}

bool stopped_thread_repeat_call(const struct process *process, pid_t tid,
				const struct stopped_thread *thread)
{
	(void)process;
	(void)thread;
	return !ptrace(PTRACE_POKEUSER, tid, offsetof(struct user, regs.rax),
		       (long)-ERESTARTNOHAND);
}
