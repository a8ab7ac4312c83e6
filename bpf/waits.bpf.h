/* A thread's time off CPU: idle in its poll, asleep within a turn, or waiting for a CPU. */
#pragma once

#include "bpf/turns.bpf.h"

/* Stacks of waits, and likewise of callers: 500 a second, and 64 in a row. */
#define CAPTURE_INTERVAL_NS (2 * NS_PER_MS)
#define CAPTURE_CREDIT_NS (64 * CAPTURE_INTERVAL_NS)
/* Shorter waits without a stack are only summed. */
#define SHORT_WAIT_NS 50000
#define HOLDER_RUN_MIN_NS 500000

static __always_inline bool is_runnable(enum off_reason reason)
{
	return reason == OFF_PREEMPTED || reason == OFF_THROTTLED;
}

static __always_inline void become_runnable(struct thread_slot *slot, struct task_struct *task,
					    __u64 now_ns)
{
	slot->runnable_since_ns = now_ns;
	slot->throttled_before_ns = throttled_time_of(task);
}

static __always_inline void note_holder(struct thread_slot *slot, struct task_struct *task,
					struct task_struct *holder)
{
	struct task_struct *leader = BPF_CORE_READ(holder, group_leader);

	if (!BPF_CORE_READ(holder, pid) || holder == task)
		return;
	slot->holder.is_sibling = leader == BPF_CORE_READ(task, group_leader);
	if (!slot->holder.is_sibling)
		holder = leader;
	slot->holder.pid = id_in_own_namespace(holder);
	BPF_CORE_READ_INTO(&slot->holder.name, holder, comm);
}

/* A kernel thread often runs for a few microseconds first; it did not cause the wait. */
static __always_inline void note_first_holder(struct thread_slot *slot, struct task_struct *task,
					      struct task_struct *holder)
{
	if (holder && !(BPF_CORE_READ(holder, flags) & PF_KTHREAD))
		note_holder(slot, task, holder);
}

static __always_inline void note_last_holder(struct thread_slot *slot, struct task_struct *task,
					     struct task_struct *holder, __u64 now_ns)
{
	__u64 waited_ns = excess_of(now_ns, slot->runnable_since_ns ?: now_ns);
	bool is_kernel = holder->flags & PF_KTHREAD;

	if (waited_ns < SHORT_WAIT_NS)
		return;
	if (is_kernel ? !slot->holder.name[0] && last_run_ns(holder) * 2 >= waited_ns
		      : !slot->holder.name[0] || last_run_ns(holder) >= HOLDER_RUN_MIN_NS)
		note_holder(slot, task, holder);
}

static __always_inline bool may_capture(__u64 *budget_ns, __u64 now_ns)
{
	if (*budget_ns > now_ns + CAPTURE_CREDIT_NS)
		return false;
	if (*budget_ns < now_ns)
		*budget_ns = now_ns;
	*budget_ns += CAPTURE_INTERVAL_NS;
	return true;
}

/* No tick reaches a sleeping thread, so user space must be woken to bring the probes back in time.
 */
static __always_inline bool is_urgent_sleep(const struct thread_slot *slot)
{
	return may_miss_polls(slot) && !slot->gc_start_ns;
}

/* The thread's memory can be read only now, before the length of the wait is known. */
static __always_inline void capture_wait(void *context, struct thread_slot *slot,
					 struct task_struct *task, __u64 now_ns)
{
	const struct pt_regs *registers = user_registers_of(task);
	__u64 pc = kernel_word(&registers->SAVED_PC), sp = kernel_word(&registers->SAVED_SP);

	if (!may_capture(&slot->wait_budget_ns, now_ns)) {
		slot->wait_same_place = pc == slot->wait_pc && sp == slot->wait_sp;
		return;
	}

	struct capture_record *record = capture_current(context, slot);

	if (!record)
		return;
	capture_job(slot->index, now_ns, true);
	record->header = header_for(slot, RECORD_WAIT_START, now_ns);
	slot->off_captured = send_capture(slot, record, is_urgent_sleep(slot));
	slot->wait_pc = slot->off_captured ? pc : 0;
	slot->wait_sp = sp;
}

/*
 * Newer kernels throttle a woken task only as it returns from the poll, so one delay may span two
 * times off CPU.
 */
static __always_inline void end_idle(struct thread_slot *slot, struct wait_record *record)
{
	__u64 now_ns = record->header.time_ns, news_since_ns = slot->news_since_ns;
	bool slept = record->runnable_ns < now_ns - slot->off_since_ns;

	slot->idle_ns += now_ns - slot->off_since_ns;
	slot->pending_wake_delay_ns += record->runnable_ns;
	slot->pending_throttled_ns += record->throttled_ns;
	begin_turn(slot, now_ns);
	slot->totals.wake_delay_ns = slot->pending_wake_delay_ns;
	/* A poll that was only preempted may have found something old. */
	slot->news_since_ns = slept ? now_ns - record->runnable_ns : news_since_ns;
	if (slot->pending_wake_delay_ns >= NOTABLE_WAIT_NS(threshold_ns))
		slot->had_notable_wait = 1;
	if (slot->pending_wake_delay_ns < threshold_ns)
		return;
	record->header.kind = RECORD_WAKE_DELAY;
	record->runnable_ns = slot->pending_wake_delay_ns;
	record->throttled_ns = slot->pending_throttled_ns;
	send(slot, record, sizeof(*record), true);
	slot->pending_wake_delay_ns = slot->pending_throttled_ns = 0;
}

/* Since it was last sighted. */
static __always_inline bool has_collected(const struct thread_slot *slot)
{
	return slot->gc_start_ns || slot->has_collected;
}

/* By these sums user space decides whether the scheduler hooks are needed. */
static __always_inline void count_wait(struct thread_slot *slot, __u64 slept_ns, __u64 queued_ns)
{
	if (!has_collected(slot))
		slot->slept_ns += slept_ns;
	slot->totals.waited_ns += slept_ns + queued_ns;
	if (slot->totals.waited_ns >= NOTABLE_WAIT_NS(threshold_ns))
		slot->had_notable_wait = 1;
}

static __always_inline void end_wait(struct thread_slot *slot, struct wait_record *record)
{
	__u64 off_ns = record->header.time_ns - slot->off_since_ns;

	if (off_ns >= SHORT_WAIT_NS || slot->off_captured) {
		send(slot, record, sizeof(*record), false);
	} else {
		slot->totals.short_run_queue_ns += record->runnable_ns;
		slot->totals.short_sleep_ns += off_ns - record->runnable_ns;
	}
	count_wait(slot, off_ns - record->runnable_ns, record->runnable_ns);
}

/* The thread has a CPU again. */
__noinline int take_cpu(__u32 index, __u64 now_ns)
{
	struct thread_slot *slot = slot_at(index);

	if (!slot)
		return 0;

	struct wait_record record = { .header = header_for(slot, RECORD_WAIT_END, now_ns),
				      .start_ns = slot->off_since_ns,
				      .reason = slot->off_reason,
				      .same_place = slot->wait_same_place,
				      .in_gc = slot->gc_start_ns != 0 };

	if (slot->runnable_since_ns && now_ns > slot->runnable_since_ns)
		record.runnable_ns = now_ns - slot->runnable_since_ns;
	if (record.runnable_ns >= SHORT_WAIT_NS) {
		__u64 throttled_ns = throttled_time_of(task_of(slot)) - slot->throttled_before_ns;

		record.throttled_ns =
			throttled_ns < record.runnable_ns ? throttled_ns : record.runnable_ns;
		record.holder = slot->holder;
	}
	slot->phase = PHASE_ON_CPU;
	slot->cpu_mark_ns = slot->loop_count_seen_ns = now_ns;
	/* What has been told here must not be inferred again from the counters. */
	if (slot->off_reason == OFF_IDLE)
		slot->seen.idle_ns += excess_of(now_ns, slot->seen.time_ns);
	slot->seen.queued_ns += record.runnable_ns;
	slot->seen.time_ns = now_ns;
	if (slot->off_reason == OFF_IDLE)
		end_idle(slot, &record);
	else
		end_wait(slot, &record);
	return 0;
}

/*
 * Some kernels run no tracing program while certain tasks are current, so a switch from one of
 * those is missed. The scheduler's own statistics give its time.
 */
__noinline int take_cpu_unseen(__u32 index, __u64 now_ns)
{
	struct thread_slot *slot = slot_at(index);
	struct task_struct *task = current_task();

	if (!slot)
		return 0;

	__u64 arrival_ns = now_ns - last_run_ns(task);

	if (slot->left_by_scheduler_ns)
		arrival_ns =
			slot->off_since_ns + (last_arrival_of(task) - slot->left_by_scheduler_ns);

	if (arrival_ns < slot->off_since_ns)
		arrival_ns = slot->off_since_ns;
	return take_cpu(index, least_of(arrival_ns, now_ns));
}

static __always_inline void begin_wait(struct thread_slot *slot, enum off_reason reason,
				       __u64 since_ns)
{
	slot->runnable_since_ns = 0;
	slot->off_captured = slot->wait_same_place = 0;
	slot->holder.name[0] = '\0';
	slot->off_reason = reason;
	slot->off_since_ns = since_ns;
	barrier();
	slot->phase = PHASE_OFF_CPU;
}

/* The probe has ended the last turn, unless it has only just been attached. */
static __always_inline void enter_poll(struct thread_slot *slot, __u64 entry_ns)
{
	if (entry_ns >= slot->totals.start_ns + threshold_ns)
		end_turn(slot->index, entry_ns);
	slot->turn = 0;
	want_burst(slot, false);
}

/* After see_running(). */
static __always_inline void leave_cpu(void *context, struct thread_slot *slot,
				      struct task_struct *task, bool preempted, __u64 now_ns)
{
	__s64 syscall_number = syscall_number_of(task);
	enum off_reason reason = off_reason_of(task, preempted, syscall_number);
	bool in_poll = (reason == OFF_ASLEEP || is_runnable(reason)) &&
		       syscall_is_epoll(syscall_number) &&
		       is_own_poll(slot, first_argument_of(task));

	if (!slot->in_probe)
		follow_loop_count(slot->index, now_ns, 0, in_poll);
	if (in_poll) {
		enter_poll(slot, now_ns);
		if (reason == OFF_ASLEEP)
			slot->pending_wake_delay_ns = slot->pending_throttled_ns = 0;
	}
	slot->left_by_scheduler_ns = scheduler_clock_of(task);
	begin_wait(slot, in_poll ? OFF_IDLE : reason, now_ns);
	if (is_runnable(reason)) {
		become_runnable(slot, task, now_ns);
	} else if (!in_poll) {
		note_counters(slot);
		capture_wait(context, slot, task, now_ns);
	}
}
