/*
 * Tells which calls are of one request, whoever's callback sends them. Every chain of promises
 * under a request's handler ends at the same promise, its "root", and so does the chain of the job
 * that writes the response.
 *
 * The collector moves that promise, so each gets a number. Until the next collection, a moved
 * object's old place holds its new address.
 */
#pragma once

#include "bpf/requests/callers.bpf.h"

#define ROOT_PLACES 8 /* of the table, that one promise may take */

static __always_inline struct root *root_at(struct loop_traffic *traffic, __u64 promise, __u64 step)
{
	__u64 place = (mixed(0, promise) >> 32) + step;

	PIN(place);
	return &traffic->roots.roots[place % ROOT_CNT];
}

_Static_assert(!__builtin_offsetof(struct stack_walk, subject), "is_pending() needs only that");

__noinline int promise_is_pending(__u32 index, __u64 promise)
{
	const struct thread_slot *slot = slot_at(index);

	return slot && is_pending((const struct stack_walk *)&slot->settings.subject, promise);
}

/* Returns whether there was room. A promise that has been settled gives up its place. */
__noinline int add_root(__u32 index, __u64 promise, __u64 id)
{
	struct loop_traffic *traffic = traffic_at(index);

	for (__u64 step = 0; traffic && step < ROOT_PLACES; step++) {
		struct root *root = root_at(traffic, promise, step);

		if (!root->promise || !promise_is_pending(index, root->promise)) {
			*root = (struct root){ promise, id };
			return 1;
		}
	}
	return 0;
}

/* After more than one collection, an old place may have been used again. */
__noinline int follow_moved_root(__u32 index, __u64 place, int is_next_collection)
{
	struct loop_traffic *traffic = traffic_at(index);

	PIN(place);
	if (!traffic || place >= ROOT_CNT)
		return 0;

	struct root *root = &traffic->roots.roots[place];
	__u64 first = root->promise ? user_word(root->promise - 1) : 0;

	if (is_heap_object(first) && promise_is_pending(index, root->promise))
		return 0;
	root->promise = 0;
	if (is_next_collection && first && !(first & 7) && promise_is_pending(index, first + 1))
		add_root(index, first + 1, root->id);
	return 0;
}

/* Call before the table is used, and often enough to miss no collection. */
__noinline int follow_moved_roots(__u32 index)
{
	struct loop_traffic *traffic = traffic_at(index);
	const struct thread_slot *slot = slot_at(index);

	if (!traffic || !slot)
		return 0;

	__u64 collections = user_word(slot->settings.subject.gc_counts_address);
	__u32 cnt = (collections >> 32) - (traffic->roots.collections >> 32);

	traffic->roots.collections = collections;
	for (__u64 place = 0; cnt && place < ROOT_CNT; place++)
		follow_moved_root(index, place, cnt == 1);
	return 0;
}

/* Of the chain that was followed last. 0 if it has none, or collections cannot be counted. */
__noinline __u64 root_of_chain(__u32 index, int may_add)
{
	struct loop_traffic *traffic = traffic_at(index);
	const struct thread_slot *slot = slot_at(index);
	__u64 promise = traffic ? traffic->job.promise : 0;

	if (!traffic || !slot || !promise || !slot->settings.subject.gc_counts_address)
		return 0;
	follow_moved_roots(index);
	for (__u64 step = 0; step < ROOT_PLACES; step++) {
		const struct root *root = root_at(traffic, promise, step);

		if (root->promise == promise)
			return root->id;
	}
	return may_add && add_root(index, promise, traffic->roots.last_id + 1)
		       ? ++traffic->roots.last_id
		       : 0;
}

/* 0 outside a microtask. */
static __always_inline __u64 running_task(const struct thread_slot *slot)
{
	const struct capture_subject *subject = &slot->settings.subject;

	if (!subject->isolate || !subject->v8.job.current_microtask)
		return 0;

	__u64 task = word_at(subject->isolate + subject->v8.job.current_microtask);

	return type_at(task) == subject->v8.job.oddball_type ? 0 : task;
}

static __always_inline struct awaited_job follow_job(const struct thread_slot *slot,
						     struct loop_traffic *traffic, int parts,
						     __u64 task, __u64 now_ns)
{
	traffic->job.promise = 0;

	__u64 site = site_of(slot->index, parts, task, now_ns);

	return (struct awaited_job){ site, root_of_chain(slot->index, parts) };
}

/* Of the job that writes a response. Only a root that has had a call is of interest. */
static __always_inline __u64 root_of_answer(const struct thread_slot *slot,
					    struct loop_traffic *traffic, __u64 now_ns)
{
	return follow_job(slot, traffic, 0, running_task(slot), now_ns).root;
}
