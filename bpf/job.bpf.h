/*
 * The job of a capture. Its async callers are read here, while the thread stands still, so even the
 * shortest microtask has them. Searching its values takes too long for that: now and then user
 * space is handed the words to start from.
 */
#pragma once

#include "bpf/capture.bpf.h"
#include "bpf/job_walk.h"

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct job_record);
} job_scratches SEC(".maps");

static __always_inline struct job_record *own_job_record(void)
{
	__u32 only = 0;

	return bpf_map_lookup_elem(&job_scratches, &only);
}

__noinline int capture_job_start(__u64 now_ns)
{
	struct scratch *scratch = own_scratch();
	struct job_record *record = own_job_record();

	return scratch && record &&
	       job_begin(&scratch->walk, &scratch->record.capture, &record->job, now_ns);
}

__noinline int capture_job_link(void)
{
	struct scratch *scratch = own_scratch();
	struct job_record *record = own_job_record();

	return scratch && record &&
	       job_link_step(&scratch->walk, &scratch->record.capture, &record->job);
}

__noinline int capture_job_frame(__u32 raw_index)
{
	struct scratch *scratch = own_scratch();
	struct job_record *record = own_job_record();

	return scratch && record &&
	       job_frame_step(&scratch->walk, &scratch->record.capture, &record->job, raw_index);
}

__noinline int send_job(__u32 index, __u64 now_ns)
{
	struct job_record *record = own_job_record();
	struct thread_slot *slot = slot_at(index);

	if (!record || !slot || !record->job.frame_cnt)
		return 0;
	record->slot = index;

	__u64 sz = __builtin_offsetof(struct job_record, job.frames) +
		   record->job.frame_cnt * sizeof(struct job_frame);
	__u64 flags = record->is_tentative && now_ns < slot->next_wakeup_ns ? BPF_RB_NO_WAKEUP
									    : BPF_RB_FORCE_WAKEUP;

	PIN(sz);
	if (sz > sizeof(*record))
		sz = sizeof(*record);
	/* One that is lost leaves a sample without an answer, as a collection does. */
	if (bpf_ringbuf_output(&job_records, record, sz, flags))
		return 0;
	if (!record->is_tentative)
		slot->next_search_ns = now_ns + job_search_gap_ns(now_ns - slot->totals.start_ns);
	else if (now_ns >= slot->next_wakeup_ns)
		slot->next_wakeup_ns = now_ns + TENTATIVE_GAP_NS(threshold_ns);
	return 0;
}

/* Call after capture_current(). Nobody knows yet how long a sleep will last. */
__noinline int capture_job(__u32 index, __u64 now_ns, int is_sleep)
{
	struct job_record *record = own_job_record();
	struct thread_slot *slot = slot_at(index);

	if (!record || !slot || !capture_job_start(now_ns))
		return 0;
	for (int link = 0; link <= JOB_LINK_MAX && capture_job_link(); link++)
		;
	record->is_tentative =
		!job_search_is_due(&slot->search_plan, record->job.stamp, slot->next_search_ns);
	if (!slot->settings.subject.gc_counts_address || (record->is_tentative && !is_sleep))
		return 0;
	if (!record->is_tentative)
		slot->search_plan.job_id = 0;
	for (__u32 raw = 0; raw < CAPTURE_FRAME_MAX && capture_job_frame(raw); raw++)
		;
	return send_job(index, now_ns);
}
