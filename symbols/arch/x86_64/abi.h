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
/* In the numbers of .eh_frame. */
#define DWARF_REGISTER_CNT 17
#define DWARF_SP_COLUMN 7
#define DWARF_RETURN_COLUMN 16
#define DWARF_SIGNING_RULE
/* How far below the caller's stack pointer a call leaves the return address. */
#define RETURN_ADDRESS_DEPTH 8
/* Whether the caller's stack pointer is always just above a frame record. */
#define RECORD_IS_TOP_OF_FRAME 1
/* The most that a prologue pushes between its frame record and its locals. */
#define SAVED_REGISTERS_MAX_SZ 40
/* A stub of the PLT has its jump within this many bytes. */
#define PLT_JUMP_WITHIN_SZ 8
/* V8's optimized code ends with one call instruction for each deoptimization point. */
#define DEOPT_EXIT_SZ 4

#define SET_LINK_REGISTER(registers, value) ((void)(registers), (void)(value))

static inline uint64_t without_signature(uint64_t return_address)
{
	return return_address;
}

/* The outermost frame of a timer's interrupt, for as long as none has come in user space. */
#define KERNEL_INTERRUPT_ENTRIES "asm_sysvec_apic_timer_interrupt", "asm_sysvec_hyperv_stimer0",
/* Whether copy_from_user_nofault() calls nmi_uaccess_okay(), once it no longer can deadlock. */
#define USERCOPY_FIX_ADDS_CALL 1

/* The mask with which a perf sample holds a struct cpu_registers. */
#define PERF_BIT(name) (UINT64_C(1) << PERF_REG_X86_##name)
#define PERF_CPU_REGISTERS                                                                         \
	(PERF_BIT(AX) | PERF_BIT(BX) | PERF_BIT(BP) | PERF_BIT(SP) | PERF_BIT(IP) | PERF_BIT(R9) | \
	 PERF_BIT(R12) | PERF_BIT(R13) | PERF_BIT(R14) | PERF_BIT(R15))

/* The start of musl's struct pthread, since 1.2.2. */
struct musl_thread {
	uint64_t self, dtv, previous, next, sysinfo, canary;
	int32_t tid; /* in its own pid namespace */
};
