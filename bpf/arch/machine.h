/*
 * The registers and stack frames of the machine, for the kernel side and for user space. Each
 * machine has a folder here that defines the same names. Code outside arch/ uses only those names,
 * and of struct cpu_registers only pc, sp, fp and the interpreter's two.
 */
#pragma once

#if defined(__aarch64__) || defined(__TARGET_ARCH_arm64)
#define MACHINE_IS_ARM64
#include "bpf/arch/arm64/machine.h"
#else
#include "bpf/arch/x86_64/machine.h"
#endif

#define WORD_SZ sizeof(uint64_t)
/* The distance from a frame pointer to a member of struct frame_words. */
#define FRAME_SLOT(member)                                \
	(__builtin_offsetof(struct frame_words, member) - \
	 __builtin_offsetof(struct frame_words, caller_fp))
