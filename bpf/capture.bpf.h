/*
 * Captures the current thread. Ticks and context switches both run with interrupts off, so one
 * scratch area a CPU is enough. Each step of a loop is a global function, which the verifier checks
 * once instead of once a round.
 */
#pragma once

#include "bpf/arch/syscalls.h"
#include "bpf/maps.bpf.h"

static __always_inline int target_read(const struct stack_walk *walk, void *out, __u32 sz,
				       __u64 address)
{
	(void)walk;
	return (int)bpf_probe_read_user(out, sz, (const void *)address);
}

#include "bpf/operands.h"

#define PATH_DEPTH_MAX 24
#define PATH_PART_SZ 128

__u64 interrupt_depth, interrupt_pc; /* see mark_interrupt_frames() */

struct scratch {
	struct stack_walk walk;
	struct capture_record record;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct scratch);
} scratches SEC(".maps");

static __always_inline struct scratch *own_scratch(void)
{
	__u32 only = 0;

	return bpf_map_lookup_elem(&scratches, &only);
}

__noinline int capture_frame(void)
{
	struct scratch *scratch = own_scratch();

	return scratch && walk_step(&scratch->walk, &scratch->record.capture);
}

__noinline int capture_window(int name)
{
	struct scratch *scratch = own_scratch();

	if (scratch)
		copy_stack(&scratch->walk, &scratch->record.capture, name,
			   scratch->record.capture.registers.sp - RED_ZONE_SZ);
	return 0;
}

__noinline int capture_regex(__u32 step)
{
	struct scratch *scratch = own_scratch();

	return scratch && find_regex(&scratch->walk, &scratch->record.capture, step);
}

__noinline int capture_sizes(void)
{
	struct scratch *scratch = own_scratch();

	return scratch && measure_frame(&scratch->walk, &scratch->record.capture);
}

/* Goes up one directory, or out of one mount. Returns whether there is more. */
__noinline int capture_path_part(void)
{
	struct scratch *scratch = own_scratch();

	if (!scratch)
		return 0;

	struct raw_call *call = &scratch->record.capture.call;
	struct dentry *dentry = (void *)scratch->walk.path_dentry;
	struct mount *mount = (void *)scratch->walk.path_mount;
	struct mount *outer = BPF_CORE_READ(mount, mnt_parent);
	struct fs_struct *fs = BPF_CORE_READ(current_task(), fs);
	bool at_mount = dentry == BPF_CORE_READ(mount, mnt.mnt_root);
	__u64 used = call->path_sz;

	PIN(used);
	if (used > CAPTURE_PATH_SZ - PATH_PART_SZ)
		return 0;
	if (dentry == BPF_CORE_READ(fs, root.dentry) || (at_mount && outer == mount)) {
		call->path[used] = '\0';
		call->path_sz++;
		return 0;
	}
	if (at_mount) {
		scratch->walk.path_dentry = (__u64)BPF_CORE_READ(mount, mnt_mountpoint);
		scratch->walk.path_mount = (__u64)outer;
		return 1;
	}
	scratch->walk.path_dentry = (__u64)BPF_CORE_READ(dentry, d_parent);
	if (scratch->walk.path_dentry == (__u64)dentry)
		return 0;

	long sz = bpf_probe_read_kernel_str(call->path + used, PATH_PART_SZ,
					    BPF_CORE_READ(dentry, d_name.name));

	if (sz <= 0)
		return 0;
	call->path_sz += (__u32)sz;
	return 1;
}

/* A descriptor is often closed, and its number reused, before user space could look at it. */
__noinline int capture_descriptor(__u32 fd)
{
	struct scratch *scratch = own_scratch();
	struct file *file = file_at(fd);
	struct inode *inode = BPF_CORE_READ(file, f_inode);

	if (!scratch || !inode)
		return 0;

	struct raw_call *call = &scratch->record.capture.call;

	call->file_mode = BPF_CORE_READ(inode, i_mode);
	call->device_major = BPF_CORE_READ(inode, i_rdev) >> KERNEL_MINOR_BITS;
	call->path_in_parts = 1;
	scratch->walk.path_dentry = (__u64)BPF_CORE_READ(file, f_path.dentry);
	scratch->walk.path_mount =
		(__u64)BPF_CORE_READ(file, f_path.mnt) - bpf_core_field_offset(struct mount, mnt);
	NOT_UNROLLED
	for (int depth = 0; depth < PATH_DEPTH_MAX && capture_path_part(); depth++)
		;
	return 0;
}

__noinline int capture_call(void)
{
	struct scratch *scratch = own_scratch();

	if (!scratch)
		return 0;

	struct capture *capture = &scratch->record.capture;
	struct raw_call *call = &capture->call;

	read_user_state(user_registers_of(current_task()), &capture->registers, &call->number,
			call->arguments);
	call->file_mode = call->device_major = call->path_sz = call->path_in_parts = 0;

	enum call_subject subject = call->number < 0 ? SUBJECT_NONE : syscall_subject(call->number);

	if (subject == SUBJECT_FD)
		return capture_descriptor((__u32)call->arguments[0]);
	if (subject != SUBJECT_NONE) {
		__u64 path = subject == SUBJECT_PATH ? call->arguments[0] : call->arguments[1];
		long sz = bpf_probe_read_user_str(call->path, sizeof(call->path), (void *)path);

		call->path_sz = sz > 0 ? (__u32)sz : 0;
	}
	return 0;
}

__noinline int capture_user_stack(__u32 index)
{
	struct scratch *scratch = own_scratch();
	struct thread_slot *slot = slot_at(index);

	if (!scratch || !slot)
		return 0;
	scratch->walk.subject = slot->settings.subject;
	scratch->walk.is_long = slot->wants_burst;
	scratch->record.capture.job.time_ns = scratch->record.capture.awaiting.sz = 0;
	walk_begin(&scratch->walk, &scratch->record.capture);
	for (int step = 0; step < WALK_STEP_MAX && capture_frame(); step++)
		;
	for (int name = 0; name < WINDOW_CNT; name++)
		capture_window(name);
	NOT_UNROLLED
	for (__u32 step = 0; step < REGEX_STEP_CNT && capture_regex(step); step++)
		;
	NOT_UNROLLED
	for (int cnt = 0; cnt < SIZED_FRAME_MAX && scratch->walk.is_long && capture_sizes(); cnt++)
		;
	return 0;
}

/* Fills in the scratch record, all but its header and weights. */
static __always_inline struct capture_record *capture_current(void *context,
							      const struct thread_slot *slot)
{
	struct scratch *scratch = own_scratch();

	if (!scratch)
		return NULL;

	struct capture *capture = &scratch->record.capture;
	long kernel_sz =
		bpf_get_stack(context, capture->kernel_pcs, sizeof(capture->kernel_pcs), 0);

	capture->interrupt_pc = 0;
	capture->kernel_cnt = kernel_sz > 0 ? (__u16)(kernel_sz >> 3) : 0;
	capture_call();
	capture_user_stack(slot->index);
	return &scratch->record;
}

/* Matches no frame, so user space looks for the interrupt's entry by name. */
#define INTERRUPT_PC_UNKNOWN 1

/*
 * A tick's kernel stack starts with the frames of the timer's interrupt. Where it interrupted user
 * space there are no others, so the shallowest stack outside a system call shows their last.
 */
static __always_inline void mark_interrupt_frames(struct capture *capture)
{
	__u64 last = capture->kernel_cnt - 1;

	PIN(last);
	if (last < CAPTURE_KERNEL_MAX && capture->call.number < 0 &&
	    (!interrupt_pc || last < interrupt_depth)) {
		interrupt_depth = last;
		interrupt_pc = capture->kernel_pcs[last];
	}
	capture->interrupt_pc = interrupt_pc ?: INTERRUPT_PC_UNKNOWN;
}

static __always_inline bool send_capture(struct thread_slot *slot, struct capture_record *record,
					 bool urgent)
{
	__u64 sz = __builtin_offsetof(struct capture_record, capture.payload) +
		   record->capture.payload_sz;

	PIN(sz);
	return sz <= sizeof(*record) && send(slot, record, sz, urgent);
}
