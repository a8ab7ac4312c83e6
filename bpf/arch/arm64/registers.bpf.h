/* arm64's side of bpf/arch/registers.bpf.h. */
#pragma once

/* No header for user space has it. Later members change between kernels, and these do not. */
struct pt_regs {
	__u64 regs[31], sp, pc, pstate;
	__u64 orig_x0;
	__s32 syscallno;
};

struct vm_struct {
	unsigned long size; /* with one guard page */
	unsigned int nr_pages;
} __attribute__((preserve_access_index));

struct task_struct___with_mapped_stack {
	struct vm_struct *stack_vm_area;
} __attribute__((preserve_access_index));

#define UNMAPPED_STACK_SZ (16 * 1024UL)

/* A stack is at least one page, which may have 64 KB. */
static __always_inline __u64 user_registers_offset(void *task)
{
	struct task_struct___with_mapped_stack *mapped = task;
	__u64 stack_sz = UNMAPPED_STACK_SZ;

	if (bpf_core_field_exists(mapped->stack_vm_area)) {
		struct vm_struct *area = BPF_CORE_READ(mapped, stack_vm_area);
		__u64 page_cnt = BPF_CORE_READ(area, nr_pages);

		stack_sz = BPF_CORE_READ(area, size) / (page_cnt + 1) * page_cnt;
	}
	return stack_sz - bpf_core_type_size(struct pt_regs);
}

/* In parts, since the whole would take more than half of BPF's stack. */
static __always_inline void read_user_state(const struct pt_regs *registers,
					    struct cpu_registers *out, __s64 *syscall_number,
					    __u64 arguments[3])
{
	__s32 number;

	bpf_probe_read_kernel(&out->bytecode_offset, 2 * sizeof(__u64), &registers->regs[19]);
	bpf_probe_read_kernel(&out->fp, 4 * sizeof(__u64), &registers->regs[29]);
	bpf_probe_read_kernel(&arguments[0], sizeof(__u64), &registers->SYSCALL_ARGUMENT_0);
	bpf_probe_read_kernel(&arguments[1], 2 * sizeof(__u64), &registers->SYSCALL_ARGUMENT_1);
	bpf_probe_read_kernel(&number, sizeof(number), &registers->SYSCALL_NUMBER);
	*syscall_number = number;
}
