/*
 * A turn's events are held until it is known whether it is a stall. A stall's are then sent, with
 * equal samples and waits of one job merged; any other turn's go to the pool. Analysis takes an
 * event of another turn for the end of the one that it is in, so a loop's sums are only sent
 * between turns. Kinds that are not named here pass through as they are.
 */
#include "userspace/recording/writer/summary.h"

#include "core/hash.h"
#include "userspace/recording/interval_merger.h"

#define HELD_MAX 2048
#define READINGS_MAX 4096
#define PAUSES_KEPT 100

struct turn_event {
	struct stored_event *stored;
	uint64_t fingerprint; /* of a sample or a wait */
};

struct summed_loop {
	UT_hash_handle hh;
	pid_t tid;
	bool exact_gc;

	uint64_t turn;
	ARRAY_OF(struct turn_event) held;
	size_t job_start, gc_start; /* where `job` and `in_gc` last changed, in `held` */
	uint32_t job;
	bool in_gc;
	struct stored_event stall; /* its latest event; turn 0: the turn is no stall so far */

	ARRAY_OF(struct stored_event) longest_pauses;
	struct stored_event other_pauses; /* merged_cnt 0: none */
	struct stored_event intervals; /* time 0: none */
	struct histogram turn_lengths;
};

/* Of a series of readings, analysis needs the first, the last, and the last before each stall. */
struct reading_series {
	UT_hash_handle hh;
	struct {
		int kind, pid, tid, source;
	} key;
	struct stored_event *unsent;
};

struct shard_summary {
	struct stored_sink sink;
	struct summed_loop *loops;
	struct reading_series *series;
	struct sample_pool pool;
};

struct shard_summary *summary_new(struct stored_sink sink)
{
	return must_copy(&(struct shard_summary){ .sink = sink }, sizeof(struct shard_summary));
}

static void send_reading(struct shard_summary *summary, struct reading_series *series)
{
	if (series->unsent)
		stored_send(&summary->sink, series->unsent);
	free(series->unsent);
	series->unsent = NULL;
}

static void send_readings_about(struct shard_summary *summary, const struct event *event)
{
	for (struct reading_series *series = summary->series; series; series = series->hh.next)
		if (series->key.pid == event->pid &&
		    (!series->key.tid || series->key.tid == event->tid))
			send_reading(summary, series);
}

static void end_series(struct shard_summary *summary)
{
	for (struct reading_series *series = summary->series; series; series = series->hh.next)
		send_reading(summary, series);
	hash_free_all(summary->series, free);
}

static void accept_reading(struct shard_summary *summary, const struct stored_event *stored)
{
	const struct event *event = &stored->event;
	struct reading_series wanted = { .key = { event->kind, event->pid, event->tid } }, *series;

	if (event->kind == EVENT_COUNTER)
		wanted.key.source = (int)event->counter.source;
	HASH_FIND(hh, summary->series, &wanted.key, sizeof(wanted.key), series);
	if (series) {
		free(series->unsent);
		series->unsent = stored_event_copy(stored);
		return;
	}
	if (HASH_COUNT(summary->series) == READINGS_MAX)
		end_series(summary);
	series = must_copy(&wanted, sizeof(wanted));
	HASH_ADD(hh, summary->series, key, sizeof(series->key), series);
	stored_send(&summary->sink, stored);
}

static void sum_interval(struct summed_loop *loop, const struct stored_event *stored)
{
	struct interval_event sum = loop->intervals.event.interval;

	interval_add(&sum, &loop->turn_lengths, &stored->event.interval);
	loop->intervals = *stored;
	loop->intervals.event.interval = sum;
}

static void sum_pause(struct summed_loop *loop, struct stored_event pause)
{
	pause.event.gc.turn = 0;
	if (loop->longest_pauses.cnt < PAUSES_KEPT) {
		*array_push(&loop->longest_pauses) = pause;
		return;
	}

	struct stored_event *shortest = &pause, others = loop->other_pauses;

	array_for_each(kept, &loop->longest_pauses)
		if (kept->event.gc.duration_ns < shortest->event.gc.duration_ns)
			shortest = kept;
	loop->other_pauses = *shortest;
	loop->other_pauses.event.gc.duration_ns += others.event.gc.duration_ns;
	loop->other_pauses.merged_cnt = others.merged_cnt + 1;
	if (shortest != &pause)
		*shortest = pause;
}

static void send_sums(struct shard_summary *summary, struct summed_loop *loop)
{
	sample_pool_flush(&summary->pool, loop->tid, &summary->sink);
	array_for_each(pause, &loop->longest_pauses)
		stored_send(&summary->sink, pause);
	if (loop->other_pauses.merged_cnt)
		stored_send(&summary->sink, &loop->other_pauses);
	if (loop->intervals.event.time_ns)
		stored_send(&summary->sink, &loop->intervals);
	array_free(&loop->longest_pauses);
	loop->other_pauses = loop->intervals = (struct stored_event){ 0 };
	loop->turn_lengths = (struct histogram){ 0 };
}

static void drop_held(struct summed_loop *loop)
{
	array_for_each(held, &loop->held)
		free(held->stored);
	loop->held.cnt = loop->job_start = loop->gc_start = 0;
}

static void send_held(struct shard_summary *summary, struct summed_loop *loop)
{
	array_for_each(held, &loop->held)
		stored_send(&summary->sink, held->stored);
	drop_held(loop);
	if (loop->stall.event.stall.turn) {
		send_readings_about(summary, &loop->stall.event);
		stored_send(&summary->sink, &loop->stall);
	}
}

/* Until the turn ends, the loop has nothing more to sum but intervals. */
static void send_open_turn(struct shard_summary *summary, struct summed_loop *loop)
{
	send_sums(summary, loop);
	send_held(summary, loop);
}

static void enter_turn(struct shard_summary *summary, struct summed_loop *loop, uint64_t turn)
{
	if (turn == loop->turn)
		return;
	if (loop->stall.event.stall.turn)
		send_held(summary, loop);
	array_for_each(held, &loop->held) {
		if (held->stored->event.kind == EVENT_GC)
			sum_pause(loop, *held->stored);
		else if (held->stored->event.kind != EVENT_CHILD)
			sample_pool_add(&summary->pool, held->stored);
	}
	drop_held(loop);
	loop->stall.event.stall.turn = 0;
	loop->turn = turn;
}

static void hold(struct shard_summary *summary, struct summed_loop *loop,
		 const struct stored_event *stored, uint64_t fingerprint)
{
	if (loop->held.cnt == HELD_MAX)
		send_open_turn(summary, loop);
	*array_push(&loop->held) = (struct turn_event){ stored_event_copy(stored), fingerprint };
}

static void merge_into(struct stored_event *into, const struct event *event)
{
	into->merged_cnt = MAX(into->merged_cnt, 1) + 1;
	into->event.time_ns = event->time_ns;
	if (event->kind == EVENT_WAIT) {
		into->event.wait.duration_ns += event->wait.duration_ns;
		return;
	}
	into->event.sample.cpu_ns += event->sample.cpu_ns;
	into->event.sample.turn_cpu_ns += event->sample.turn_cpu_ns;
}

/*
 * The first held event that a sample or a wait may be merged with. Merging must not hide a change
 * of job, nor the start or end of a collection where pauses are not probed: analysis counts those.
 */
static size_t first_mergeable(struct summed_loop *loop, const struct activity *activity)
{
	if (!loop->exact_gc && activity->in_gc != loop->in_gc)
		loop->gc_start = loop->held.cnt;
	loop->in_gc = activity->in_gc;
	if (activity->job == JOB_UNKNOWN)
		return loop->gc_start;
	if (activity->job != loop->job)
		loop->job_start = loop->held.cnt;
	loop->job = activity->job;
	return MAX(loop->job_start, loop->gc_start);
}

static void hold_sample_or_wait(struct shard_summary *summary, struct summed_loop *loop,
				const struct stored_event *stored)
{
	struct stored_event bare = *stored;
	bool is_sample = bare.event.kind == EVENT_SAMPLE;
	const struct activity *activity =
		is_sample ? &bare.event.sample.activity : &bare.event.wait.activity;

	enter_turn(summary, loop, is_sample ? bare.event.sample.turn : bare.event.wait.turn);
	if (is_sample)
		bare.event.sample.cpu_ns = bare.event.sample.turn_cpu_ns = 0;
	else
		bare.event.wait.duration_ns = 0;

	uint64_t fingerprint = stored_event_fingerprint(&bare);

	for (size_t i = first_mergeable(loop, activity); i < loop->held.cnt; i++) {
		if (loop->held.items[i].fingerprint == fingerprint) {
			merge_into(loop->held.items[i].stored, &stored->event);
			return;
		}
	}
	hold(summary, loop, stored, fingerprint);
}

static void accept_stall(struct shard_summary *summary, struct summed_loop *loop,
			 const struct stored_event *stored)
{
	enter_turn(summary, loop, stored->event.stall.turn);
	loop->stall = *stored;
	if (stored->event.stall.state != STALL_ONGOING)
		enter_turn(summary, loop, 0);
}

static void end_loop(struct shard_summary *summary, struct summed_loop *loop)
{
	send_open_turn(summary, loop);
	array_free(&loop->held);
	free(loop);
}

/* Returns whether the event has been dealt with. */
static bool accept_of_loop(struct shard_summary *summary, struct summed_loop *loop,
			   const struct stored_event *stored)
{
	const struct event *event = &stored->event;

	switch (event->kind) {
	case EVENT_SAMPLE:
	case EVENT_WAIT:
		hold_sample_or_wait(summary, loop, stored);
		return true;
	case EVENT_GC:
	case EVENT_CHILD:
		enter_turn(summary, loop,
			   event->kind == EVENT_GC ? event->gc.turn : event->child.turn);
		hold(summary, loop, stored, 0);
		return true;
	case EVENT_STALL:
		accept_stall(summary, loop, stored);
		return true;
	case EVENT_INTERVAL:
		sum_interval(loop, stored);
		return true;
	case EVENT_WAKE_DELAY:
		send_readings_about(summary, event);
		return false;
	case EVENT_LOOP_END:
		send_readings_about(summary, event);
		HASH_DEL(summary->loops, loop);
		end_loop(summary, loop);
		return false;
	default:
		return false;
	}
}

void summary_accept(struct shard_summary *summary, const struct stored_event *stored)
{
	const struct event *event = &stored->event;
	struct summed_loop *loop;

	HASH_FIND_INT(summary->loops, &event->tid, loop);
	if (!loop && event->kind == EVENT_LOOP) {
		loop = must_calloc(1, sizeof(*loop));
		loop->tid = event->tid;
		loop->exact_gc = event->loop.exact_gc;
		HASH_ADD_INT(summary->loops, tid, loop);
	}
	/* The blind time of a loss begins at the last watermark, which is of no process. */
	if (event->kind == EVENT_LOSS)
		send_readings_about(summary, &(struct event){ .pid = 0 });
	if (event->kind == EVENT_HEAP || event->kind == EVENT_COUNTER ||
	    event->kind == EVENT_WATERMARK)
		accept_reading(summary, stored);
	else if (stored->repeated || !loop || !accept_of_loop(summary, loop, stored))
		stored_send(&summary->sink, stored);
}

void summary_finish(struct shard_summary *summary)
{
#define end_this_loop(loop) end_loop(summary, loop)
	hash_free_all(summary->loops, end_this_loop);
	end_series(summary);
	free(summary);
}
