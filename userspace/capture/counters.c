#include "userspace/capture/counters.h"

#include "core/clock.h"
#include "core/hash.h"
#include "userspace/target/resources.h"
#include "userspace/target/thread_role.h"

/* A little under the time between drains, so that each of them has a round. */
#define ROUND_INTERVAL_MIN_NS (80 * NS_PER_MS)
#define ROUND_INTERVAL_MAX_NS NS_PER_S
/* Rounds take one part in so many of a core. */
#define COST_DIVISOR 300
#define COST_SMOOTHING 8
/* For what costs more to read and says less: the host, a cgroup with no quota, an idle loop. */
#define SLOW_INTERVAL_NS NS_PER_S
/* Reading a heap takes dozens of system calls; in less CPU time than this it changes little. */
#define HEAP_CPU_STEP_NS (2 * NS_PER_MS)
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
	bool reading_sent;
	uint64_t heap_cpu_ns; /* its CPU time when its heap was last read */
	uint64_t round; /* the latest that found it */
};

struct counted_process {
	const struct watched_process *watched;
	struct task_meter *meter;
	struct counted_thread *threads; /* by id */
	bool has_quota;
};

struct round {
	uint64_t number;
	bool slow, last;
};

struct counters {
	const struct event_sink *sink;
	ARRAY_OF(struct counted_process) processes;
	uint64_t round_cnt;
	uint64_t round_ns, slow_round_ns; /* when the latest began */
	uint64_t round_cost_ns; /* a moving average */
};

struct counters *counters_new(const struct event_sink *sink)
{
	struct counters counters = { .sink = sink };

	return must_copy(&counters, sizeof(counters));
}

static void free_thread(struct counted_thread *thread)
{
	task_meter_free(thread->meter);
	free(thread);
}

static void release_process(struct counted_process *process)
{
	hash_free_all(process->threads, free_thread);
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

void counters_send_heap(const struct watched_loop *loop)
{
	struct v8_heap_figures figures;

	if (!loop->heap || !v8_heap_read(loop->heap, &figures))
		return;

	struct event event = loop_event_at(loop, EVENT_HEAP, clock_now_ns());

	event.heap = (struct heap_event){ figures.used_bytes, figures.limit_bytes,
					  figures.allocated_bytes };
	loop_send(loop, &event);
}

/* NULL if there are too many. */
static struct counted_thread *thread_of(struct counted_process *process, pid_t tid)
{
	struct counted_thread *thread;

	HASH_FIND_INT(process->threads, &tid, thread);
	if (thread || HASH_COUNT(process->threads) >= THREADS_MAX)
		return thread;
	thread = must_calloc(1, sizeof(*thread));
	thread->tid = tid;
	thread->meter = task_meter_new(process->watched->node->process, tid);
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

static void read_thread(const struct watched_process *process, struct counted_thread *thread,
			uint64_t now_ns, bool even_if_idle)
{
	struct counter_event reading;

	if (!task_meter_read(thread->meter, &reading))
		return;

	bool has_run = thread->read_ns && reading.cpu_ns != thread->reading.cpu_ns;

	if (has_run && !thread->reading_sent)
		send_reading(process, thread);
	thread->reading = reading;
	thread->read_ns = now_ns;
	thread->reading_sent = false;
	if (has_run || even_if_idle)
		send_reading(process, thread);
}

static void forget_ended_threads(struct counted_process *process, uint64_t round)
{
	struct counted_thread *thread, *next;

	HASH_ITER(hh, process->threads, thread, next) {
		if (thread->round == round)
			continue;
		/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it cannot follow uthash's links */
		HASH_DEL(process->threads, thread);
		free_thread(thread);
	}
}

static void read_threads(struct counted_process *process, struct round round, uint64_t now_ns)
{
	const struct watched_process *watched = process->watched;
	struct counted_thread *thread;

	array_for_each(loop, &watched->loops) {
		thread = thread_of(process, (*loop)->tid);
		if (!thread)
			continue;
		thread->role = loop == watched->loops.items ? THREAD_MAIN : THREAD_WORKER;
		thread->round = round.number;
		read_thread(watched, thread, now_ns, round.slow || !thread->read_ns);
		if (thread->role == THREAD_WORKER &&
		    (round.last || thread->reading.cpu_ns >= thread->heap_cpu_ns + HEAP_CPU_STEP_NS)) {
			thread->heap_cpu_ns = thread->reading.cpu_ns;
			counters_send_heap(*loop);
		}
	}
	array_for_each(other, &watched->threads) {
		thread = thread_of(process, other->tid);
		if (!thread || thread->round == round.number)
			continue;
		thread->round = round.number;
		read_thread(watched, thread, now_ns, false);
	}
	forget_ended_threads(process, round.number);
}

static void read_process(struct counted_process *process, struct round round)
{
	const struct watched_process *watched = process->watched;
	struct event event = process_event_at(watched, EVENT_COUNTER, clock_now_ns());

	if (task_meter_read(process->meter, &event.counter))
		event_send(watched->sink, &event);
	if (watched->cgroup && (round.slow || process->has_quota) &&
	    cpu_cgroup_read(watched->cgroup, &event.counter)) {
		process->has_quota = event.counter.quota_ns != 0;
		event_send(watched->sink, &event);
	}
	read_threads(process, round, event.time_ns);
}

static void read_host(const struct counters *counters)
{
	struct event event = { .kind = EVENT_COUNTER, .time_ns = clock_now_ns() };

	if (resources_read_host(&event.counter))
		event_send(counters->sink, &event);
}

void counters_add(struct counters *counters, const struct watched_process *process)
{
	struct counted_process *counted = array_push(&counters->processes);

	counted->watched = process;
	counted->meter = task_meter_new(process->node->process, 0);
	read_process(counted, (struct round){ ++counters->round_cnt, .slow = true });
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

void counters_update(struct counters *counters, bool last)
{
	uint64_t now_ns = clock_now_ns();
	uint64_t affordable_ns = MIN(counters->round_cost_ns * COST_DIVISOR, ROUND_INTERVAL_MAX_NS);

	/* A stall of a main loop is judged by its heap, which must be fresh. */
	array_for_each(process, &counters->processes)
		counters_send_heap(process->watched->loops.items[0]);
	if (!last && now_ns < counters->round_ns + MAX(affordable_ns, ROUND_INTERVAL_MIN_NS))
		return;

	struct round round = { ++counters->round_cnt, last || now_ns >= counters->slow_round_ns + SLOW_INTERVAL_NS, last };
	uint64_t start_cpu_ns = clock_cpu_ns();

	counters->round_ns = now_ns;
	array_for_each(process, &counters->processes)
		read_process(process, round);
	if (round.slow) {
		counters->slow_round_ns = now_ns;
		read_host(counters);
	}
	counters->round_cost_ns -= counters->round_cost_ns / COST_SMOOTHING;
	counters->round_cost_ns += (clock_cpu_ns() - start_cpu_ns) / COST_SMOOTHING;
}
