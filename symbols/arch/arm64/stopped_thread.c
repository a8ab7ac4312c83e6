/*
 * Before a stop, arm64's kernel forgets the system call, and prepares its restart if there will be
 * one. So the call is recognised by the instruction at or before the pc, and is repeated by moving
 * the pc back. The first argument must be put back too, since the result has replaced it.
 */
#include "symbols/arch/stopped_thread.h"

#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <stddef.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>

#include "symbols/arch/arm64/instruction.h"

#define SYSTEM_CALL 0xd4000001 /* svc 0 */
#define NUMBER_REGISTER 8
#define PENDING_SIGNALS_MAX 16
/* With the widest vector registers that CPUs have, a signal's frame is smaller than this. */
#define SIGNAL_FRAME_MAX_SZ (16 * KIB)
#define SEARCH_STEP_SZ (4 * KIB)

static long access_registers(enum __ptrace_request request, pid_t tid,
			     struct user_regs_struct *registers)
{
	struct iovec place = { registers, sizeof(*registers) };

	return ptrace(request, tid, (void *)NT_PRSTATUS, &place);
}

/*
 * The kernel still has the argument, but tells it only in a stop at a system call. It knows those
 * by the stop's siginfo, so that is changed for a moment. This is our own stop's, never a signal's.
 */
static bool read_first_argument(pid_t tid, uint64_t *out)
{
	struct __ptrace_syscall_info call = { 0 };
	siginfo_t real,
		at_call = { .si_signo = SIGTRAP, .si_code = SIGTRAP | PTRACE_EVENT_SECCOMP << 8 };

	if (ptrace(PTRACE_GETSIGINFO, tid, NULL, &real) || real.si_code >> 8 != PTRACE_EVENT_STOP ||
	    ptrace(PTRACE_SETSIGINFO, tid, NULL, &at_call))
		return false;
	ptrace(PTRACE_GET_SYSCALL_INFO, tid, (void *)sizeof(call), &call);
	ptrace(PTRACE_SETSIGINFO, tid, NULL, &real);
	if (call.op != PTRACE_SYSCALL_INFO_SECCOMP)
		return false;
	*out = call.seccomp.args[0];
	return true;
}

int stopped_thread_read(const struct process *process, pid_t tid, struct stopped_thread *out)
{
	struct user_regs_struct saved;
	struct {
		uint32_t last, next;
	} code;

	if (access_registers(PTRACE_GETREGSET, tid, &saved))
		return -errno;
	*out = (struct stopped_thread){
		.registers = CPU_REGISTERS_OF(saved),
		.call_number = -1,
		.arguments = { saved.regs[0], saved.regs[1], saved.regs[2] },
	};
	if (!process_read(process, saved.pc - INSTRUCTION_SZ, &code, sizeof(code)) ||
	    (code.last != SYSTEM_CALL && code.next != SYSTEM_CALL))
		return 0;
	out->call_number = (int32_t)saved.regs[NUMBER_REGISTER];
	if (code.next == SYSTEM_CALL)
		return 0;
	/* Without the argument the call cannot be repeated, so it gets no result either. */
	out->arguments[0] = UINT64_MAX;
	if (read_first_argument(tid, &out->arguments[0]))
		out->result = (int64_t)saved.regs[0];
	return 0;
}

/* Queued for the thread or, with PTRACE_PEEKSIGINFO_SHARED, for its process. */
static bool has_unblocked_signal(pid_t tid, uint32_t queue)
{
	struct __ptrace_peeksiginfo_args range = { .flags = queue, .nr = PENDING_SIGNALS_MAX };
	siginfo_t pending[PENDING_SIGNALS_MAX];
	long cnt = ptrace(PTRACE_PEEKSIGINFO, tid, &range, pending);
	uint64_t blocked = 0;

	ptrace(PTRACE_GETSIGMASK, tid, (void *)sizeof(blocked), &blocked);
	for (long i = 0; i < cnt; i++)
		if (!(blocked >> ((pending[i].si_signo - 1) & 63) & 1))
			return true;
	return false;
}

/*
 * A thread that returns from a signal's handler stands at the same place, but the argument that the
 * kernel has is then another call's. The handler's frame, below the stack, holds these registers.
 */
static bool may_return_from_handler(const struct process *process,
				    const struct user_regs_struct *registers)
{
	const size_t compared_sz = offsetof(struct user_regs_struct, pstate);
	uint8_t bytes[SEARCH_STEP_SZ + sizeof(*registers)];

	for (size_t depth = SEARCH_STEP_SZ; depth <= SIGNAL_FRAME_MAX_SZ; depth += SEARCH_STEP_SZ)
		if (!process_read(process, registers->sp - depth, bytes, sizeof(bytes)) ||
		    memmem(bytes, sizeof(bytes), registers, compared_sz))
			return true;
	return false;
}

bool stopped_thread_repeat_call(const struct process *process, pid_t tid,
				const struct stopped_thread *thread)
{
	struct user_regs_struct saved;

	if (has_unblocked_signal(tid, 0) || has_unblocked_signal(tid, PTRACE_PEEKSIGINFO_SHARED) ||
	    access_registers(PTRACE_GETREGSET, tid, &saved) ||
	    may_return_from_handler(process, &saved))
		return false;
	saved.regs[0] = thread->arguments[0];
	saved.pc -= INSTRUCTION_SZ;
	return !access_registers(PTRACE_SETREGSET, tid, &saved);
}
