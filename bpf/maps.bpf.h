/* The BPF maps, and the functions that look up a thread's slot and send its records. */
#pragma once

#include "bpf/kernel.bpf.h"

#define RECORD_RING_SZ (8 * 1024 * 1024)

const volatile __u64 threshold_ns;
const volatile bool unhooking_is_wanted;

/* Whether the scheduler hooks may be taken away while all is well. Known at load time. */
#define MAY_UNHOOK (unhooking_is_wanted && HAS_SCHEDULER_TIMES((struct task_struct *)0))

/* New each time that they have been attached; 0 while they are not. */
__u32 hook_epoch;

/* Non-zero for the low bits of each followed thread id. Other tasks pay only for this check. */
__u8 thread_filter[THREAD_FILTER_SZ];

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, THREAD_SLOT_CNT);
	__type(key, __u32); /* the kernel's thread id */
	__type(value, __u32);
} slot_indexes SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, THREAD_SLOT_CNT);
	__type(key, __u32);
	__type(value, struct thread_slot);
} slots SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, RECORD_RING_SZ);
} records SEC(".maps");

/* Slots whose wants_burst or timer_cpu changed. A ring of its own, since naming records' stacks is
 * slow. */
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 16 * 1024);
} pace_requests SEC(".maps");

/* Jobs whose values user space should read at once, while they still run. */
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 256 * 1024);
} job_records SEC(".maps");

static __always_inline struct thread_slot *slot_at(__u32 index)
{
	return bpf_map_lookup_elem(&slots, &index);
}

static __always_inline struct thread_slot *slot_of(__u32 kernel_tid)
{
	if (!thread_filter[kernel_tid % THREAD_FILTER_SZ])
		return NULL;

	__u32 *index = bpf_map_lookup_elem(&slot_indexes, &kernel_tid);
	struct thread_slot *slot = index ? slot_at(*index) : NULL;

	return slot && slot->phase != PHASE_GONE ? slot : NULL;
}

static __always_inline struct thread_slot *current_slot(void)
{
	return slot_of((__u32)bpf_get_current_pid_tgid());
}

static __always_inline struct task_struct *task_of(const struct thread_slot *slot)
{
	return (void *)slot->settings.task;
}

/* Whether the scheduler hooks have seen all of the thread's switches since its last sighting. */
static __always_inline bool is_hooked(const struct thread_slot *slot)
{
	return !MAY_UNHOOK ||
	       (hook_epoch && (slot->hook_epoch == hook_epoch || slot->phase == PHASE_UNSEEN));
}

static __always_inline __u64 excess_of(__u64 a, __u64 b)
{
	return a > b ? a - b : 0;
}

static __always_inline __u64 least_of(__u64 a, __u64 b)
{
	return a < b ? a : b;
}

static __always_inline __u64 most_of(__u64 a, __u64 b)
{
	return a > b ? a : b;
}

static __always_inline struct record_header header_for(const struct thread_slot *slot,
						       enum record_kind kind, __u64 time_ns)
{
	return (struct record_header){ kind, slot->index, time_ns, slot->turn };
}

static __always_inline void note_loss(struct thread_slot *slot, __u64 since_ns, __u64 until_ns)
{
	if (!slot->lost_since_ns)
		slot->lost_since_ns = since_ns;
	slot->lost_until_ns = until_ns;
	barrier();
	slot->lost_cnt++;
	slot->totals.lost_cnt++;
}

/* User space drains on a timer; it is only woken when that would be too late. */
static __always_inline bool send(struct thread_slot *slot, void *record, __u64 sz, bool urgent)
{
	bool filling = bpf_ringbuf_query(&records, BPF_RB_AVAIL_DATA) >
		       bpf_ringbuf_query(&records, BPF_RB_RING_SIZE) / 4;

	if (!bpf_ringbuf_output(&records, record, sz,
				urgent || filling ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP))
		return true;
	note_loss(slot, slot->totals.start_ns, bpf_ktime_get_ns());
	return false;
}

static __always_inline void want_burst(struct thread_slot *slot, bool wanted)
{
	__s32 cpu = wanted ? (__s32)bpf_get_smp_processor_id() : NO_CPU;

	slot->wants_burst = wanted;
	if (slot->timer_cpu == cpu)
		return;
	slot->timer_cpu = cpu;
	if (!slot->settings.bursts_need_timer)
		return;
	/* If this is lost, the pacer's next round finds the fields. */
	bpf_ringbuf_output(&pace_requests, &slot->index, sizeof(slot->index), BPF_RB_FORCE_WAKEUP);
}
