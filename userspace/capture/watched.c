#include "userspace/capture/watched.h"

#include <errno.h>
#include <string.h>

#include "core/clock.h"
#include "symbols/perf_map/perf_map.h"
#include "userspace/capture/stacks/job_reader.h"

/* An Isolate that cannot be read after this long is not merely starting up. */
#define V8_PATIENCE_NS (2 * NS_PER_S)

#define PERF_MAP_REMEDY "restart it with --perf-basic-prof --interpreted-frames-native-stack"

static void warn_of_lost_names(const struct watched_process *process, const char *why)
{
	pid_t pid = process_pid(process->node->process);

	if (namer_has_perf_map(process->namer))
		warner_say(process->naming->warner, WARNING_NAMES,
			   "process %d: %s; JavaScript is named from its perf map, without the "
			   "executing line",
			   pid, why);
	else
		warner_say(process->naming->warner, WARNING_NAMES,
			   "process %d: %s; its JavaScript frames have no names. To get "
			   "them, " PERF_MAP_REMEDY,
			   pid, why);
}

int watched_process_new(struct node_process *node, const struct naming *naming,
			const struct event_sink *sink, struct watched_process **out, struct diag *d)
{
	struct watched_process *process = must_calloc(1, sizeof(*process));
	struct diag why;

	process->node = node;
	process->sink = sink;
	process->naming = naming;
	process->namer = namer_new(naming, node->process, node->modules);
	process->unwinder = unwinder_new(node->modules);
	process->cgroup = cpu_cgroup_open(node->process);
	if (naming->js_names == JS_NAMES_PERF_MAP) {
		if (!namer_has_perf_map(process->namer) && !perf_map_exists(node->process))
			warn_of_lost_names(process, "it has no perf map");
	} else if (v8_layout_derive(node->node, &process->layout, &why)) {
		if (naming->js_names == JS_NAMES_V8) {
			diag_fail(d, -ENOTSUP, "process %d: %s; leave out --js-names v8",
				  process_pid(node->process), why.message);
			watched_process_free(process);
			return -ENOTSUP;
		}
		warn_of_lost_names(process, why.message);
	}
	*out = process;
	return 0;
}

void watched_process_free(struct watched_process *process)
{
	array_free(&process->threads);
	array_free(&process->loops);
	cpu_cgroup_free(process->cgroup);
	v8_layout_free(process->layout);
	unwinder_free(process->unwinder);
	namer_free(process->namer);
	node_process_free(process->node);
	free(process);
}

/* A worker takes its loop down after its Isolate, and then its thread ends. */
static bool still_runs(const struct watched_loop *loop)
{
	struct node_loop found;

	return process_alive(loop_process(loop)) &&
	       node_loop_find(loop->owner->node, loop->tid, &found) &&
	       found.address == loop->node_loop.address;
}

static void open_jobs(struct watched_loop *loop)
{
	const struct watched_process *process = loop->owner;
	struct capture_subject *subject = &loop->subject;
	struct v8_collector collector =
		loop->heap ? v8_heap_collector(loop->heap) : (struct v8_collector){ 0 };
	pid_t pid = process_pid(loop_process(loop));

	if (subject->v8.job.current_microtask && collector.state && collector.full_count) {
		subject->gc_state_address = collector.state;
		subject->gc_counts_address = collector.full_count;
		loop->jobs = job_reader_new(process->layout, loop_process(loop), subject);
		return;
	}
	/* The main loop speaks for the binary. A worker's heap may only be on its way out. */
	if (loop->tid != pid || !still_runs(loop))
		return;
	if (!subject->v8.job.current_microtask) {
		warner_say(
			process->naming->warner, WARNING_NAMES,
			"process %d: its V8 keeps promises in a way that this loopscope does not "
			"know, so stalls have no async callers and no request; update loopscope",
			pid);
	} else {
		warner_say(
			process->naming->warner, WARNING_NAMES,
			"process %d: its Node.js lacks the symbols of V8's collector, so requests "
			"are not read from its heap, and only the eBPF engine finds async callers; "
			"use a build that is not stripped",
			pid);
	}
}

bool watched_loop_settle(struct watched_loop *loop)
{
	struct watched_process *process = loop->owner;
	struct diag why = { "its V8 Isolate was not found" };
	int err = -EAGAIN;

	if (loop->v8_settled)
		return false;
	if (node_loop_find_isolate(process->node, &loop->node_loop))
		err = v8_reader_open(process->layout, loop_process(loop), loop->node_loop.isolate,
				     process->naming->warner, &loop->reader, &why);
	loop->v8_settled = err != -EAGAIN || clock_now_ns() > loop->found_ns + V8_PATIENCE_NS;
	if (err) {
		/* An Isolate that is gone belonged to a worker or a process on its way out. */
		if (loop->v8_settled && err != -ESRCH && still_runs(loop))
			warn_of_lost_names(process, why.message);
		return false;
	}

	struct v8_code_range entry = v8_reader_microtasks_entry(loop->reader);

	modules_teach(process->node->modules, entry.start, entry.sz, V8_MICROTASKS_ENTRY_NAME);
	loop->heap = v8_heap_open(process->node->node, loop_process(loop), loop->node_loop.isolate);
	loop->subject.v8 = *v8_reader_offsets(loop->reader);
	loop->subject.isolate = loop->node_loop.isolate;
	loop->subject.async_id_address = node_loop_find_async_id(process->node, &loop->node_loop);
	loop->timer_looks = must_calloc(1, sizeof(*loop->timer_looks));
	open_jobs(loop);
	return true;
}

struct watched_loop *watched_loop_find(struct watched_process *process, pid_t tid)
{
	struct watched_loop loop = { .owner = process, .tid = tid, .v8_settled = !process->layout };

	if (!node_loop_find(process->node, tid, &loop.node_loop))
		return NULL;
	loop.found_ns = clock_now_ns();
	loop.subject.stack_top = loop.node_loop.stack.top;
	loop.subject.loop_time_address = loop.node_loop.time_address;
	loop.subject.mutex_extra_sz = loop.node_loop.mutex_extra_sz;
	watched_loop_settle(&loop);
	return must_copy(&loop, sizeof(loop));
}

void watched_loop_free(struct watched_loop *loop)
{
	if (loop->reader)
		namer_forget_reader(loop->owner->namer, loop->reader);
	free(loop->timer_looks);
	job_reader_free(loop->jobs);
	v8_heap_free(loop->heap);
	v8_reader_free(loop->reader);
	free(loop);
}

struct event process_event_at(const struct watched_process *process, enum event_kind kind,
			      uint64_t time_ns)
{
	struct event event;

	memset(&event, 0, sizeof(event));
	event.kind = kind;
	event.time_ns = time_ns;
	event.pid = process_pid(process->node->process);
	event.process_start_ticks = process_start_ticks(process->node->process);
	return event;
}

struct event loop_event_at(const struct watched_loop *loop, enum event_kind kind, uint64_t time_ns)
{
	struct event event = process_event_at(loop->owner, kind, time_ns);

	event.tid = loop->tid;
	return event;
}

void loop_send(const struct watched_loop *loop, const struct event *event)
{
	struct event observed = *event;

	if (loop->observer.observe)
		loop->observer.observe(loop->observer.context, &observed);
	event_send(loop->owner->sink, &observed);
}
