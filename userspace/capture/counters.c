#include "userspace/capture/counters.h"

#include "core/clock.h"
#include "core/hash.h"
#include "userspace/capture/memory/footprints.h"
#include "userspace/capture/memory/write_queues.h"
#include "userspace/target/node_loop.h"
#include "userspace/target/resources.h"

/* A little under the time between drains, so that every drain reads the counters. */
#define ROUND_INTERVAL_MIN_NS (80 * NS_PER_MS)
/* Unspent CPU budget is saved up for this long. */
#define UNUSED_BUDGET_NS NS_PER_S
/* How far ahead of its budget a heap is read because it grows, or a worker's for a stall. */
#define OVER_BUDGET_NS (5 * NS_PER_S)
/* For counters that cost more and matter less: the host, a quota, an idle loop. */
#define SLOW_INTERVAL_NS NS_PER_S
/* Reading a heap takes dozens of system calls; in less CPU time than this it changes little. */
#define HEAP_CPU_STEP_NS (2 * NS_PER_MS)
/* With more processes than this, the budget is kept for those whose loops have lately worked. */
#define FEW_PROCESSES_MAX 8
#define ACTIVE_BUSY_NS (2 * NS_PER_MS)
#define ACTIVE_FOR_NS (2 * NS_PER_S)
/* For so long after a new high, a heap is read this often, and the rounds give way to it. */
#define GROWING_FOR_NS (3 * NS_PER_S)
#define GROWING_INTERVAL_NS (450 * NS_PER_MS)
#define THREADS_MAX 1024
/* A thread that has just started does not show its role yet. */
#define ROLE_TRIES_MAX 3

struct counted_thread {
	UT_hash_handle hh;
	pid_t tid;
	struct task_meter *meter;
	enum thread_role role;
	unsigned int role_try_cnt;
	struct counter_event reading;
	uint64_t read_ns; /* 0 before the first reading */
	bool reading_sent, has_ever_run;
	uint64_t heap_cpu_ns; /* its CPU time when its heap was last read */
	uint64_t heap_ns; /* when that was */
	uint64_t round; /* the latest that found it */
	struct v8_heap_figures heap; /* the latest */
	struct footprint_meter footprints;
	struct write_queue_meter write_queues;
};

struct counted_process {
	const struct watched_process *watched;
	struct task_meter *meter;
	struct counted_thread *threads; /* by id */
	bool has_quota;
	uint64_t active_until_ns;
	uint64_t others_cpu_ns; /* beside the main thread's, at their last round */
	struct process_meter memory;
};

struct counter_round {
	uint64_t number;
	bool slow, last;
};

/* Each has a budget of its own, so that many workers do not blur the main loop's figures. */
enum pass {
	PASS_MAIN,
	PASS_OTHER_THREADS,
	PASS_WORKER_HEAPS,
	PASS_CNT,
};

struct pass_schedule {
	uint64_t round_ns, slow_round_ns; /* when the latest began */
	uint64_t slow_round_cnt;
	uint64_t paid_ns; /* when the readings so far will have been paid for */
	uint64_t overdue_ns; /* the readings between rounds put the next off no further */
};

struct counters {
	const struct event_sink *sink;
	struct event_sink inlet;
	ARRAY_OF(struct counted_process) processes;
	size_t found_index;
	uint64_t round_cnt;
	struct pass_schedule schedules[PASS_CNT];
	struct kill_counter host_kills;
};

static void free_thread(struct counted_thread *thread)
{
	task_meter_free(thread->meter);
	free(thread);
}

static void release_process(struct counted_process *process)
{
	hash_free_all(process->threads, free_thread);
	process_meter_release(&process->memory);
	task_meter_free(process->meter);
}

void counters_free(struct counters *counters)
{
	if (!counters)
		return;
	array_for_each(process, &counters->processes)
		release_process(process);
	array_free(&counters->processes);
	free(counters);
}

static void send_heap(const struct watched_loop *loop, struct v8_heap_figures *figures)
{
	if (!loop->heap || !v8_heap_read(loop->heap, figures))
		return;

	struct event event = loop_event_at(loop, EVENT_HEAP, clock_now_ns());

	event.heap = (struct heap_event){ figures->used_bytes, figures->limit_bytes,
					  figures->allocated_bytes };
	loop_send(loop, &event);
}

void counters_send_heap(const struct watched_loop *loop)
{
	send_heap(loop, &(struct v8_heap_figures){ 0 });
}

/* NULL if there are too many. */
static struct counted_thread *thread_of(struct counted_process *process, pid_t tid)
{
	struct counted_thread *thread = hash_find(process->threads, tid, tid);

	if (thread || HASH_COUNT(process->threads) >= THREADS_MAX)
		return thread;
	thread = must_new(struct counted_thread, .tid = tid,
			  .meter = task_meter_new(process->watched->node->process, tid));
	HASH_ADD_INT(process->threads, tid, thread);
	return thread;
}

static void send_reading(const struct watched_process *process, struct counted_thread *thread)
{
	struct event event = process_event_at(process, EVENT_COUNTER, thread->read_ns);

	if (thread->role == THREAD_OTHER && thread->role_try_cnt < ROLE_TRIES_MAX) {
		thread->role = thread_role_find(process->node->process, process->node, thread->tid);
		thread->role_try_cnt++;
	}
	event.tid = thread->tid;
	event.counter = thread->reading;
	event.counter.role = thread->role;
	event_send(process->sink, &event);
	thread->reading_sent = true;
}

/* `loop` is NULL if the thread has none. */
static void read_thread(const struct watched_process *process, const struct watched_loop *loop,
			struct counted_thread *thread, bool even_if_idle)
{
	struct counter_event reading;

	if (!task_meter_read(thread->meter, &reading))
		return;

	bool has_run = thread->read_ns && reading.cpu_ns != thread->reading.cpu_ns;

	if (loop)
		reading.timer_start_cnt =
			process_read_word(loop_process(loop), loop->node_loop.timer_count_address);
	if (loop && loop->timer_looks) {
		reading.timer_look_cnt = loop->timer_looks->cnt;
		reading.brief_timer_cnt = loop->timer_looks->brief_cnt;
	}
	if (has_run && !thread->reading_sent)
		send_reading(process, thread);
	thread->reading = reading;
	thread->read_ns = clock_now_ns();
	thread->reading_sent = false;
	thread->has_ever_run |= has_run;
	if (has_run || even_if_idle)
		send_reading(process, thread);
}

static void forget_ended_threads(struct counted_process *process, uint64_t round)
{
	struct counted_thread *thread, *next;

	HASH_ITER(hh, process->threads, thread, next) {
		if (thread->round == round || thread->role == THREAD_MAIN)
			continue;
		/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it cannot follow uthash's links */
		HASH_DEL(process->threads, thread);
		free_thread(thread);
	}
}

static void read_heap(const struct counted_process *process, const struct watched_loop *loop,
		      struct counted_thread *thread, bool last)
{
	thread->heap_ns = clock_now_ns();
	thread->heap_cpu_ns = thread->reading.cpu_ns;
	send_heap(loop, &thread->heap);
	footprint_send_if_due(&thread->footprints, loop, &thread->heap,
			      thread->role == THREAD_MAIN ? &process->memory : NULL, last);
}

static void read_cgroup(struct counted_process *process, struct counter_round round)
{
	const struct watched_process *watched = process->watched;
	struct event event = process_event_at(watched, EVENT_COUNTER, clock_now_ns());

	if (!watched->cgroup || (!round.slow && !process->has_quota))
		return;
	if (round.slow ? !cpu_cgroup_read(watched->cgroup, &event.counter)
		       : !cpu_cgroup_reread(watched->cgroup, &event.counter))
		return;

	const struct cgroup_reading *baseline = &cpu_cgroup_news(watched->cgroup)->baseline;

	if (baseline->time_ns) {
		struct event earlier = process_event_at(watched, EVENT_COUNTER, baseline->time_ns);

		earlier.counter = baseline->counters;
		event_send(watched->sink, &earlier);
	}
	process->has_quota = event.counter.quota_ns != 0;
	event_send(watched->sink, &event);
}

static void read_main(struct counted_process *process, struct counter_round round)
{
	const struct watched_process *watched = process->watched;
	const struct watched_loop *loop = watched->loops.items[0];
	struct counted_thread *thread = thread_of(process, loop->tid);
	struct event event = process_event_at(watched, EVENT_COUNTER, clock_now_ns());

	if (task_meter_read(process->meter, &event.counter)) {
		event_send(watched->sink, &event);
		process->memory.rss_bytes = event.counter.rss_bytes;
	}
	process_meter_update(&process->memory, watched->node->process);
	read_cgroup(process, round);
	if (!thread)
		return;
	thread->role = THREAD_MAIN;
	read_thread(watched, loop, thread, round.slow);
	read_heap(process, loop, thread, round.last);
}

/* Also true if the main thread's reading is out of date. */
static bool others_may_have_run(struct counted_process *process)
{
	const struct watched_loop *loop = process->watched->loops.items[0];
	const struct counted_thread *main_thread = thread_of(process, loop->tid);
	uint64_t before_ns = process->others_cpu_ns;

	process->others_cpu_ns = process_cpu_ns(loop_process(loop)) -
				 (main_thread ? main_thread->reading.cpu_ns : 0);
	return process->others_cpu_ns != before_ns;
}

static void read_other_threads(struct counted_process *process, struct counter_round round)
{
	const struct watched_process *watched = process->watched;
	bool may_have_run = others_may_have_run(process) || round.last;
	struct counted_thread *thread;

	array_for_each(loop, &watched->loops) {
		thread = thread_of(process, (*loop)->tid);
		if (!thread || thread->role == THREAD_MAIN)
			continue;
		thread->role = THREAD_WORKER;
		thread->round = round.number;
		read_thread(watched, *loop, thread, round.slow || !thread->read_ns);
	}
	array_for_each(other, &watched->threads) {
		thread = thread_of(process, other->tid);
		if (!thread || thread->role == THREAD_MAIN || thread->round == round.number)
			continue;
		thread->round = round.number;
		if (may_have_run || !thread->read_ns) {
			read_thread(watched, NULL, thread, round.last && thread->has_ever_run);
		} else {
			thread->read_ns = clock_now_ns();
			thread->reading_sent = false;
		}
	}
	forget_ended_threads(process, round.number);
}

/* Reads the busiest worker's heap, one per round: all would cost seconds of the budget. */
static void read_worker_heaps(struct counted_process *process, struct counter_round round)
{
	const struct watched_loop *stalest = NULL;
	uint64_t most_ns = HEAP_CPU_STEP_NS;

	array_for_each(loop, &process->watched->loops) {
		struct counted_thread *thread = thread_of(process, (*loop)->tid);

		if (!thread || thread->role != THREAD_WORKER)
			continue;
		if (round.last) {
			read_heap(process, *loop, thread, true);
		} else if (thread->reading.cpu_ns >= thread->heap_cpu_ns + most_ns) {
			most_ns = thread->reading.cpu_ns - thread->heap_cpu_ns;
			stalest = *loop;
		}
	}
	if (stalest)
		read_heap(process, stalest, thread_of(process, stalest->tid), false);
}

static const struct {
	void (*read)(struct counted_process *process, struct counter_round round);
	uint64_t cost_divisor; /* it takes one part in so many of a core; all together, 0.22% */
} passes[PASS_CNT] = {
	[PASS_MAIN] = { read_main, 1000 },
	[PASS_OTHER_THREADS] = { read_other_threads, 1100 },
	[PASS_WORKER_HEAPS] = { read_worker_heaps, 3300 },
};

static void read_host(struct counters *counters)
{
	struct event event = { .kind = EVENT_COUNTER, .time_ns = clock_now_ns() };

	if (resources_read_host(&event.counter))
		event_send(counters->sink, &event);
	host_kills_update(&counters->host_kills);
}

static void charge(struct counters *counters, enum pass pass, uint64_t start_cpu_ns)
{
	uint64_t *paid_ns = &counters->schedules[pass].paid_ns;

	*paid_ns = MAX(*paid_ns, saturating_sub(clock_now_ns(), UNUSED_BUDGET_NS)) +
		   (clock_cpu_ns() - start_cpu_ns) * passes[pass].cost_divisor;
}

static enum pass heap_pass_of(const struct counted_thread *thread)
{
	return thread->role == THREAD_MAIN ? PASS_MAIN : PASS_WORKER_HEAPS;
}

static bool may_read_ahead(const struct counters *counters, const struct counted_thread *thread)
{
	return counters->schedules[heap_pass_of(thread)].paid_ns < clock_now_ns() + OVER_BUDGET_NS;
}

/* The next round waits until this has been paid for. */
static void read_ahead(struct counters *counters, struct counted_process *process,
		       struct counted_thread *thread)
{
	uint64_t start_cpu_ns = clock_cpu_ns();

	if (thread->role == THREAD_MAIN)
		read_main(process, (struct counter_round){ 0 });
	else
		array_for_each(loop, &process->watched->loops)
			if ((*loop)->tid == thread->tid)
				read_heap(process, *loop, thread, false);
	charge(counters, heap_pass_of(thread), start_cpu_ns);
}

/* A stall's cause depends on how full the heap is. Starved workers stall together: charge them. */
static void refresh_heap(struct counters *counters, struct counted_process *process, pid_t tid)
{
	struct counted_thread *thread = thread_of(process, tid);

	if (!thread || clock_now_ns() < thread->heap_ns + ROUND_INTERVAL_MIN_NS)
		return;
	if (thread->role == THREAD_MAIN)
		read_heap(process, process->watched->loops.items[0], thread, false);
	else if (may_read_ahead(counters, thread))
		read_ahead(counters, process, thread);
}

static bool shows_activity(const struct event *event)
{
	return event->kind == EVENT_STALL || event->kind == EVENT_WAKE_DELAY ||
	       (event->kind == EVENT_INTERVAL && event->interval.busy_ns >= ACTIVE_BUSY_NS);
}

/* Each drain goes through the processes in much the same order, so the search resumes. */
static struct counted_process *find_process(struct counters *counters, pid_t pid)
{
	size_t cnt = counters->processes.cnt;

	for (size_t tried = 0; tried < cnt; tried++, counters->found_index++) {
		struct counted_process *process =
			&counters->processes.items[counters->found_index % cnt];

		if (process_pid(process->watched->node->process) == pid)
			return process;
	}
	return NULL;
}

static void forward_event(void *context, const struct event *event)
{
	struct counters *counters = context;
	struct counted_process *process =
		shows_activity(event) ? find_process(counters, event->pid) : NULL;

	if (process) {
		process->active_until_ns = event->time_ns + ACTIVE_FOR_NS;
		if (event->kind == EVENT_STALL)
			refresh_heap(counters, process, event->tid);
	}
	event_send(counters->sink, event);
}

struct counters *counters_new(const struct event_sink *sink)
{
	struct counters *counters = must_calloc(1, sizeof(*counters));

	counters->sink = sink;
	counters->inlet = (struct event_sink){ forward_event, counters };
	return counters;
}

const struct event_sink *counters_inlet(const struct counters *counters)
{
	return &counters->inlet;
}

void counters_add(struct counters *counters, const struct watched_process *process)
{
	struct counted_process *counted = array_push(&counters->processes);
	struct counter_round round = { ++counters->round_cnt, .slow = true };

	counted->watched = process;
	counted->meter = task_meter_new(process->node->process, 0);
	read_main(counted, round);
	read_other_threads(counted, round);
	/* The agent writes it to every recording. Of many processes, each waits for a slow round.
	 */
	if (counters->processes.cnt <= FEW_PROCESSES_MAX)
		read_host(counters);
}

void counters_remove(struct counters *counters, const struct watched_process *process)
{
	array_for_each(counted, &counters->processes) {
		if (counted->watched == process) {
			release_process(counted);
			*counted = counters->processes.items[--counters->processes.cnt];
			return;
		}
	}
}

enum recent_kill counters_recent_kill(const struct counters *counters,
				      const struct watched_process *process)
{
	array_for_each(counted, &counters->processes)
		if (counted->watched == process)
			return process_meter_recent_kill(&counted->memory, &counters->host_kills);
	return KILL_NONE;
}

static void run_if_due(struct counters *counters, enum pass pass, bool last)
{
	struct pass_schedule *schedule = &counters->schedules[pass];
	uint64_t now_ns = clock_now_ns();

	if (!last && now_ns < MAX(MIN(schedule->paid_ns, schedule->overdue_ns),
				  schedule->round_ns + ROUND_INTERVAL_MIN_NS))
		return;

	bool slow = last || now_ns >= schedule->slow_round_ns + SLOW_INTERVAL_NS;
	struct counter_round round = { ++counters->round_cnt, slow, last };
	uint64_t start_cpu_ns = clock_cpu_ns();

	size_t cnt = counters->processes.cnt;

	schedule->slow_round_cnt += slow;
	for (size_t i = 0; i < cnt; i++) {
		struct counted_process *process = &counters->processes.items[i];

		/* Of the idle ones, each slow round reads one. */
		if (last || cnt <= FEW_PROCESSES_MAX || now_ns < process->active_until_ns ||
		    (slow && i == schedule->slow_round_cnt % cnt))
			passes[pass].read(process, round);
	}
	if (slow && pass == PASS_MAIN)
		read_host(counters);
	if (slow)
		schedule->slow_round_ns = now_ns;
	schedule->round_ns = now_ns;
	charge(counters, pass, start_cpu_ns);
	schedule->overdue_ns = schedule->paid_ns + OVER_BUDGET_NS;
}

/* Reads the growing heap that has waited longest. False if none is due, or can be paid for. */
static bool read_growing_heap(struct counters *counters, uint64_t now_ns)
{
	struct counted_thread *stalest = NULL;
	struct counted_process *owner = NULL;

	array_for_each(process, &counters->processes) {
		array_for_each(loop, &process->watched->loops) {
			struct counted_thread *thread =
				hash_find(process->threads, tid, (*loop)->tid);

			if (thread && now_ns < thread->footprints.record_ns + GROWING_FOR_NS &&
			    now_ns >= thread->heap_ns + GROWING_INTERVAL_NS &&
			    (!stalest || thread->heap_ns < stalest->heap_ns) &&
			    may_read_ahead(counters, thread)) {
				stalest = thread;
				owner = process;
			}
		}
	}
	if (stalest)
		read_ahead(counters, owner, stalest);
	return stalest;
}

static void look_closer(struct counted_process *process, uint64_t now_ns)
{
	array_for_each(loop, &process->watched->loops) {
		struct counted_thread *thread = now_ns < (*loop)->closer_look_until_ns
							? thread_of(process, (*loop)->tid)
							: NULL;

		if (thread)
			write_queues_look(&thread->write_queues, *loop);
	}
}

void counters_update(struct counters *counters, bool last)
{
	uint64_t now_ns = clock_now_ns();

	for (enum pass pass = 0; pass < PASS_CNT; pass++)
		run_if_due(counters, pass, last);
	while (read_growing_heap(counters, now_ns))
		;
	array_for_each(process, &counters->processes)
		look_closer(process, now_ns);
}
