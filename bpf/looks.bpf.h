/*
 * The programs that the watcher runs, to look from outside at threads that are off CPU, where no
 * tick reaches them. They run in the watcher's thread, so it reads the target's memory for them.
 */
#pragma once

#include "bpf/sightings.bpf.h"

struct look look;

static __always_inline bool is_on_cpu(struct task_struct *task)
{
	return BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu);
}

static __always_inline void describe(struct task_struct *task, struct task_facts *out)
{
	*out = (struct task_facts){ .task = (__u64)task,
				    .kernel_tid = BPF_CORE_READ(task, pid),
				    .on_cpu = is_on_cpu(task) };
	read_user_state(user_registers_at(task), &out->registers, &out->syscall_number,
			out->syscall_arguments);
	out->off_reason = off_reason_of(task, false, out->syscall_number);
}

/* Into look.facts. A function of its own, since the saved registers take much of BPF's stack. */
__noinline int describe_thread(__u32 index)
{
	struct thread_slot *slot = slot_at(index);

	if (slot)
		describe(task_of(slot), &look.facts);
	return 0;
}

static __always_inline bool is_in_poll(const struct thread_slot *slot,
				       const struct task_facts *facts)
{
	return (facts->off_reason == OFF_ASLEEP || is_runnable(facts->off_reason)) &&
	       syscall_is_epoll(facts->syscall_number) &&
	       (int)facts->syscall_arguments[0] == slot->settings.poll_fd;
}

/* The watcher has only just woken, so its CPU's clock is fresh, unless a hypervisor interfered. */
static __always_inline void compare_clocks(void)
{
	static __u64 last_lag_ns;
	__u64 lag_ns = bpf_ktime_get_ns() - scheduler_clock_of(current_task());

	scheduler_clock_lag_ns =
		last_lag_ns && (__s64)(lag_ns - last_lag_ns) > 0 ? last_lag_ns : lag_ns;
	last_lag_ns = lag_ns;
}

/* Whether the thread is off CPU in a way that its slot does not show. */
__noinline int is_worth_sighting(__u32 place)
{
	struct thread_slot *slot = slot_at(look.indexes[place % LOOK_BATCH_CNT]);

	if (!MAY_UNHOOK || !slot || slot->phase == PHASE_GONE ||
	    (is_hooked(slot) && slot->phase != PHASE_UNSEEN))
		return false;

	struct task_struct *task = task_of(slot);
	__u64 arrival_cnt = BPF_CORE_READ(task, sched_info.pcount);

	if (!hook_epoch && arrival_cnt == slot->still_arrival_cnt && state_of(task) != TASK_RUNNING)
		return false;
	if (is_on_cpu(task))
		return false;
	look.arrival_cnts[place % LOOK_BATCH_CNT] = arrival_cnt;
	describe_thread(slot->index);

	bool rests = look.facts.off_reason == OFF_ASLEEP && is_in_poll(slot, &look.facts);

	if (slot->phase == PHASE_UNSEEN) {
		slot->had_notable_wait |= !rests;
		return rests;
	}
	if (hook_epoch || !rests || slot->turn || slot->settings.polls_unprobed)
		return true;
	slot->still_arrival_cnt = arrival_cnt;
	return false;
}

/* Returns a bit for each of look.indexes. */
SEC("?raw_tp")
int find_waiting(void *context __attribute__((unused)))
{
	__u32 found = 0;

	if (!MAY_UNHOOK)
		return 0;
	compare_clocks();
	for (__u32 place = 0; place < LOOK_BATCH_CNT && place < look.cnt; place++)
		found |= (is_worth_sighting(place) & 1U) << place;
	return (int)found;
}

static __always_inline bool is_unchanged(struct task_struct *task)
{
	return !is_on_cpu(task) && BPF_CORE_READ(task, sched_info.pcount) == look.arrival_cnt &&
	       !is_dying(task);
}

/* A thread that was sighted running in its poll may have left that without losing its CPU. */
static __always_inline bool is_in_known_wait(const struct thread_slot *slot)
{
	return slot->phase == PHASE_OFF_CPU && look.arrival_cnt == slot->seen.arrival_cnt &&
	       (slot->off_reason != OFF_IDLE ||
		look.loop.poll_entry_ns == slot->seen.loop.poll_entry_ns);
}

/* Returns whether it has fallen asleep within a turn since it was last seen. */
static __always_inline bool see_waiting(struct thread_slot *slot, struct task_struct *task)
{
	enum off_reason reason = look.facts.off_reason;
	__u64 now_ns = bpf_ktime_get_ns(),
	      queued_at_ns = BPF_CORE_READ(task, sched_info.last_queued);
	bool in_poll = look.loop.poll_entry_ns && is_in_poll(slot, &look.facts);
	bool is_known = is_in_known_wait(slot);

	if (slot->phase == PHASE_UNSEEN && !in_poll) {
		slot->had_notable_wait = 1;
		return false;
	}
	/* The kernel adds a wait for a CPU only at its end, so the thread is sighted at its start.
	 */
	if (is_runnable(reason) && queued_at_ns)
		now_ns = most_of(least_of(queued_at_ns + scheduler_clock_lag_ns, now_ns),
				 slot->seen.time_ns);
	if (!is_known) {
		slot->sight.loop = look.loop;
		if (!in_poll)
			slot->sight.loop.poll_entry_ns = 0;
		count_polls(slot, false);
		read_counters(slot, now_ns, false);
		if (slot->phase == PHASE_UNSEEN)
			see_first_time(slot, PHASE_ON_CPU);
		else
			catch_up(slot->index, true);
		if (in_poll)
			enter_poll(slot, slot->turn == 1 ? 0 : look.loop.poll_entry_ns);
		else
			note_counters(slot);
		keep_sighting(slot);
		begin_wait(slot, in_poll ? OFF_IDLE : reason, slot->cpu_mark_ns);
	}
	slot->left_by_scheduler_ns = slot->off_since_ns - scheduler_clock_lag_ns;
	if (is_runnable(reason) && !slot->runnable_since_ns) {
		become_runnable(slot, task, now_ns);
		note_first_holder(slot, task, running_ahead_of(task));
	}
	return !is_known && !in_poll && !is_runnable(reason);
}

/* Of look.index, whose loop was read at look.arrival_cnt. Returns as see_waiting(). */
SEC("?raw_tp")
int sight_waiting(void *context __attribute__((unused)))
{
	struct thread_slot *slot = slot_at(look.index);
	bool fell_asleep = false;

	if (!MAY_UNHOOK || !slot)
		return 0;

	struct task_struct *task = task_of(slot);

	__sync_fetch_and_add(&slot->in_look, 1);
	describe_thread(slot->index);
	if (slot->phase != PHASE_GONE && !slot->in_probe && is_unchanged(task)) {
		fell_asleep = see_waiting(slot, task);
		slot->still_arrival_cnt = look.arrival_cnt;
		slot->hook_epoch = hook_epoch;
	}
	__sync_fetch_and_add(&slot->in_look, -1);
	return fell_asleep;
}

/* Sends look.stack as that of the sleep, in order with the other records, if it still lasts. */
SEC("?raw_tp")
int send_sleeper(void *context __attribute__((unused)))
{
	struct thread_slot *slot = slot_at(look.index);

	if (MAY_UNHOOK && slot && is_unchanged(task_of(slot))) {
		look.stack.header = header_for(slot, RECORD_WAIT_START, slot->off_since_ns);
		slot->off_captured = send_capture(slot, &look.stack, is_urgent_sleep(slot));
	}
	return 0;
}
