/* x86-64's side of symbols/arch/abi.h. */
#pragma once

#include <asm/perf_regs.h>
#include <stdint.h>

#define ELF_MACHINE EM_X86_64

/* Initialises an array by libunwind's register numbers, from a struct cpu_registers. */
#define DWARF_REGISTERS(from)                                                              \
	{                                                                                  \
		[UNW_X86_64_RIP] = (from)->pc, [UNW_X86_64_RSP] = (from)->sp,              \
		[UNW_X86_64_RBP] = (from)->fp, [UNW_X86_64_RBX] = (from)->rbx,             \
		[UNW_X86_64_R12] = (from)->bytecode_array, [UNW_X86_64_R13] = (from)->r13, \
		[UNW_X86_64_R14] = (from)->r14, [UNW_X86_64_R15] = (from)->r15,            \
		[UNW_X86_64_RAX] = (from)->rax, [UNW_X86_64_R9] = (from)->bytecode_offset  \
	}
#define DWARF_FP UNW_X86_64_RBP
/* How far below the caller's stack pointer a call leaves the return address. */
#define RETURN_ADDRESS_DEPTH 8
/* The most that a prologue pushes between its frame record and its locals. */
#define SAVED_REGISTERS_MAX_SZ 40
/* V8's optimized code ends with one call instruction for each deoptimization point. */
#define DEOPT_EXIT_SZ 4

/* The mask with which a perf sample holds a struct cpu_registers. */
#define PERF_BIT(name) (UINT64_C(1) << PERF_REG_X86_##name)
#define PERF_CPU_REGISTERS                                                                         \
	(PERF_BIT(AX) | PERF_BIT(BX) | PERF_BIT(BP) | PERF_BIT(SP) | PERF_BIT(IP) | PERF_BIT(R9) | \
	 PERF_BIT(R12) | PERF_BIT(R13) | PERF_BIT(R14) | PERF_BIT(R15))

/* For a thread in a ptrace stop. `saved` points at a struct user_regs_struct. */
#define ptrace_get_registers(tid, saved) ptrace(PTRACE_GETREGS, tid, NULL, saved)
#define ptrace_set_result(tid, result) \
	ptrace(PTRACE_POKEUSER, tid, offsetof(struct user, regs.rax), (long)(result))

/* The start of musl's struct pthread, since 1.2.2. */
struct musl_thread {
	uint64_t self, dtv, previous, next, sysinfo, canary;
	int32_t tid; /* in its own pid namespace */
};
