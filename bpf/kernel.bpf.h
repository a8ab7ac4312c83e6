/* The kernel's types, only the fields that are read, and what they say about a task. */
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#include "bpf/arch/registers.bpf.h"
#include "bpf/records.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct upid {
	int nr;
	void *ns;
};

struct pid {
	unsigned int level;
	struct upid numbers[1];
};

struct cfs_bandwidth {
	__u64 throttled_time;
};

struct task_group {
	struct task_group *parent;
	struct cfs_bandwidth cfs_bandwidth;
};

struct task_struct;

struct rq {
	struct task_struct *curr;
	__u64 clock, clock_task;
};

struct cfs_rq {
	int throttle_count;
	struct rq *rq;
};

struct sched_entity {
	__u64 exec_start, sum_exec_runtime, prev_sum_exec_runtime;
	struct cfs_rq *cfs_rq;
};

struct sched_info {
	unsigned long pcount;
	__u64 run_delay, last_arrival, last_queued;
};

struct hrtimer {
	__u8 is_soft;
};

struct inode {
	unsigned short i_mode;
	__u32 i_rdev;
	unsigned long i_ino;
};

struct qstr {
	const unsigned char *name;
};

struct dentry {
	struct dentry *d_parent;
	struct qstr d_name;
};

struct vfsmount {
	struct dentry *mnt_root;
};

struct mount {
	struct mount *mnt_parent;
	struct dentry *mnt_mountpoint;
	struct vfsmount mnt;
};

struct path {
	struct vfsmount *mnt;
	struct dentry *dentry;
};

struct file {
	struct path f_path;
	struct inode *f_inode;
	void *private_data;
};

struct fdtable {
	unsigned int max_fds;
	struct file **fd;
};

struct files_struct {
	struct fdtable *fdt;
};

struct fs_struct {
	struct path root;
};

struct task_io_accounting {
	__u64 rchar, wchar;
};

struct signal_struct {
	int group_exit_code;
	unsigned int flags;
};

struct task_struct {
	unsigned int __state;
	void *stack;
	unsigned int flags;
	int on_cpu;
	struct sched_entity se;
	struct task_group *sched_task_group;
	struct sched_info sched_info;
	unsigned int frozen : 1;
	int pid;
	struct task_struct *real_parent;
	struct task_struct *group_leader;
	struct pid *thread_pid;
	__u64 start_time;
	unsigned long nvcsw, maj_flt;
	char comm[TASK_NAME_SZ];
	struct fs_struct *fs;
	struct files_struct *files;
	struct signal_struct *signal;
	struct task_io_accounting ioac;
};

struct task_struct___before_5_14 {
	long state;
};

struct linux_binprm {
	const char *filename;
};

struct bpf_iter_meta {
	struct seq_file *seq;
};

struct bpf_iter__task {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
};

#pragma clang attribute pop

enum bpf_func_id___wanted {
	BPF_FUNC_task_pt_regs___wanted
};

#define TASK_RUNNING 0
#define TASK_STOPPED_BIT 0x4
#define TASK_TRACED_BIT 0x8
#define TASK_FROZEN_BIT 0x8000
#define PF_EXITING 0x4
#define PF_SIGNALED 0x400
/* Before 6.1, in place of TASK_FROZEN_BIT. Since then only kernel threads may have this bit. */
#define PF_FROZEN 0x10000
#define SIGNAL_GROUP_EXIT 0x4
#define SIGNAL_GROUP_COREDUMP 0x8 /* before Linux 5.17 */
#define PF_KTHREAD 0x200000
#define KERNEL_MINOR_BITS 20
#define CGROUP_DEPTH_MAX 8

#define HAS_TASK_PT_REGS \
	bpf_core_enum_value_exists(enum bpf_func_id___wanted, BPF_FUNC_task_pt_regs___wanted)

/* The level of loopscope's own pid namespace, which the task iterator finds. */
__u32 own_pid_level;
__u64 own_pid_namespace;

static __always_inline struct task_struct *current_task(void)
{
	return HAS_TASK_PT_REGS ? bpf_get_current_task_btf() : (void *)bpf_get_current_task();
}

/* The registers with which the task last left user space. */
static __always_inline const struct pt_regs *user_registers_of(struct task_struct *task)
{
	if (HAS_TASK_PT_REGS)
		return (const struct pt_regs *)bpf_task_pt_regs(task);
	return BPF_CORE_READ(task, stack) + user_registers_offset(task);
}

static __always_inline __u64 kernel_word(const void *address)
{
	__u64 word;

	bpf_probe_read_kernel(&word, sizeof(word), address);
	return word;
}

/* As a number, on which the verifier allows arithmetic. */
static __always_inline __u64 kernel_address(const void *pointer)
{
	return kernel_word(&pointer);
}

static __always_inline __s64 syscall_number_of(struct task_struct *task)
{
	/* It has 32 bits on some machines. */
	return (int)kernel_word(&user_registers_of(task)->SYSCALL_NUMBER);
}

static __always_inline int first_argument_of(struct task_struct *task)
{
	return (int)kernel_word(&user_registers_of(task)->SYSCALL_ARGUMENT_0);
}

static __always_inline __u64 fourth_argument_of(struct task_struct *task)
{
	return kernel_word(&user_registers_of(task)->SYSCALL_ARGUMENT_3);
}

/* For a task that is known only by its address. They lie at the same place in each stack. */
static __always_inline const struct pt_regs *user_registers_at(struct task_struct *task)
{
	struct task_struct *own = current_task();

	return BPF_CORE_READ(task, stack) +
	       (kernel_address(user_registers_of(own)) - (__u64)BPF_CORE_READ(own, stack));
}

/* An argument of a probed function. `number` is a digit, and counts from 0. */
#define probed_argument(registers, number) ((registers)->CALL_ARGUMENT_##number)

struct returning_call {
	__s64 number, result;
	__u64 arguments[3];
	__u64 sp;
};

static __always_inline struct returning_call returning_call_of(const struct pt_regs *registers,
							       __s64 result)
{
	return (struct returning_call){ (__s64)registers->SYSCALL_NUMBER,
					result,
					{ registers->SYSCALL_ARGUMENT_0,
					  registers->SYSCALL_ARGUMENT_1,
					  registers->SYSCALL_ARGUMENT_2 },
					registers->SAVED_SP };
}

/* Of the current thread; NULL if the descriptor is not open. */
static __always_inline struct file *file_at(__u32 fd)
{
	struct fdtable *table = BPF_CORE_READ(current_task(), files, fdt);

	return fd < BPF_CORE_READ(table, max_fds)
		       ? (void *)kernel_word(BPF_CORE_READ(table, fd) + fd)
		       : NULL;
}

static __always_inline unsigned int state_of(struct task_struct *task)
{
	if (bpf_core_field_exists(task->__state))
		return BPF_CORE_READ(task, __state);
	return (unsigned int)BPF_CORE_READ((struct task_struct___before_5_14 *)task, state);
}

static __always_inline __u64 io_bytes_of(struct task_struct *task)
{
	if (!bpf_core_field_exists(task->ioac.rchar))
		return 0;
	return BPF_CORE_READ(task, ioac.rchar) + BPF_CORE_READ(task, ioac.wchar);
}

/* What follows, such as tearing down a large heap or dumping core, is no stall. */
static __always_inline bool is_dying(struct task_struct *task)
{
	return BPF_CORE_READ(task, flags) & (PF_EXITING | PF_SIGNALED);
}

static __always_inline struct upid *own_level_id(struct pid *pid)
{
	return (void *)pid + bpf_core_field_offset(pid->numbers) +
	       (__u64)own_pid_level * bpf_core_type_size(struct upid);
}

/* 0 if the task lies outside loopscope's namespace. */
static __always_inline __u32 id_in_own_namespace(struct task_struct *task)
{
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	struct upid *id = own_level_id(pid);

	if (BPF_CORE_READ(pid, level) < own_pid_level ||
	    (__u64)BPF_CORE_READ(id, ns) != own_pid_namespace)
		return 0;
	return BPF_CORE_READ(id, nr);
}

/* How long the task's cgroup and its ancestors have been throttled, up to their last release. */
static __always_inline __u64 throttled_time_of(struct task_struct *task)
{
	struct task_group *group = NULL;
	__u64 sum_ns = 0;

	if (!bpf_core_field_exists(group->cfs_bandwidth.throttled_time))
		return 0;
	group = BPF_CORE_READ(task, sched_task_group);
	for (int depth = 0; group && depth < CGROUP_DEPTH_MAX; depth++) {
		sum_ns += BPF_CORE_READ(group, cfs_bandwidth.throttled_time);
		group = BPF_CORE_READ(group, parent);
	}
	return sum_ns;
}

/* What runs on the CPU that a woken task is queued for; NULL if the kernel does not tell. */
static __always_inline struct task_struct *running_ahead_of(struct task_struct *task)
{
	if (!bpf_core_field_exists(task->se.cfs_rq))
		return NULL;
	return BPF_CORE_READ(task, se.cfs_rq, rq, curr);
}

/* Since it took its CPU, up to the last scheduler tick. A real-time task's is overstated. */
static __always_inline __u64 last_run_ns(struct task_struct *task)
{
	return BPF_CORE_READ(task, se.sum_exec_runtime) -
	       BPF_CORE_READ(task, se.prev_sum_exec_runtime);
}

#define HAS_SCHEDULER_TIMES(task)                                  \
	(bpf_core_field_exists((task)->sched_info.last_arrival) && \
	 bpf_core_field_exists((task)->se.cfs_rq))

/* Up to date during a context switch. This and the next give 0 if the kernel lacks them. */
static __always_inline __u64 scheduler_clock_of(struct task_struct *task)
{
	return HAS_SCHEDULER_TIMES(task) ? BPF_CORE_READ(task, se.cfs_rq, rq, clock) : 0;
}

/* When it last took a CPU, on that clock. */
static __always_inline __u64 last_arrival_of(struct task_struct *task)
{
	return HAS_SCHEDULER_TIMES(task) ? BPF_CORE_READ(task, sched_info.last_arrival) : 0;
}

/* Of a task that is not running, or is about to stop. */
static __always_inline enum off_reason off_reason_of(struct task_struct *task, bool preempted,
						     __s64 syscall_number)
{
	unsigned int state = state_of(task);
	struct cfs_rq *queue = NULL;

	if (preempted || state == TASK_RUNNING) {
		if (bpf_core_field_exists(queue->throttle_count) &&
		    BPF_CORE_READ(task, se.cfs_rq, throttle_count))
			return OFF_THROTTLED;
		return OFF_PREEMPTED;
	}
	if (state & TASK_TRACED_BIT)
		return OFF_DEBUGGER_STOP;
	if (state & TASK_STOPPED_BIT)
		return OFF_SIGNAL_STOP;
	if ((state & TASK_FROZEN_BIT) || (BPF_CORE_READ(task, flags) & PF_FROZEN) ||
	    (bpf_core_field_exists(task->frozen) && BPF_CORE_READ_BITFIELD_PROBED(task, frozen)))
		return OFF_FROZEN;
	return syscall_number < 0 ? OFF_PAGE_FAULT : OFF_ASLEEP;
}
