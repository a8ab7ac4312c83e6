#include "userspace/capture/tracker.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

#include "core/clock.h"
#include "core/shortage.h"
#include "userspace/capture/blind.h"
#include "userspace/capture/counters.h"
#include "userspace/target/rights.h"
#include "userspace/target/service_name.h"

/* Most workers have their loop and Isolate by then. Later, looks come ever further apart. */
#define THREAD_PATIENCE_NS (5 * NS_PER_S)
#define THREAD_SCAN_INTERVAL_NS (50 * NS_PER_MS)
#define THREAD_COUNTS_PER_SCAN 12
#define THREAD_LISTING_INTERVAL_NS NS_PER_S
#define STEADY_LISTINGS 10
#define OLD_THREAD_PAUSE_FACTOR 3
/* With this long between two updates, loopscope was suspended or starved. */
#define HELD_UP_NS (500 * NS_PER_MS)
/* Every worker takes this much CPU time to boot, also one that then only sleeps. */
#define WORKER_BOOT_NS (10 * NS_PER_MS)
/* For a process whose main loop has ended: to begin to die, and then to dump its core. */
#define DEATH_PATIENCE_NS NS_PER_S
#define DUMP_PATIENCE_NS (60 * NS_PER_S)
/* The most that an engine keeps open for a loop. */
#define LOOP_DESCRIPTOR_CNT 4

struct tracker {
	struct engine *engine;
	const struct event_sink *sink;
	ARRAY_OF(struct watched_process *) processes;
	ARRAY_OF(struct watched_process *) ending; /* with no loops left, until it is known how */
	struct counters *counters;
	uint64_t threads_scanned_ns, scan_cnt;
	uint64_t run_start_ns; /* the end of the first attaches; 0 until the first update */
	uint64_t updated_ns;
};

struct tracker *tracker_new(struct engine *engine, const struct event_sink *sink)
{
	struct tracker tracker = { .engine = engine };

	tracker.counters = counters_new(sink);
	tracker.sink = counters_inlet(tracker.counters);
	return must_copy(&tracker, sizeof(tracker));
}

static void announce_loop(const struct watched_loop *loop, uint64_t time_ns)
{
	struct event event = loop_event_at(loop, EVENT_LOOP, time_ns);

	event.loop = (struct loop_event){ loop->tid == event.pid ? LOOP_MAIN : LOOP_WORKER,
					  loop->exact_gc };
	loop_send(loop, &event);
	counters_send_heap(loop);
}

/* Takes `loop`, also on failure. */
static int add_loop(struct tracker *tracker, struct watched_loop *loop, struct diag *d)
{
	int err = descriptors_available(LOOP_DESCRIPTOR_CNT)
			  ? tracker->engine->kind->add_loop(tracker->engine, loop, d)
			  : shortage_fail(d, errno, "watch thread %d", loop->tid);

	if (err)
		watched_loop_free(loop);
	else
		*array_push(&loop->owner->loops) = loop;
	return err;
}

static void remove_loop(struct tracker *tracker, struct watched_loop *loop)
{
	tracker->engine->kind->remove_loop(tracker->engine, loop);
	watched_loop_free(loop);
}

static void remove_process(struct tracker *tracker, struct watched_process *process)
{
	array_for_each(loop, &process->loops)
		remove_loop(tracker, *loop);
	if (tracker->engine->kind->remove_process)
		tracker->engine->kind->remove_process(tracker->engine, process);
	counters_remove(tracker->counters, process);
	watched_process_free(process);
}

static void send_late_loop_time(const struct tracker *tracker, const struct watched_loop *loop)
{
	if (tracker->run_start_ns)
		blind_send_before_attach(loop,
					 MAX(tracker->run_start_ns, loop->owner->asked_since_ns),
					 tracker->engine->threshold_ns);
}

/* Returns whether the thread needs no further look. */
static bool try_worker(struct tracker *tracker, struct watched_process *process,
		       struct candidate_thread *thread)
{
	struct watched_loop *loop = watched_loop_find(process, thread->tid);
	struct diag why;

	if (!loop)
		return false;

	int err = add_loop(tracker, loop, &why);

	/* Its loop is being set up or taken down. One that stays so is worth a warning. */
	if (err == -EAGAIN && clock_now_ns() < thread->first_seen_ns + THREAD_PATIENCE_NS)
		return false;
	if (!err) {
		announce_loop(loop, clock_now_ns());
		send_late_loop_time(tracker, loop);
	} else if (err != -ESRCH) {
		warner_say(process->naming->warner, WARNING_UNWATCHED,
			   "a worker thread is not watched: %s", why.message);
		thread->unwatched_since_ns = thread->first_seen_ns;
		blind_send_part(process->sink,
				process_event_at(process, EVENT_BLIND, clock_now_ns()),
				BLIND_UNWATCHED, &thread->unwatched_since_ns, true);
	}
	return true;
}

static int compare_threads(const void *a, const void *b)
{
	return COMPARE(((const struct candidate_thread *)a)->tid,
		       ((const struct candidate_thread *)b)->tid);
}

/* How many scans it takes to count the threads of every process. */
static size_t scans_per_count(const struct tracker *tracker)
{
	return howmany(tracker->processes.cnt, THREAD_COUNTS_PER_SCAN);
}

/* Each process has ten threads that never get a loop, so with many the looks thin out sooner. */
static uint64_t time_of_next_look(const struct tracker *tracker,
				  const struct candidate_thread *thread, uint64_t now_ns)
{
	uint64_t patience_ns = THREAD_PATIENCE_NS / scans_per_count(tracker);

	if (thread->was_old)
		return now_ns + (now_ns - thread->first_seen_ns) * OLD_THREAD_PAUSE_FACTOR;
	return now_ns + saturating_sub(now_ns, thread->first_seen_ns + patience_ns) / 2;
}

static bool is_old(const struct watched_process *process, pid_t tid)
{
	struct task_stat stat;

	return process_thread_stat(process->node->process, tid, &stat) &&
	       clock_wall_of_ticks(stat.start_ticks) + THREAD_PATIENCE_NS < clock_wall_ns();
}

static void find_workers(struct tracker *tracker, struct watched_process *process)
{
	__typeof__(process->threads) known = process->threads;
	uint64_t now_ns = clock_now_ns();
	pid_list tids = { 0 };
	size_t kept_cnt = 0;

	process_threads(process->node->process, &tids);
	memset(&process->threads, 0, sizeof(process->threads));
	array_for_each(tid, &tids) {
		struct candidate_thread thread = { *tid, now_ns, now_ns, 0, false };
		const struct candidate_thread *before =
			known.cnt ? bsearch(&thread, known.items, known.cnt, sizeof(thread),
					    compare_threads)
				  : NULL;

		kept_cnt += before != NULL;
		if (before)
			thread = *before;
		else
			thread.was_old = is_old(process, *tid);
		if (*tid != process_pid(process->node->process) && now_ns >= thread.next_look_ns)
			thread.next_look_ns = try_worker(tracker, process, &thread)
						      ? UINT64_MAX
						      : time_of_next_look(tracker, &thread, now_ns);
		*array_push(&process->threads) = thread;
	}
	/* Where threads come and go, or workers may, one can take another's place at any time. */
	if (process->threads.cnt == known.cnt && kept_cnt == known.cnt && process->loops.cnt == 1)
		process->steady_listing_cnt++;
	else
		process->steady_listing_cnt = 0;
	process->listing_due_ns = process->steady_listing_cnt < STEADY_LISTINGS
					  ? 0
					  : now_ns + THREAD_LISTING_INTERVAL_NS;
	array_sort(&process->threads, compare_threads);
	array_free(&known);
	array_free(&tids);
}

/*
 * Of many processes, a scan lists the threads of one and counts those of a few, in turn. A thread
 * that only takes another's place waits for the listing.
 */
static bool is_worth_listing(const struct tracker *tracker, const struct watched_process *process,
			     size_t place, uint64_t now_ns)
{
	size_t cnt = tracker->processes.cnt;

	if ((tracker->scan_cnt + place) % cnt == 0 && now_ns >= process->listing_due_ns)
		return true;
	array_for_each(thread, &process->threads)
		if (now_ns >= thread->next_look_ns && thread->tid != process->loops.items[0]->tid)
			return true;
	return (tracker->scan_cnt + place) % scans_per_count(tracker) == 0 &&
	       process_thread_cnt(process->node->process) != process->threads.cnt;
}

static void announce_process(const struct watched_process *process)
{
	const struct node_process *node = process->node;
	struct event event = process_event_at(process, EVENT_PROCESS, clock_now_ns());
	char service[SERVICE_NAME_SZ];
	struct pod pod;

	service_name_find(node->process, service, &pod);
	event.process = (struct process_event){ node->version[0] ? node->version : NULL,
						node->title, service, pod_names_of(&pod) };
	event_send(process->sink, &event);
	announce_loop(process->loops.items[0], event.time_ns);
}

int tracker_add(struct tracker *tracker, struct node_process *node, const struct naming *naming,
		struct diag *d)
{
	pid_t pid = process_pid(node->process);
	struct watched_process *process;
	struct node_loop probe;

	/* Before anything that might warn, since the caller may try again. */
	if (!node_loop_find(node, pid, &probe)) {
		bool denied = !process_read(node->process, node->stack_start, &probe, 1) &&
			      errno == EPERM;

		node_process_free(node);
		if (denied)
			return rights_word_unreadable(pid, d);
		return diag_fail(d, -EAGAIN,
				 "process %d has no event loop that loopscope can find; if it is "
				 "still starting, try again",
				 pid);
	}

	int err = watched_process_new(node, naming, tracker->sink, &process, d);

	if (err)
		return err;
	err = tracker->engine->kind->add_process(tracker->engine, process, d);
	if (!err) {
		struct watched_loop *loop = watched_loop_find(process, pid);

		err = loop ? add_loop(tracker, loop, d)
			   : diag_fail(d, -ESRCH, "process %d exited during the attach", pid);
	}
	if (err) {
		remove_process(tracker, process);
		return err;
	}
	*array_push(&tracker->processes) = process;
	process->is_traced_at_startup = node->is_at_first_line;
	process->asked_since_ns = clock_now_ns();
	process->ended_threads_cpu_ns = blind_ended_threads_cpu_ns(node->process);
	announce_process(process);
	find_workers(tracker, process);
	counters_add(tracker->counters, process);
	if (!tracker->run_start_ns)
		tracker->updated_ns = clock_now_ns();
	return 0;
}

static struct watched_process *process_among(struct watched_process *const *processes, size_t cnt,
					     pid_t pid)
{
	for (size_t i = 0; i < cnt; i++)
		if (process_pid(processes[i]->node->process) == pid)
			return processes[i];
	return NULL;
}

bool tracker_follows(const struct tracker *tracker, pid_t pid)
{
	return process_among(tracker->processes.items, tracker->processes.cnt, pid) ||
	       process_among(tracker->ending.items, tracker->ending.cnt, pid);
}

size_t tracker_process_cnt(const struct tracker *tracker)
{
	return tracker->processes.cnt + tracker->ending.cnt;
}

void tracker_note_late(struct tracker *tracker, pid_t pid)
{
	struct watched_process *process =
		process_among(tracker->processes.items, tracker->processes.cnt, pid);

	if (!process)
		return;
	process->asked_since_ns = 0;
	array_for_each(loop, &process->loops)
		send_late_loop_time(tracker, *loop);
}

void tracker_look_closer(struct tracker *tracker, pid_t pid, pid_t tid, uint64_t until_ns)
{
	struct watched_process *process =
		process_among(tracker->processes.items, tracker->processes.cnt, pid);

	for (size_t i = 0; process && i < process->loops.cnt; i++)
		if (process->loops.items[i]->tid == tid)
			process->loops.items[i]->closer_look_until_ns = until_ns;
}

void tracker_note_startup_tracer_gone(struct tracker *tracker)
{
	array_for_each(process, &tracker->processes)
		(*process)->is_traced_at_startup = false;
}

const struct event_sink *tracker_sink(const struct tracker *tracker)
{
	return tracker->sink;
}

/* Sets how a process whose main loop has ended did so. False if a later look may tell more. */
static bool learn_exit(struct watched_process *process, bool last)
{
	const struct node_process *node = process->node;
	bool is_alive = process_alive(node->process);
	struct task_stat stat;

	if (!process->exit.reason)
		process->exit = process_exit_read(node->process);
	if (process->exit.reason || !is_alive)
		return true;

	uint64_t waited_ns = clock_now_ns() - process->ended_ns;

	if (!task_stat_read(process_proc_fd(node->process), "stat", &stat) || task_is_dying(&stat))
		return last || waited_ns >= DUMP_PATIENCE_NS;
	/* Each program gets a stack of its own. */
	if (stat.stack_start && stat.stack_start != node->stack_start) {
		process->exit.reason = EXIT_REASON_EXEC;
		warner_say(process->naming->warner, WARNING_UNWATCHED,
			   "process %d called exec, so the program that was watched has ended; "
			   "only --children and the agent go on to watch the new one",
			   process_pid(node->process));
		return true;
	}
	if (!last && waited_ns < DEATH_PATIENCE_NS)
		return false;
	warner_say(process->naming->warner, WARNING_UNWATCHED,
		   "process %d lives on, but its loop can no longer be read; if it has changed its "
		   "user, run loopscope as root",
		   process_pid(node->process));
	blind_send_part(process->sink, process_event_at(process, EVENT_BLIND, clock_now_ns()),
			BLIND_UNWATCHED, &(uint64_t){ process->ended_ns }, true);
	return true;
}

/* A parent that reaps quickly can hide the signal. The host's count alone then proves too little.
 */
static void send_oom_kill(const struct watched_process *process)
{
	struct event event = process_event_at(process, EVENT_EXHAUSTION, process->ended_ns);
	struct exit_event exit = process->exit;

	event.tid = event.pid;
	event.exhaustion = EXHAUSTION_KILLED;
	if (exit.reason == EXIT_REASON_SIGNAL
		    ? exit.number == SIGKILL && process->recent_kill
		    : !exit.reason && process->recent_kill == KILL_IN_CGROUP)
		event_send(process->sink, &event);
}

static void drop_ended_processes(struct tracker *tracker, bool last)
{
	size_t kept = 0;

	array_for_each(entry, &tracker->ending) {
		struct watched_process *process = *entry;
		struct event event =
			process_event_at(process, EVENT_PROCESS_EXIT, process->ended_ns);

		if (!learn_exit(process, last)) {
			tracker->ending.items[kept++] = process;
			continue;
		}
		send_oom_kill(process);
		event.exit = process->exit;
		event_send(tracker->sink, &event);
		remove_process(tracker, process);
	}
	tracker->ending.cnt = kept;
}

/* Returns whether the main loop, with which the process ends, is still there. */
static bool drop_ended_loops(struct tracker *tracker, struct watched_process *process)
{
	size_t kept = 0;

	process->ended_ns = process->loops.items[0]->ended_ns;
	process->exit = process->loops.items[0]->exit;
	array_for_each(loop, &process->loops) {
		uint64_t ended_ns = (*loop)->ended_ns ?: process->ended_ns;
		struct event event = loop_event_at(*loop, EVENT_LOOP_END, ended_ns);

		if (!ended_ns) {
			process->loops.items[kept++] = *loop;
			continue;
		}
		loop_send(*loop, &event);
		remove_loop(tracker, *loop);
	}
	process->loops.cnt = kept;
	if (process->ended_ns) {
		process->recent_kill = counters_recent_kill(tracker->counters, process);
		counters_remove(tracker->counters, process);
		*array_push(&tracker->ending) = process;
	}
	return !process->ended_ns;
}

static void send_unwatched_time(struct watched_process *process, uint64_t now_ns, bool last)
{
	struct event header = process_event_at(process, EVENT_BLIND, now_ns);

	last |= process->loops.items[0]->ended_ns != 0;
	array_for_each(thread, &process->threads) {
		header.tid = thread->tid;
		blind_send_part(process->sink, header, BLIND_UNWATCHED, &thread->unwatched_since_ns,
				last);
	}
	array_for_each(loop, &process->loops) {
		header.tid = (*loop)->tid;
		blind_send_part(process->sink, header, BLIND_REQUESTS_UNWATCHED,
				&(*loop)->requests_unwatched_since_ns, last || (*loop)->ended_ns);
	}
}

/* While loopscope was held up, a worker may have come, stalled and gone. */
static void send_missed_worker_time(const struct tracker *tracker, struct watched_process *process,
				    uint64_t now_ns)
{
	uint64_t before_ns = process->ended_threads_cpu_ns;

	process->ended_threads_cpu_ns = blind_ended_threads_cpu_ns(process->node->process);
	if (process->ended_threads_cpu_ns >=
	    before_ns + MIN(tracker->engine->threshold_ns, WORKER_BOOT_NS))
		blind_send_part(process->sink, process_event_at(process, EVENT_BLIND, now_ns),
				BLIND_ENGINE_GAP, &(uint64_t){ tracker->updated_ns }, true);
}

/* Whatever names and judges a stall must be fresh before the stall is sent. */
static void prepare_batch(struct tracker *tracker, struct watched_process *process)
{
	namer_begin_batch(process->namer);
	array_for_each(loop, &process->loops) {
		if (watched_loop_settle(*loop))
			tracker->engine->kind->update_loop(tracker->engine, *loop);
		if ((*loop)->reader)
			v8_reader_begin_batch((*loop)->reader);
	}
}

static bool is_due(uint64_t *done_ns, uint64_t interval_ns, uint64_t now_ns)
{
	if (now_ns < *done_ns + interval_ns)
		return false;
	*done_ns = now_ns;
	return true;
}

void tracker_update(struct tracker *tracker, bool last)
{
	uint64_t now_ns = clock_now_ns();
	bool scan = is_due(&tracker->threads_scanned_ns, THREAD_SCAN_INTERVAL_NS, now_ns) && !last;
	bool was_held_up = tracker->updated_ns && now_ns >= tracker->updated_ns + HELD_UP_NS;
	size_t kept = 0;

	tracker->run_start_ns = tracker->run_start_ns ?: tracker->updated_ns ?: now_ns;
	tracker->scan_cnt += scan;
	array_for_each(process, &tracker->processes) {
		/* No later scan would find the workers that have started meanwhile. */
		if (last && was_held_up)
			find_workers(tracker, *process);
		prepare_batch(tracker, *process);
	}
	counters_update(tracker->counters, last);
	tracker->engine->kind->drain(tracker->engine, last);
	event_send(tracker->sink, &(struct event){ .kind = EVENT_WATERMARK, .time_ns = now_ns });
	array_for_each(process, &tracker->processes) {
		send_unwatched_time(*process, now_ns, last);
		if (was_held_up)
			send_missed_worker_time(tracker, *process, now_ns);
		if (!drop_ended_loops(tracker, *process))
			continue;
		if (scan && is_worth_listing(tracker, *process, kept, now_ns))
			find_workers(tracker, *process);
		tracker->processes.items[kept++] = *process;
	}
	tracker->processes.cnt = kept;
	tracker->updated_ns = now_ns;
	drop_ended_processes(tracker, last);
}

void tracker_free(struct tracker *tracker)
{
	if (!tracker)
		return;
	array_for_each(process, &tracker->processes)
		remove_process(tracker, *process);
	array_for_each(process, &tracker->ending)
		remove_process(tracker, *process);
	array_free(&tracker->processes);
	array_free(&tracker->ending);
	counters_free(tracker->counters);
	free(tracker);
}
