/*
 * While all is well, no hook runs when a thread sleeps or wakes. It is only sighted now and then:
 * at a tick, at a probe, or by the watcher. What it did in between follows from counters that are
 * kept anyway: the kernel's of its CPU time and its waits for a CPU, and libuv's of its time in
 * polls.
 */
#pragma once

#include "bpf/libuv/abi.h"
#include "bpf/waits.bpf.h"

/* The common clock minus the scheduler's, as the watcher last found it. */
__u64 scheduler_clock_lag_ns;

/*
 * For libuv before 1.45. A poll that may sleep moves its times. One that may not leaves no mark, so
 * the loop must be caught between its callbacks, with a clock that has moved.
 */
static __always_inline bool has_polled(const struct thread_slot *slot, bool may_be_between)
{
	const struct loop_reading *last = &slot->seen.loop, *now = &slot->sight.loop;
	__u64 woken_ns = last->poll_entry_ns + (now->idle_ns - last->idle_ns);

	if (now->poll_entry_ns)
		return now->poll_entry_ns != last->poll_entry_ns;
	if (now->idle_ns != last->idle_ns)
		return !last->poll_entry_ns || now->clock_ns > woken_ns + NS_PER_MS;
	if (!may_be_between || now->clock_ns == last->clock_ns || js_entry_sp_of(slot))
		return false;

	__u64 loop = slot->settings.loop_address;
	__u32 watcher_cnt = user_word(loop + LOOP_WATCHER_CNT);

	return !user_word(user_word(loop + LOOP_WATCHERS) + watcher_cnt * sizeof(__u64));
}

static __always_inline void count_polls(struct thread_slot *slot, bool is_current)
{
	if (!slot->settings.loop_count_address)
		slot->sight.loop.count =
			(slot->seen.loop.count ?: 1) +
			(slot->settings.polls_unprobed && has_polled(slot, is_current));
}

/* Of the current thread. */
static __always_inline void read_loop(struct thread_slot *slot)
{
	const struct thread_settings *settings = &slot->settings;
	struct loop_reading *loop = &slot->sight.loop;
	__u64 times[2];

	bpf_probe_read_user(times, sizeof(times), (const void *)settings->poll_times_address);
	loop->poll_entry_ns =
		times[0] && !js_entry_sp_of(slot) ? times[0] - settings->clock_offset_ns : 0;
	loop->idle_ns = times[1];
	loop->clock_ns = user_word(settings->subject.loop_time_address) * NS_PER_MS +
			 NS_PER_MS / 2 - settings->clock_offset_ns;
	if (settings->loop_count_address)
		loop->count = user_word(settings->loop_count_address);
	count_polls(slot, true);
}

/* The kernel adds a running task's time only at its ticks and switches. */
static __always_inline __u64 uncounted_cpu_ns(struct task_struct *task, __u64 now_ns)
{
	struct rq *queue = BPF_CORE_READ(task, se.cfs_rq, rq);

	return excess_of(BPF_CORE_READ(queue, clock_task), BPF_CORE_READ(task, se.exec_start)) +
	       excess_of(now_ns, BPF_CORE_READ(queue, clock) + scheduler_clock_lag_ns);
}

/* Completes the sighting, whose loop has been read. */
static __always_inline void read_counters(struct thread_slot *slot, __u64 now_ns, bool is_current)
{
	struct task_struct *task = task_of(slot);
	struct sighting *sight = &slot->sight;

	sight->time_ns = now_ns;
	sight->idle_ns =
		sight->loop.idle_ns + excess_of(now_ns, sight->loop.poll_entry_ns ?: now_ns);
	sight->cpu_ns = BPF_CORE_READ(task, se.sum_exec_runtime) +
			(is_current ? uncounted_cpu_ns(task, now_ns) : 0);
	sight->arrival_cnt = BPF_CORE_READ(task, sched_info.pcount);
	if (is_current && sight->arrival_cnt == slot->seen.arrival_cnt)
		return;
	sight->sleep_cnt = BPF_CORE_READ(task, nvcsw);
	sight->queued_ns = BPF_CORE_READ(task, sched_info.run_delay);
	sight->throttled_ns = throttled_time_of(task);
}

static __always_inline __u64 queued_since_seen(const struct thread_slot *slot)
{
	return excess_of(slot->sight.queued_ns, slot->seen.queued_ns);
}

/* When the poll returned, in which it was last seen. Several polls count as one. */
static __always_inline __u64 end_of_idle(const struct thread_slot *slot, __u64 ran_ns)
{
	const struct sighting *last = &slot->seen, *now = &slot->sight;
	__u64 woken_ns = last->time_ns + excess_of(now->loop.idle_ns, last->idle_ns);

	/* It has not; or a signal has stopped the thread there. */
	if (now->loop.idle_ns == last->loop.idle_ns)
		return now->loop.poll_entry_ns ? now->time_ns : now->time_ns - ran_ns;
	/* libuv forgets the time of a poll that a signal has interrupted. */
	if (slot->settings.polls_unprobed)
		return most_of(woken_ns, excess_of(now->loop.clock_ns,
						   ran_ns + queued_since_seen(slot) + NS_PER_MS));
	return woken_ns;
}

/* Ends the poll or the wait in which the thread was last seen. */
static __always_inline void end_unseen_wait(struct thread_slot *slot, __u64 ran_ns)
{
	const struct sighting *last = &slot->seen, *now = &slot->sight;
	bool is_unprobed = slot->settings.polls_unprobed;
	__u64 end_ns = now->time_ns - ran_ns, queued_ns = queued_since_seen(slot);

	if (slot->off_reason == OFF_IDLE) {
		__u64 woken_ns = least_of(end_of_idle(slot, ran_ns), now->time_ns);

		/* What does not fit into the turn came before it. */
		queued_ns = is_unprobed && now->loop.count > last->loop.count + 1
				    ? 0
				    : excess_of(queued_ns, excess_of(end_ns, woken_ns));
		end_ns = woken_ns;
	} else if (is_unprobed) {
		end_ns = excess_of(end_ns, excess_of(now->idle_ns, last->idle_ns));
	}
	if (slot->runnable_since_ns && slot->off_reason != OFF_IDLE)
		end_ns = least_of(end_ns, slot->runnable_since_ns + queued_ns);
	end_ns = most_of(end_ns, last->time_ns);
	if (!slot->runnable_since_ns && queued_ns) {
		slot->runnable_since_ns = most_of(end_ns - queued_ns, last->time_ns);
		slot->throttled_before_ns = last->throttled_ns;
	}
	take_cpu(slot->index, end_ns);
}

/* Who had the CPU is not known. Within a collection, its own helpers may have had it. */
static __always_inline void send_unseen_queueing(struct thread_slot *slot, __u64 queued_ns,
						 __u64 end_ns)
{
	struct wait_record record = {
		.header = header_for(slot, RECORD_WAIT_END, end_ns),
		.start_ns = end_ns - queued_ns,
		.runnable_ns = queued_ns,
		.throttled_ns =
			least_of(slot->sight.throttled_ns - slot->seen.throttled_ns, queued_ns),
		.reason = OFF_PREEMPTED,
	};

	if (queued_ns < SHORT_WAIT_NS || (has_collected(slot) && !record.throttled_ns))
		slot->totals.short_run_queue_ns += queued_ns;
	else
		send(slot, &record, sizeof(record), false);
}

/* With polls in between, a wait cannot be placed. It is long only if the watcher could not run. */
static __always_inline void weigh_unplaced_waits(struct thread_slot *slot, __u64 ran_ns)
{
	const struct sighting *last = &slot->seen, *now = &slot->sight;
	__u64 known_ns = last->time_ns + ran_ns + excess_of(now->idle_ns, last->idle_ns);
	__u64 waited_ns = most_of(excess_of(now->time_ns, known_ns), queued_since_seen(slot));

	if (waited_ns >= NOTABLE_WAIT_NS(threshold_ns))
		slot->had_notable_wait = 1;
	if (waited_ns >= threshold_ns)
		note_loss(slot, excess_of(now->time_ns, waited_ns), now->time_ns);
}

/* If the open turn has started it. Without the poll probes, that is known to a millisecond. */
static __always_inline void send_child(struct thread_slot *slot)
{
	if (!slot->child_start_ns)
		return;
	if (slot->turn && slot->child_start_ns + slot->settings.polls_unprobed * NS_PER_MS >=
				  slot->totals.start_ns) {
		slot->child.header.turn = slot->turn;
		send(slot, &slot->child, sizeof(slot->child), false);
	}
	slot->child_start_ns = 0;
}

/*
 * Brings a thread that the hooks did not follow up to its sighting, and leaves it on CPU. If it is
 * in fact asleep within a turn, cpu_mark_ns is left at the start of that sleep.
 */
__noinline int catch_up(__u32 index, int is_asleep)
{
	struct thread_slot *slot = slot_at(index);

	if (!MAY_UNHOOK || !slot)
		return 0;

	const struct sighting *last = &slot->seen, *now = &slot->sight;
	__u64 ran_ns = excess_of(now->time_ns, last->time_ns);
	/* Each poll may have slept once. */
	__u64 poll_cnt = slot->settings.polls_unprobed ? now->loop.count - last->loop.count : 0;
	bool has_slept = now->sleep_cnt > last->sleep_cnt + poll_cnt + !slot->turn;

	if (now->arrival_cnt != last->arrival_cnt || is_asleep)
		ran_ns = least_of(ran_ns, excess_of(now->cpu_ns, last->cpu_ns));
	if (slot->phase == PHASE_OFF_CPU)
		end_unseen_wait(slot, ran_ns);
	if (poll_cnt)
		weigh_unplaced_waits(slot, ran_ns);

	__u64 until_ns = now->loop.poll_entry_ns ?: now->time_ns;
	__u64 queued_ns = queued_since_seen(slot);

	if (slot->settings.polls_unprobed) {
		__u64 idle_ns = excess_of(now->idle_ns, last->idle_ns);

		slot->idle_ns += idle_ns;
		follow_loop_count(index, until_ns, excess_of(now->loop.idle_ns, last->idle_ns),
				  until_ns != now->time_ns);
	}

	__u64 span_ns =
		slot->turn ? excess_of(until_ns, most_of(slot->totals.start_ns, last->time_ns)) : 0;
	__u64 off_ns = excess_of(span_ns, ran_ns);

	queued_ns = least_of(queued_ns, off_ns);
	slot->unsampled_ns += ran_ns;
	slot->turn_unsampled_ns += span_ns - off_ns;
	slot->cpu_mark_ns = now->time_ns - (is_asleep ? off_ns - queued_ns : 0);
	send_child(slot);
	if (!off_ns)
		return 0;

	__u64 slept_ns = has_slept && !is_asleep ? off_ns - queued_ns : 0;

	send_unseen_queueing(slot, queued_ns, least_of(until_ns, slot->cpu_mark_ns));
	slot->totals.short_sleep_ns += slept_ns;
	count_wait(slot, slept_ns, queued_ns);
	return 0;
}

/* Of the current thread. */
__noinline int take_sighting(__u32 index, __u64 now_ns)
{
	struct thread_slot *slot = slot_at(index);

	if (slot && (MAY_UNHOOK || slot->settings.polls_unprobed))
		read_loop(slot);
	if (slot && MAY_UNHOOK)
		read_counters(slot, now_ns, true);
	return 0;
}

static __always_inline void keep_sighting(struct thread_slot *slot)
{
	slot->seen = slot->sight;
	slot->has_collected = 0;
}

/* Call first in each hook that runs in the thread itself. Returns whether it is still followed. */
static __always_inline bool see_running(struct thread_slot *slot, __u64 now_ns, bool was_hooked)
{
	__u32 epoch = *(volatile __u32 *)&hook_epoch;

	was_hooked |= slot->phase == PHASE_UNSEEN;
	see_first_time(slot, PHASE_ON_CPU);
	if (was_hooked && slot->phase == PHASE_OFF_CPU)
		take_cpu_unseen(slot->index, now_ns);
	if (is_dying(task_of(slot))) {
		end_thread(slot, now_ns);
		return false;
	}
	take_sighting(slot->index, now_ns);
	if (was_hooked) {
		account_cpu(slot, now_ns);
	} else {
		catch_up(slot->index, false);
		slot->hook_epoch = epoch;
	}
	keep_sighting(slot);
	return true;
}

/* Without the hooks, the whole of a poll counts as idle, as it does for libuv. */
static __always_inline void rest_if_polling(struct thread_slot *slot, __u64 now_ns)
{
	if (is_hooked(slot) || !slot->seen.loop.poll_entry_ns)
		return;
	enter_poll(slot, slot->seen.loop.poll_entry_ns);
	begin_wait(slot, OFF_IDLE, now_ns);
}
