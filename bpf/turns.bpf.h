/*
 * The turns of a loop. A turn ends at the probe on epoll_pwait. The next starts there too, unless
 * the thread goes on to sleep in that poll: then it starts when the thread runs again.
 *
 * A loop that polls often would pay too much for the probe, so user space takes it away. Its polls
 * are then noticed at the next sighting, by what libuv keeps; see sightings.bpf.h.
 */
#pragma once

#include "bpf/job.bpf.h"

#define NS_PER_MS 1000000ULL
/* Starting and stopping a burst's timer costs as much as this long a burst. */
#define BURST_SETUP_NS (3 * NS_PER_MS)

/* The least length of each bucket, ascending; user space's histogram defines them. */
const volatile __s64 turn_bucket_floors[TURN_BUCKET_CNT];

static __always_inline __u64 user_word(__u64 address)
{
	__u64 word;

	bpf_probe_read_user(&word, sizeof(word), (const void *)address);
	return word;
}

/* A binary search without branches, which the verifier would each have to follow. */
static __always_inline void count_turns(struct thread_slot *slot, __u64 length_ns, __u64 cnt)
{
	__u64 bucket = 0;

#pragma unroll
	for (__u64 step = TURN_BUCKET_CNT / 2; step; step /= 2) {
		__u64 middle = bucket + step;

		PIN(middle);

		__s64 excess = (__s64)length_ns - turn_bucket_floors[middle % TURN_BUCKET_CNT];

		__asm__ volatile("%0 s>>= 63" : "+r"(excess));
		bucket += step & ~excess;
	}
	PIN(bucket);
	slot->turn_lengths[bucket % TURN_BUCKET_CNT] += (__u32)cnt;
	slot->turn_cnt += cnt;
	if (length_ns > slot->longest_turn_ns)
		slot->longest_turn_ns = length_ns;
}

static __always_inline void account_cpu(struct thread_slot *slot, __u64 now_ns)
{
	__u64 ran_ns = now_ns > slot->cpu_mark_ns ? now_ns - slot->cpu_mark_ns : 0;

	slot->unsampled_ns += ran_ns;
	slot->turn_unsampled_ns += ran_ns;
	slot->cpu_mark_ns = now_ns;
}

static __always_inline void begin_turn(struct thread_slot *slot, __u64 start_ns)
{
	struct task_struct *task = task_of(slot);

	/* User space reads these without a lock, and trusts them if `turn` did not change. */
	*(volatile __u64 *)&slot->turn = 0;
	slot->news_since_ns = slot->totals.start_ns;
	slot->totals = (struct turn_totals){ .start_ns = start_ns };
	slot->next_search_ns = start_ns + 2 * slot->settings.burst_after_ns;
	slot->faults_before_turn = BPF_CORE_READ(task, maj_flt);
	slot->io_bytes_before_turn = io_bytes_of(task);
	slot->turn_unsampled_ns = slot->cpu_mark_ns > start_ns ? slot->cpu_mark_ns - start_ns : 0;
	barrier();
	*(volatile __u64 *)&slot->turn = ++slot->last_turn;
}

static __always_inline void note_counters(struct thread_slot *slot)
{
	struct task_struct *task = task_of(slot);

	slot->totals.major_faults = BPF_CORE_READ(task, maj_flt) - slot->faults_before_turn;
	slot->totals.io_bytes = io_bytes_of(task) - slot->io_bytes_before_turn;
}

static __always_inline void send_turn(struct thread_slot *slot, enum record_kind kind, __u64 end_ns)
{
	struct turn_record record = { header_for(slot, kind, end_ns), slot->totals };

	send(slot, &record, sizeof(record), true);
}

__noinline int end_turn(__u32 index, __u64 end_ns)
{
	struct thread_slot *slot = slot_at(index);

	if (!slot || !slot->turn)
		return 0;

	__u64 length_ns = end_ns > slot->totals.start_ns ? end_ns - slot->totals.start_ns : 0;

	count_turns(slot, length_ns, 1);
	/* The first turn may be far older than it seems here; user space knows. */
	if (length_ns >= threshold_ns || slot->turn == 1) {
		note_counters(slot);
		send_turn(slot, RECORD_STALL_END, end_ns);
	} else if (slot->wants_burst && length_ns > slot->settings.burst_after_ns) {
		slot->futile_burst_ns += length_ns - slot->settings.burst_after_ns + BURST_SETUP_NS;
	}
	slot->turn = 0;
	slot->pending_wake_delay_ns = slot->pending_throttled_ns = 0;
	want_burst(slot, false);
	return 0;
}

/* Its open turn may really be many short ones, and only the probes can tell. */
static __always_inline bool may_miss_polls(const struct thread_slot *slot)
{
	return slot->settings.polls_unprobed && !slot->settings.loop_count_address && slot->turn;
}

static __always_inline __u64 js_entry_sp_of(const struct thread_slot *slot)
{
	const struct capture_subject *subject = &slot->settings.subject;

	return subject->isolate ? user_word(subject->isolate + subject->v8.js_entry_sp) : 0;
}

/* A poll that JavaScript waits in, as under execSync, is a part of the turn. */
static __always_inline bool is_own_poll(const struct thread_slot *slot, int fd)
{
	return fd == slot->settings.poll_fd && !js_entry_sp_of(slot);
}

/*
 * Finds the polls that no probe saw, up to the sighting. The loop has spent `idle_ns` in those that
 * have returned, and `in_poll` says that it entered another at `until_ns`.
 */
__noinline int follow_loop_count(__u32 index, __u64 until_ns, __u64 idle_ns, int in_poll)
{
	struct thread_slot *slot = slot_at(index);

	if (!slot || !slot->settings.polls_unprobed)
		return 0;

	__u64 count = slot->sight.loop.count;
	__u64 seen_ns = slot->loop_count_seen_ns, poll_cnt = count - slot->loop_count;
	bool first_look = !slot->loop_count;

	slot->loop_count = count;
	slot->loop_count_seen_ns = until_ns;
	/* Without a count, the clock may have moved for a poll that nothing else shows. */
	if (may_miss_polls(slot) && !poll_cnt)
		slot->totals.uncertainty_ns =
			most_of(slot->totals.uncertainty_ns,
				excess_of(slot->sight.loop.clock_ns, slot->totals.start_ns));
	if (!count || first_look || !poll_cnt)
		return 0;
	slot->poll_cnt += poll_cnt;
	if (in_poll && poll_cnt == 1 && idle_ns < NS_PER_MS)
		return end_turn(index, until_ns);

	/* A long turn may have ended at any time since it was seen; a short one counts as usual. */
	__u64 unseen_ns = excess_of(until_ns, seen_ns + idle_ns);
	bool was_long = seen_ns > slot->totals.start_ns + NS_PER_MS;
	__u64 end_ns =
		seen_ns + least_of(unseen_ns / (was_long ? 2 : poll_cnt + 1), threshold_ns / 4);

	/* Without a count, nothing is known of a short turn's length. */
	if (!slot->settings.loop_count_address && !slot->wants_burst)
		slot->turn = 0;
	slot->totals.uncertainty_ns += unseen_ns / 2;
	end_turn(index, end_ns);

	/* libuv's clock moves on whenever a timer is set, so the turn may be older. */
	__u64 start_ns = least_of(most_of(slot->sight.loop.clock_ns, end_ns + idle_ns), until_ns);

	if (poll_cnt > 1)
		count_turns(slot, excess_of(until_ns, end_ns + idle_ns) / poll_cnt, poll_cnt - 1);
	begin_turn(slot, in_poll ? until_ns : start_ns);
	slot->totals.uncertainty_ns = excess_of(start_ns, seen_ns + idle_ns);
	return 0;
}

static __always_inline void burst_if_long(struct thread_slot *slot, __u64 now_ns)
{
	if (slot->turn &&
	    (slot->wants_burst || now_ns >= slot->totals.start_ns + slot->settings.burst_after_ns))
		want_burst(slot, true);
}

/* Until a hook says otherwise, the thread has been in its first turn since the attach. */
static __always_inline void see_first_time(struct thread_slot *slot, enum thread_phase phase)
{
	if (slot->phase != PHASE_UNSEEN)
		return;
	slot->cpu_mark_ns = slot->off_since_ns = slot->settings.attached_ns;
	begin_turn(slot, slot->settings.attached_ns);
	slot->hook_epoch = hook_epoch;
	slot->phase = phase;
}

/* Of the current thread. */
static __always_inline void end_thread(struct thread_slot *slot, __u64 now_ns)
{
	struct task_struct *task = current_task();

	slot->group_exits =
		BPF_CORE_READ(task, signal, flags) & (SIGNAL_GROUP_EXIT | SIGNAL_GROUP_COREDUMP);
	slot->wait_status = BPF_CORE_READ(task, signal, group_exit_code);
	send_turn(slot, RECORD_THREAD_END, now_ns);
	slot->phase = PHASE_GONE;
}
