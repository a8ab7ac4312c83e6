/*
 * Records which code began an operation. Any operation may turn out slow, but a stack for each
 * would cost too much. So each gets a fingerprint of its call path (its "site"), at one read per
 * frame, and the stack is captured only when the site is new. The site of a database call also
 * covers its async callers.
 */
#pragma once

#include "bpf/requests/transfers.bpf.h"

/* fetch() is some thirty frames deep by the time that it opens a socket. */
#define CALLER_FRAME_MAX 48
#define FORK_REACTIONS_MAX 4
#define KNOWN_SITES_MAX 8192
/* The GC reuses code addresses, so a fingerprint expires. */
#define SITE_LIFE_NS (5000 * NS_PER_MS)

/* These hooks can be preempted, so they cannot share the scratch area of the ticks. */
struct caller_scratch {
	__u64 user_cnt;
	__u64 site;
	struct stack_walk walk;
	struct caller_record record;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct caller_scratch);
} caller_scratches SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, KNOWN_SITES_MAX);
	__type(key, __u64);
	__type(value, __u64); /* when its stack was sent */
} known_sites SEC(".maps");

static __always_inline struct caller_scratch *own_caller_scratch(void)
{
	__u32 only = 0;

	return bpf_map_lookup_elem(&caller_scratches, &only);
}

static __always_inline __u64 mixed(__u64 hash, __u64 word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15;
	return hash ^ hash >> 29;
}

/* Returns whether there are more frames, up to where native code called this JavaScript. */
__noinline int fingerprint_frame(void)
{
	struct caller_scratch *scratch = own_caller_scratch();
	struct frame_words words;

	if (!scratch)
		return 0;

	struct stack_walk *walk = &scratch->walk;
	const struct v8_offsets *v8 = &walk->subject.v8;

	if (target_read(walk, &words, sizeof(words),
			walk->fp - __builtin_offsetof(struct frame_words, caller_fp)))
		return 0;
	if (words.context_or_marker == (__u64)v8->entry_frame << 1 ||
	    words.context_or_marker == (__u64)v8->construct_entry_frame << 1)
		return 0;
	/* All interpreted functions run the same machine code. */
	if (is_heap_object(words.context_or_marker) && !(__u32)words.bytecode_offset &&
	    type_of(walk, words.bytecode_array) == v8->bytecode_array_type)
		scratch->site = mixed(scratch->site, words.bytecode_array ^ words.bytecode_offset);
	scratch->site = mixed(scratch->site, words.return_address);
	return leave_frame(walk, &words);
}

__noinline int capture_caller_frame(void)
{
	struct caller_scratch *scratch = own_caller_scratch();

	return scratch && walk_step(&scratch->walk, &scratch->record.capture) &&
	       !scratch->walk.resume_fp;
}

static __always_inline void fingerprint_async_caller(struct caller_scratch *scratch)
{
	const struct capture *capture = &scratch->record.capture;
	__u64 at = capture->payload_sz - sizeof(struct js_frame_ids);

	PIN(at);
	if (!capture->awaiting.sz || at > sizeof(capture->payload) - sizeof(struct js_frame_ids))
		return;

	const struct js_frame_ids *last = (const void *)(capture->payload + at);

	scratch->site =
		mixed(scratch->site, (__u64)last->script_id << 32 | (__u32)last->literal_id);
	scratch->site = mixed(scratch->site, last->bytecode_offset);
}

/* The function that a queued job will resume is its first caller. A running one is on the stack. */
__noinline int begin_chain(__u32 index, __u64 task, int is_queued)
{
	struct caller_scratch *scratch = own_caller_scratch();
	struct loop_traffic *traffic = traffic_at(index);
	struct js_frame_ids ids;

	if (!scratch || !traffic)
		return 0;

	struct job_copy *job = &traffic->job;

	job->token.microtask = task;
	job->generator = job->promise = job->link_cnt = 0;
	job_start_at_task(&scratch->walk, job);
	job->next_promise = job->promise;
	if (is_queued && job->generator && identify_generator(&scratch->walk, job->generator, &ids))
		append_caller(&scratch->record.capture, &ids);
	fingerprint_async_caller(scratch);
	return job->promise != 0;
}

/* Returns whether the chain goes on. If not, the job's `promise` is its last. */
__noinline int follow_chain(__u32 index)
{
	struct caller_scratch *scratch = own_caller_scratch();
	struct loop_traffic *traffic = traffic_at(index);

	if (!scratch || !traffic)
		return 0;

	int goes_on = job_link_step(&scratch->walk, &scratch->record.capture, &traffic->job);

	if (traffic->job.next_promise)
		traffic->job.promise = traffic->job.next_promise;
	fingerprint_async_caller(scratch);
	return goes_on;
}

/*
 * Where several react to a promise, all but one may be callbacks on the side, such as one that
 * caches the result. Returns whether the chain goes on, through that one.
 */
__noinline int pass_fork(__u32 index)
{
	struct caller_scratch *scratch = own_caller_scratch();
	struct loop_traffic *traffic = traffic_at(index);
	struct v8_reaction each;
	struct js_frame_ids ids;
	__u64 generator = 0, promise = 0, waiter_cnt = 0;

	if (!scratch || !traffic)
		return 0;

	__u64 reaction = latest_reaction(&scratch->walk, traffic->job.next_promise);

	for (int i = 0; reaction && i < FORK_REACTIONS_MAX; i++) {
		if (!read_reaction(&scratch->walk, reaction, &each, &reaction))
			return 0;
		if (each.kind == REACTION_THEN)
			continue;
		waiter_cnt++;
		generator = each.generator;
		promise = each.promise;
	}
	if (reaction || waiter_cnt != 1 || !promise)
		return 0;
	traffic->job.promise = traffic->job.next_promise = promise;
	if (generator && identify_generator(&scratch->walk, generator, &ids))
		append_caller(&scratch->record.capture, &ids);
	fingerprint_async_caller(scratch);
	return 1;
}

/* With both calls in a loop's condition, Linux 6.1 refuses the jump between them as a back edge. */
__noinline int next_link(__u32 index)
{
	return follow_chain(index) || pass_fork(index);
}

/* What a site covers. */
enum site_part {
	SITE_STACK = 1,
	SITE_QUEUED = 2, /* its job has not begun */
};

static __always_inline void send_caller(struct thread_slot *slot, struct caller_scratch *scratch,
					int parts, __u64 now_ns)
{
	struct caller_record *record = &scratch->record;
	struct capture *capture = &record->capture;

	walk_begin(&scratch->walk, capture);
	for (int step = 0;
	     (parts & SITE_STACK) && step < CALLER_FRAME_MAX && capture_caller_frame(); step++)
		;
	record->header = header_for(slot, RECORD_CALLER, now_ns);
	record->site = scratch->site;

	__u64 sz = __builtin_offsetof(struct caller_record, capture.payload) +
		   (capture->awaiting.sz ? capture->payload_sz
					 : capture->frame_cnt * sizeof(struct raw_frame));

	PIN(sz);
	if (sz <= sizeof(*record) && send(slot, record, sz, false))
		bpf_map_update_elem(&known_sites, &record->site, &now_ns, BPF_ANY);
}

static __always_inline __u64 find_site(struct thread_slot *slot, struct caller_scratch *scratch,
				       int parts, __u64 task, __u64 now_ns)
{
	struct capture *capture = &scratch->record.capture;

	scratch->walk.subject = slot->settings.subject;
	scratch->walk.function = scratch->walk.function_map = scratch->walk.script = 0;
	scratch->site = slot->settings.attached_ns;
	capture->payload_sz = capture->awaiting.offset =
		CALLER_FRAME_MAX * sizeof(struct raw_frame);
	capture->awaiting.sz = 0;
	if (parts & SITE_STACK) {
		capture->registers.sp = kernel_word(&user_registers_of(current_task())->SAVED_SP);
		walk_begin(&scratch->walk, capture);
		if (!capture->anchor_fp)
			return 0;
		scratch->site = mixed(scratch->site, scratch->walk.pc);
		for (int step = 0; step < CALLER_FRAME_MAX && fingerprint_frame(); step++)
			;
	}
	if (task && begin_chain(slot->index, task, parts & SITE_QUEUED))
		for (int link = 0; link < JOB_LINK_MAX && next_link(slot->index); link++)
			;
	if (!parts)
		return 0;

	const __u64 *sent_ns = bpf_map_lookup_elem(&known_sites, &scratch->site);

	if ((!sent_ns || now_ns > *sent_ns + SITE_LIFE_NS) &&
	    may_capture(&slot->caller_budget_ns, now_ns))
		send_caller(slot, scratch, parts, now_ns);
	return scratch->site;
}

/* With a microtask, it also follows that one's chain, in the loop's `job`. */
__noinline __u64 site_of(__u32 index, int parts, __u64 task, __u64 now_ns)
{
	struct caller_scratch *scratch = own_caller_scratch();
	struct thread_slot *slot = slot_at(index);
	__u64 site = 0;

	if (!scratch || !slot)
		return 0;
	__sync_fetch_and_add(&scratch->user_cnt, 1);
	if (*(volatile __u64 *)&scratch->user_cnt == 1)
		site = find_site(slot, scratch, parts, task, now_ns);
	__sync_fetch_and_add(&scratch->user_cnt, -1);
	return site;
}

static __always_inline __u64 current_site(__u32 index, __u64 now_ns)
{
	return site_of(index, SITE_STACK, 0, now_ns);
}

static __always_inline struct beginning begin_operation(const struct thread_slot *slot,
							__u64 now_ns)
{
	__u64 js_entry_sp = js_entry_sp_of(slot);

	return (struct beginning){ js_entry_sp ? current_site(slot->index, now_ns) : 0,
				   js_entry_sp };
}

/* Copies a string of the target's. Returns its size with the NUL; it is empty if unreadable. */
static __always_inline __u64 copy_name(char name[OPERATION_NAME_SZ], __u64 address)
{
	long sz = address ? bpf_probe_read_user_str(name, OPERATION_NAME_SZ, (void *)address) : 0;
	__u64 length = sz - 1;

	PIN(length);
	if (length < OPERATION_NAME_SZ)
		return length + 1;
	name[0] = '\0';
	return 1;
}
