/*
 * The bytes of connections to databases, and who waits for each call. A pool or a driver often
 * writes a call later, from a job that nobody awaits. Its reply then still queues the job of the
 * function that does, so the queue is read just before V8 runs it.
 */
#pragma once

#include "bpf/requests/roots.bpf.h"
#include "bpf/uprobe.bpf.h"

#define WRITE_PIECES_MAX 1024 /* IOV_MAX */
/* One call's bytes take this many records at most. The rest is a hole. */
#define RECORDS_OF_CALL_MAX 16
#define REPLY_TAIL_SZ 256
/* A driver may pass a reply through jobs of its own, and then through a tick. */
#define JOB_RUNS_OF_REPLY 3

/* The start of V8's MicrotaskQueue, which is a ring. */
struct microtask_ring {
	__u64 vtable, cnt, capacity, start, tasks;
};

/* Copies from the current piece. Returns whether to go on with this record. */
__noinline int copy_at_cursor(__u32 index)
{
	struct loop_traffic *traffic = traffic_at(index);

	if (!traffic)
		return 0;

	struct byte_cursor *cursor = &traffic->cursor;
	__u32 before_sz = traffic->record.copied_sz;

	if (!cursor->rest.sz && cursor->next_piece < cursor->piece_cnt)
		cursor->rest = piece_at(cursor->vector, cursor->next_piece++);
	copy_piece(index, cursor->rest.address,
		   cursor->rest.sz < cursor->left_sz ? cursor->rest.sz : cursor->left_sz);

	__u32 sz = traffic->record.copied_sz - before_sz;

	cursor->rest.address += sz;
	cursor->rest.sz -= sz;
	cursor->left_sz -= sz;
	return cursor->left_sz && traffic->copy_left_sz;
}

/* Returns whether another record follows. Large replies must not crowd out the other records. */
__noinline int send_at_cursor(__u32 index, int call, int is_last, __u64 time_ns)
{
	struct loop_traffic *traffic = traffic_at(index);
	struct thread_slot *slot = slot_at(index);

	if (!traffic || !slot)
		return 0;

	struct transfer_record *record = &traffic->record;
	const struct byte_cursor *cursor = &traffic->cursor;

	forget_bytes(record);
	traffic->copy_left_sz = READ_COPY_MAX_SZ;
	for (int piece = 0; piece <= WRITE_PIECES_MAX && copy_at_cursor(index); piece++)
		;

	bool goes_on = cursor->left_sz && !is_last && record->copied_sz == READ_COPY_MAX_SZ &&
		       bpf_ringbuf_query(&records, BPF_RB_AVAIL_DATA) <
			       bpf_ringbuf_query(&records, BPF_RB_RING_SIZE) / 4;

	record->later_sz = goes_on ? cursor->left_sz : 0;
	record->plain_sz = record->copied_sz + cursor->left_sz - record->later_sz;
	if (!goes_on && cursor->left_sz && (call == TRANSFER_READ || call == TRANSFER_MORE_READ))
		copy_tail(index, cursor->rest.address + cursor->rest.sz, REPLY_TAIL_SZ);
	send_transfer(slot, traffic, call, time_ns);
	return goes_on;
}

__noinline int send_bytes(__u32 index, int call, int later_call, __u64 time_ns)
{
	for (int cnt = 1; cnt <= RECORDS_OF_CALL_MAX &&
			  send_at_cursor(index, call, cnt == RECORDS_OF_CALL_MAX, time_ns);
	     cnt++)
		call = later_call;
	return 0;
}

/* Of a write, whose bytes the cursor has. */
static __always_inline void send_calls(const struct thread_slot *slot, struct loop_traffic *traffic,
				       __u64 time_ns)
{
	if (traffic->record.js_entry_sp && traffic->cursor.left_sz) {
		struct awaited_job job =
			follow_job(slot, traffic, SITE_STACK, running_task(slot), time_ns);

		traffic->record.site = job.site;
		traffic->record.root = job.root;
	}
	if (!traffic->record.js_entry_sp)
		traffic->job_runs_left = 0;
	send_bytes(slot->index, TRANSFER_WRITE, TRANSFER_MORE_WRITTEN, time_ns);
}

static __always_inline void send_reply(const struct thread_slot *slot, struct loop_traffic *traffic,
				       enum transfer_call call, struct piece got, __u64 time_ns)
{
	traffic->cursor = (struct byte_cursor){ got, .left_sz = got.sz };
	traffic->job_runs_left =
		slot->settings.subject.v8.job.current_microtask ? JOB_RUNS_OF_REPLY : 0;
	send_bytes(slot->index, call, TRANSFER_MORE_READ, time_ns);
}

__noinline int add_queued_job(__u32 index, __u64 number, __u64 place)
{
	struct loop_traffic *traffic = traffic_at(index);
	const struct thread_slot *slot = slot_at(index);

	if (!traffic || !slot)
		return 0;

	struct awaited_job job = follow_job(slot, traffic, SITE_QUEUED, user_word(place),
					    traffic->jobs.header.time_ns);

	PIN(number);
	if (number < QUEUED_JOBS_MAX)
		traffic->jobs.jobs[number] = job;
	return 0;
}

/* v8::internal::Execution::TryRunMicrotasks(isolate, queue), which is not called for none. */
UPROBE("?uprobe", on_run_jobs)
{
	struct thread_slot *slot = current_slot();
	struct loop_traffic *traffic = slot ? traffic_at(slot->index) : NULL;
	struct microtask_ring ring;

	if (!traffic)
		return 0;
	/* Timers and immediates run far above the poll's frame, and make no system call first. */
	if (!traffic->job_runs_left || registers->SAVED_SP > traffic->reply_sp) {
		traffic->job_runs_left = 0;
		slot->futile_job_run_cnt++;
		return 0;
	}
	traffic->job_runs_left--;
	bpf_probe_read_user(&ring, sizeof(ring), (void *)probed_argument(registers, 1));

	struct jobs_record *record = &traffic->jobs;
	__u64 cnt = ring.cnt <= QUEUED_JOBS_MAX ? ring.cnt : 0;

	record->header = header_for(slot, RECORD_JOBS, bpf_ktime_get_ns());
	record->cnt = ring.cnt;
	for (__u64 i = 0; i < QUEUED_JOBS_MAX && i < cnt; i++)
		add_queued_job(slot->index, i,
			       ring.tasks + (ring.start + i) % ring.capacity * sizeof(__u64));

	__u64 sz = __builtin_offsetof(struct jobs_record, jobs) + cnt * sizeof(struct awaited_job);

	PIN(sz);
	if (sz <= sizeof(*record))
		send(slot, record, sz, false);
	return 0;
}
