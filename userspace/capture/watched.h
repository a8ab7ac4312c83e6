/* A process and its loops while they are watched: what every engine needs of them. */
#pragma once

#include "core/event.h"
#include "symbols/named_stack.h"
#include "symbols/v8/heap/heap.h"
#include "userspace/capture/stacks/timer_lists.h"
#include "userspace/target/cgroup.h"
#include "userspace/target/cgroup_memory.h"
#include "userspace/target/node_loop.h"

/* Sees each event of a loop before it is sent, and may give it its context. */
struct loop_observer {
	void (*observe)(void *context, struct event *event);
	void *context;
};

struct watched_loop {
	struct watched_process *owner;
	pid_t tid;
	struct node_loop node_loop;
	struct capture_subject subject;
	struct v8_reader *reader; /* NULL if its frames cannot be read, or not yet */
	struct v8_heap *heap; /* likewise */
	struct job_reader *jobs; /* likewise */
	struct timer_looks *timer_looks; /* set with the reader */
	uint64_t found_ns;
	bool v8_settled; /* nothing more will be learned of its Isolate */
	bool exact_gc, exhaustion_is_probed; /* set by the engine */
	uint64_t closer_look_until_ns; /* see tracker_look_closer() */
	uint64_t ended_ns; /* set by the engine when the thread has gone */
	struct exit_event exit; /* with that, how its process is ending, if the engine can tell */
	uint64_t requests_unwatched_since_ns; /* set by the engine; the tracker tells of it */
	struct loop_observer observer; /* may be unset */
	void *engine_state;
};

/* A thread that has no loop so far. */
struct candidate_thread {
	pid_t tid;
	uint64_t first_seen_ns;
	uint64_t next_look_ns; /* UINT64_MAX: never */
	uint64_t unwatched_since_ns; /* if it has one that the engine refused */
	bool was_old; /* when it was first seen, so it is no worker that still boots */
};

struct watched_process {
	struct node_process *node;
	const struct event_sink *sink;
	const struct naming *naming;
	struct namer *namer;
	struct unwinder *unwinder;
	struct v8_layout *layout; /* NULL for a V8 that we cannot read */
	struct cpu_cgroup *cgroup;
	ARRAY_OF(struct watched_loop *) loops; /* the main one first */
	ARRAY_OF(struct candidate_thread) threads;
	uint64_t listing_due_ns; /* of those, even if their number has not changed */
	uint64_t steady_listing_cnt; /* in a row that found no change, and no worker */
	uint64_t ended_threads_cpu_ns; /* when loopscope was last held up, or at the attach */
	uint64_t asked_since_ns; /* what its workers did before is no part of the run */
	uint64_t ended_ns; /* of its main loop */
	struct exit_event exit;
	enum recent_kill recent_kill; /* when it ended */
	bool is_traced_at_startup; /* loopscope itself traces it, so no stop is a debugger's */
	void *engine_state;
};

/* Takes `node`, also on failure. Fails only if V8's names were asked for and cannot be read. */
int watched_process_new(struct node_process *node, const struct naming *naming,
			const struct event_sink *sink, struct watched_process **out,
			struct diag *d);
void watched_process_free(struct watched_process *process); /* after its loops */

/* NULL if the thread has no loop, or not yet. */
struct watched_loop *watched_loop_find(struct watched_process *process, pid_t tid);
void watched_loop_free(struct watched_loop *loop);
/* Tries again to read a young Isolate. Returns whether `subject` has changed. */
bool watched_loop_settle(struct watched_loop *loop);

/* An event of this process or loop, with only its header filled in. */
struct event process_event_at(const struct watched_process *process, enum event_kind kind,
			      uint64_t time_ns);
struct event loop_event_at(const struct watched_loop *loop, enum event_kind kind, uint64_t time_ns);

void loop_send(const struct watched_loop *loop, const struct event *event);

static inline bool loop_is_watched_from_start(const struct watched_loop *loop)
{
	const struct node_process *node = loop->owner->node;

	return node->is_at_first_line && loop->tid == process_pid(node->process);
}

static inline const struct process *loop_process(const struct watched_loop *loop)
{
	return loop->owner->node->process;
}
