/* How a program on a uprobe is defined. */
#pragma once

#include "bpf/kernel.bpf.h"

/* Always false, which the verifier knows and the compiler does not. */
const volatile bool makes_tail_calls;

/*
 * From Linux 6.13 a program may get one private stack for each CPU. A uprobe's program can be
 * preempted by another run of itself, which then overwrites the pointers that the first saved
 * there, and the kernel may crash. A program with a tail call stays on the task's own stack, even
 * if the verifier then removes the call as dead code.
 *
 * The body follows, and may use `registers`.
 */
#define UPROBE(section, name)                                              \
	static __always_inline int name##_body(struct pt_regs *registers); \
	SEC(section) int name(struct pt_regs *registers)                   \
	{                                                                  \
		if (makes_tail_calls)                                      \
			bpf_tail_call(NULL, NULL, 0);                      \
		return name##_body(registers);                             \
	}                                                                  \
	static __always_inline int name##_body(struct pt_regs *registers __attribute__((unused)))
