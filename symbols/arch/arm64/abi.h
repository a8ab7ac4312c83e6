/* arm64's side of symbols/arch/abi.h. */
#pragma once

#include <asm/perf_regs.h>
#include <stdint.h>
#include <sys/auxv.h>

#define ELF_MACHINE EM_AARCH64

/* Initialises an array by libunwind's register numbers, from a struct cpu_registers. */
#define DWARF_REGISTERS(from)                                                     \
	{                                                                         \
		[UNW_AARCH64_PC] = (from)->pc, [UNW_AARCH64_SP] = (from)->sp,     \
		[UNW_AARCH64_X29] = (from)->fp, [UNW_AARCH64_X30] = (from)->link, \
		[UNW_AARCH64_X19] = (from)->bytecode_offset,                      \
		[UNW_AARCH64_X20] = (from)->bytecode_array                        \
	}
#define DWARF_FP UNW_AARCH64_X29
/* In the numbers of .eh_frame. The vector registers come last. */
#define DWARF_REGISTER_CNT 96
#define DWARF_SP_COLUMN 31
#define DWARF_RETURN_COLUMN 30
/* The rule that tells whether the return address is signed just now, as in an array of rules. */
#define DWARF_SIGNING_RULE [0x2d] = "S",
/* How far below the caller's stack pointer a call leaves the return address. */
#define RETURN_ADDRESS_DEPTH 0
/* GCC puts the frame record below the locals, and bases its unwind rules on the stack pointer. */
#define RECORD_IS_TOP_OF_FRAME 0
/* The most that a prologue pushes between its frame record and its locals. */
#define SAVED_REGISTERS_MAX_SZ 0
/* A stub of the PLT has its jump within this many bytes. */
#define PLT_JUMP_WITHIN_SZ 24
/* V8's optimized code ends with one call instruction for each deoptimization point. */
#define DEOPT_EXIT_SZ 4

#define SET_LINK_REGISTER(registers, value) ((registers)->link = (value))

/*
 * With pointer authentication, the bits of a return address that no address uses hold a signature.
 * How many those are depends on the kernel, which puts our own first stack at the very top.
 */
static inline uint64_t without_signature(uint64_t return_address)
{
	return return_address & UINT64_MAX >> __builtin_clzll(getauxval(AT_RANDOM) | UINT32_MAX);
}

/* The outermost frame of an interrupt that came in the kernel, where that is another function. */
#define KERNEL_INTERRUPT_ENTRIES "el1h_64_irq", "el1_irq",
/* Whether copy_from_user_nofault() calls nmi_uaccess_okay(), once it no longer can deadlock. */
#define USERCOPY_FIX_ADDS_CALL 0

/* The mask with which a perf sample holds a struct cpu_registers. */
#define PERF_BIT(name) (UINT64_C(1) << PERF_REG_ARM64_##name)
#define PERF_CPU_REGISTERS \
	(PERF_BIT(X19) | PERF_BIT(X20) | PERF_BIT(X29) | PERF_BIT(LR) | PERF_BIT(SP) | PERF_BIT(PC))

/* The start of musl's struct pthread, since 1.2.2. */
struct musl_thread {
	uint64_t self, previous, next, sysinfo;
	int32_t tid; /* in its own pid namespace */
};
