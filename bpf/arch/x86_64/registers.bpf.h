/* x86-64's side of bpf/arch/registers.bpf.h. */
#pragma once

#include <asm/ptrace.h>

#define KERNEL_STACK_SZ (16 * 1024UL)

static __always_inline __u64 user_registers_offset(void *task __attribute__((unused)))
{
	return KERNEL_STACK_SZ - sizeof(struct pt_regs);
}

static __always_inline void read_user_state(const struct pt_regs *registers,
					    struct cpu_registers *out, __s64 *syscall_number,
					    __u64 arguments[3])
{
	struct pt_regs saved;

	bpf_probe_read_kernel(&saved, sizeof(saved), registers);
	*out = CPU_REGISTERS_OF(saved);
	*syscall_number = (__s64)saved.SYSCALL_NUMBER;
	arguments[0] = saved.SYSCALL_ARGUMENT_0;
	arguments[1] = saved.SYSCALL_ARGUMENT_1;
	arguments[2] = saved.SYSCALL_ARGUMENT_2;
}
