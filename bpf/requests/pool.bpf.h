/*
 * Follows work in libuv's thread pool with entry probes: when a loop queues it, when a pool thread
 * finishes it, and when the loop runs its callback. Its start time is derived from these.
 */
#pragma once

#include "bpf/requests/sockets.bpf.h"
#include "bpf/uprobe.bpf.h"

#define PATH_MAX_SZ 4096

static __always_inline __u64 inode_of_descriptor(__u32 fd)
{
	struct file *file = file_at(fd);

	return BPF_CORE_READ(file, f_inode, i_ino);
}

/* NULL if the thread is not followed. */
static __always_inline struct work_queued_record *begin_work(const struct thread_slot *slot,
							     __u64 work)
{
	struct loop_traffic *traffic = traffic_at(slot->index);
	__u64 now_ns = bpf_ktime_get_ns();

	if (!traffic)
		return NULL;
	__builtin_memset(&traffic->work.work, 0, __builtin_offsetof(struct work_facts, name));
	traffic->work.header = header_for(slot, RECORD_WORK_QUEUED, now_ns);
	traffic->work.beginning = begin_operation(slot, now_ns);
	traffic->work.work.address = work;
	return &traffic->work;
}

/* `name` is the address of its path or host; 0 for none. */
static __always_inline void send_work(struct thread_slot *slot, struct work_queued_record *record,
				      __u64 name)
{
	__u64 name_sz = copy_name(record->work.name, name);

	send(slot, record, __builtin_offsetof(struct work_queued_record, work.name) + name_sz,
	     false);
}

/* On uv__work_submit(loop, work, lane, routine, done). */
UPROBE("?uprobe", on_work_queued)
{
	struct thread_slot *slot = current_slot();
	__u64 work = probed_argument(registers, 1), name = 0;
	__u32 lane = (__u32)probed_argument(registers, 2);
	struct work_queued_record *record = slot && (lane == FAST_IO_LANE || lane == SLOW_IO_LANE)
						    ? begin_work(slot, work)
						    : NULL;

	if (!record)
		return 0;
	record->work.done = probed_argument(registers, 4);
	if (lane == FAST_IO_LANE) {
		name = user_word(work + FILE_WORK_PATH);
		record->work.file_type = (__u32)user_word(work + FILE_WORK_TYPE);
		if (!name) {
			record->work.fd = (__s32)user_word(work + FILE_WORK_FD);
			record->work.inode = inode_of_descriptor(record->work.fd);
		}
	} else if ((__u32)user_word(work + LOOKUP_WORK_TYPE) == UV_GETADDRINFO_REQUEST) {
		name = user_word(work + LOOKUP_WORK_HOST);
	}
	send_work(slot, record, name);
	return 0;
}

/* libstdc++'s has the address of its bytes and their count, and ends them with a NUL. */
static __always_inline bool is_string(__u64 address)
{
	__u64 sz = user_word(address + sizeof(__u64));
	__u16 end = 0;

	return sz && sz < PATH_MAX_SZ &&
	       !bpf_probe_read_user(&end, sizeof(end), (char *)user_word(address) + sz - 1) &&
	       end && end <= 0xff;
}

/* 0 unless it is one of Node's jobs that read or write a whole file. */
static __always_inline __u64 path_of_job(const struct thread_slot *slot,
					 const struct work_facts *job)
{
	for (int i = 0; i < FILE_JOB_CNT; i++) {
		const struct address_range *vtable = &slot->settings.file_job_vtables[i];

		if (job->job_vtable - vtable->start < vtable->sz &&
		    is_string(job->address + FILE_JOB_PATH))
			return user_word(job->address + FILE_JOB_PATH);
	}
	return 0;
}

/* On uv_queue_work(loop, request, routine), into which compilers copy uv__work_submit(). */
UPROBE("?uprobe", on_job_queued)
{
	struct thread_slot *slot = current_slot();
	struct work_queued_record *record =
		slot ? begin_work(slot, probed_argument(registers, 1) + JOB_WORK) : NULL;

	if (!record)
		return 0;
	record->work.job_routine = probed_argument(registers, 2);
	record->work.job_vtable = user_word(record->work.address + JOB_WORK_VTABLE);
	send_work(slot, record, path_of_job(slot, &record->work));
	return 0;
}

/* On uv_async_send(), which the pool calls while it holds the list of finished work. */
UPROBE("?uprobe", on_work_ran)
{
	__u64 handle = probed_argument(registers, 0);
	__u64 ids = bpf_get_current_pid_tgid();
	struct thread_slot *slot = slot_of(ids >> 32);

	if (!slot)
		return 0;

	__u64 loop = handle - LOOP_WORK_HANDLE - slot->settings.subject.mutex_extra_sz;

	if (user_word(handle + HANDLE_LOOP) != loop)
		return 0;

	struct work_ran_record record = { header_for(slot, RECORD_WORK_RAN, bpf_ktime_get_ns()),
					  user_word(loop + LOOP_LAST_FINISHED) - WORK_LINKS,
					  (__u32)ids };

	send(slot, &record, sizeof(record), false);
	return 0;
}

/* One handler serves every kind of work, so it reads the results of each. */
UPROBE("?uprobe", on_work_done)
{
	struct thread_slot *slot = current_slot();

	if (!slot)
		return 0;

	__u64 work = probed_argument(registers, 0);
	struct work_done_record record = {
		.header = header_for(slot, RECORD_WORK_DONE, bpf_ktime_get_ns()),
		.address = work,
		.file_result = (__s64)user_word(work + FILE_WORK_RESULT),
		.lookup_result = (__s32)user_word(work + LOOKUP_WORK_RESULT),
		.status = (__s32)probed_argument(registers, 1),
	};

	if ((__u32)user_word(work + FILE_WORK_TYPE) == UV_FS_OPEN_TYPE)
		record.opened_inode = inode_of_descriptor((__u32)record.file_result);
	begin_callback(slot, record.header.time_ns);
	send(slot, &record, sizeof(record), false);
	return 0;
}
