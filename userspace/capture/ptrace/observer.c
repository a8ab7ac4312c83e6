/*
 * The time between two looks goes to the state that the second one finds. Time asleep is posted at
 * once, with the sleeper's stack. Time in the state "running" is saved up, since the kernel tells
 * only afterwards which part was a wait for a CPU; the rest goes to the next stack taken.
 */
#include "userspace/capture/ptrace/observer.h"

#include <errno.h>
#include <inttypes.h>

#include "core/clock.h"
#include "userspace/capture/ptrace/sampler.h"
#include "userspace/capture/ptrace/throttle.h"
#include "userspace/capture/ptrace/turn_edges.h"
#include "userspace/capture/stacks/job_reader.h"
#include "userspace/capture/stacks/snapshot.h"

/* Neither is a round number, so that looks do not keep step with an application's timers. */
#define LOOK_PERIOD_NS 1913000
#define BURST_LOOK_PERIOD_NS 1097000
/* The most time that one stack stands for. What a late watcher missed stays unattributed. */
#define STACK_WEIGHT_MAX_NS (25 * NS_PER_MS)
/* A running thread's CPU time advances at each kernel tick: at least 100 times a second. */
#define STANDSTILL_NS (25 * NS_PER_MS)
#define ONGOING_INTERVAL_NS (20 * NS_PER_MS)
/* By now a child process has started its program. */
#define LONG_SLEEP_NS (20 * NS_PER_MS)
/* A total over more runs than this may be many short waits. */
#define WAKE_DELAY_RUNS_MAX 3
/* Unseen work below this is only the engine's resolution at a turn's ends, not blind time. */
#define GAP_MIN_NS (5 * NS_PER_MS)

struct open_turn {
	struct stall_event stall; /* its turn is 0 while the loop polls */
	uint64_t accounted_ns; /* up to this time */
	uint64_t running_ns; /* not yet charged to a stack or to a wait for a CPU */
	uint64_t major_faults, io_bytes; /* the thread's totals near its start */
	uint64_t announced_ns;
	uint64_t next_search_ns; /* of its job's values */
	uint64_t unseen_ns; /* work just before its start that may have been a part of it */
	bool held_in_poll; /* it stands for a stop that came while the loop slept */
};

struct observer {
	const struct watched_loop *loop;
	uint64_t threshold_ns;
	struct outbox *outbox;
	struct loop_reader *reader;
	struct sampler *sampler;
	struct throttle throttle;

	struct look look; /* the last one */
	struct open_turn turn;
	uint64_t turn_cnt;
	uint64_t earlier_running_ns; /* saved up in turns that ended without a stack */
	uint64_t queued_ns; /* how much of the kernel's total has been accounted for */
	uint64_t last_ran_ns;
	uint64_t guessing_since_ns; /* the start of a row of turns whose ends were all guessed */
	struct {
		uint64_t run_cnt, length_ns;
		enum wait_reason reason;
		bool has_job;
	} sleep; /* the last one whose stack was posted */
	bool is_held_for_attach;
	bool has_warned_of_stacks, has_warned_of_gap, has_warned_of_guesses;
	struct capture capture;
	struct search_plan search_plan;
	struct job_copy job;
};

static void open_turn(struct observer *observer, struct turn_edge start, const struct look *look)
{
	observer->turn = (struct open_turn){
		.stall = { .turn = ++observer->turn_cnt,
			   .start_ns = start.time_ns,
			   .uncertainty_ns = start.uncertainty_ns },
		.accounted_ns = start.time_ns,
		.major_faults = look->major_faults,
	};
}

int observer_new(const struct watched_loop *loop, uint64_t threshold_ns, struct outbox *outbox,
		 struct observer **out, struct diag *d)
{
	struct observer *observer = must_calloc(1, sizeof(*observer));
	const struct look *look = &observer->look;

	observer->loop = loop;
	observer->threshold_ns = threshold_ns;
	observer->outbox = outbox;
	observer->sampler = sampler_new(loop, threshold_ns);
	throttle_open(&observer->throttle, loop_process(loop));

	int err = loop_reader_open(loop, &observer->reader, d);

	if (!err && !loop_reader_look(observer->reader, &loop->subject, &observer->look))
		err = diag_fail(d, -ESRCH, "thread %d exited during the attach", loop->tid);
	if (err) {
		observer_free(observer);
		return err;
	}
	observer->queued_ns = look->schedule.queued_ns;
	observer->last_ran_ns = look->time_ns;
	observer->is_held_for_attach = loop_is_watched_from_start(loop);
	if (!look->poll_entry_ns && !observer->is_held_for_attach) {
		open_turn(observer, (struct turn_edge){ look->time_ns, 0 }, look);
		observer->turn.stall.started_before_attach = true;
		if (look->clock_ns)
			observer->turn.stall.start_ns =
				MIN(look->clock_ns + NS_PER_MS / 2, look->time_ns);
	}
	*out = observer;
	return 0;
}

void observer_free(struct observer *observer)
{
	if (!observer)
		return;
	loop_reader_free(observer->reader);
	throttle_close(&observer->throttle);
	sampler_free(observer->sampler);
	free(observer);
}

static void post_wait(struct observer *observer, enum wait_reason reason, uint64_t duration_ns,
		      const struct capture *capture)
{
	struct event event = loop_event_at(observer->loop, EVENT_WAIT, observer->turn.accounted_ns);

	event.wait =
		(struct wait_event){ observer->turn.stall.turn, duration_ns, .reason = reason };
	if (duration_ns || capture)
		outbox_post(observer->outbox, &event, capture);
}

/* Up to the latest look. */
static void post_blind(struct observer *observer, uint64_t since_ns)
{
	struct event event = loop_event_at(observer->loop, EVENT_BLIND, observer->look.time_ns);

	event.blind =
		(struct blind_event){ BLIND_ENGINE_GAP, saturating_sub(event.time_ns, since_ns) };
	outbox_post(observer->outbox, &event, NULL);
}

static void post_stall(struct observer *observer, enum stall_state state)
{
	struct open_turn *turn = &observer->turn;
	struct event event = loop_event_at(observer->loop, EVENT_STALL, turn->accounted_ns);

	event.stall = turn->stall;
	event.stall.state = state;
	event.stall.major_faults = saturating_sub(observer->look.major_faults, turn->major_faults);
	if (turn->io_bytes)
		event.stall.io_bytes = saturating_sub(
			process_thread_io_bytes(loop_process(observer->loop), observer->loop->tid),
			turn->io_bytes);
	outbox_post(observer->outbox, &event, NULL);
	if (!turn->announced_ns || state != STALL_ONGOING)
		outbox_hurry(observer->outbox);
	turn->announced_ns = turn->accounted_ns;
}

static uint64_t turn_age_ns(const struct open_turn *turn)
{
	return saturating_sub(turn->accounted_ns, turn->stall.start_ns);
}

/* The time from what has been accounted for until `time_ns`. */
static uint64_t advance(struct open_turn *turn, uint64_t time_ns)
{
	uint64_t passed_ns = saturating_sub(time_ns, turn->accounted_ns);

	turn->accounted_ns += passed_ns;
	return passed_ns;
}

static void post_cpu_wait(struct observer *observer, uint64_t wait_ns)
{
	uint64_t throttled_ns = throttle_claim(&observer->throttle, wait_ns, clock_now_ns());

	post_wait(observer, WAIT_THROTTLED, throttled_ns, NULL);
	post_wait(observer, WAIT_RUN_QUEUE, wait_ns - throttled_ns, NULL);
}

/* Subtracts finished waits for a CPU from the turn's running time, then from `recent_ns`. */
static uint64_t settle_cpu_waits(struct observer *observer, uint64_t queued_ns, uint64_t recent_ns)
{
	struct open_turn *turn = &observer->turn;
	uint64_t wait_ns =
		MIN(saturating_sub(queued_ns, observer->queued_ns), turn->running_ns + recent_ns);
	uint64_t saved_part_ns = MIN(wait_ns, turn->running_ns);

	observer->queued_ns += wait_ns;
	turn->running_ns -= saved_part_ns;
	post_cpu_wait(observer, wait_ns);
	return recent_ns - (wait_ns - saved_part_ns);
}

static void close_turn(struct observer *observer, struct turn_edge end, enum stall_state state)
{
	struct open_turn *turn = &observer->turn;

	turn->running_ns += advance(turn, end.time_ns);
	turn->stall.uncertainty_ns += end.uncertainty_ns;
	settle_cpu_waits(observer, observer->look.schedule.queued_ns, 0);

	bool is_stall = turn_age_ns(turn) >= observer->threshold_ns;

	if (is_stall)
		post_stall(observer, state);
	else if (!turn->held_in_poll)
		observer->earlier_running_ns += turn->running_ns;
	outbox_post_turns(observer->outbox, turn_age_ns(turn), 1);
	sampler_note_turn_end(observer->sampler, is_stall);
	*turn = (struct open_turn){ 0 };
}

/* Returns the wait for a CPU that the loop had in its poll, having been woken. */
static uint64_t settle_wake_delay(struct observer *observer, const struct look *before,
				  uint64_t woken_ns)
{
	const struct scheduler_totals *now = &observer->look.schedule;
	uint64_t delay_ns = MIN(saturating_sub(now->queued_ns, observer->queued_ns),
				saturating_sub(woken_ns, before->poll_entry_ns));
	struct event event = loop_event_at(observer->loop, EVENT_WAKE_DELAY, woken_ns);

	observer->queued_ns += delay_ns;
	if (delay_ns < observer->threshold_ns)
		return delay_ns;
	if (now->run_cnt - before->schedule.run_cnt > WAKE_DELAY_RUNS_MAX) {
		post_blind(observer, before->time_ns);
	} else {
		event.wake_delay.duration_ns = delay_ns;
		event.wake_delay.throttled_ns =
			throttle_claim(&observer->throttle, delay_ns, clock_now_ns());
		outbox_post(observer->outbox, &event, NULL);
	}
	return delay_ns;
}

static void post_warning(struct observer *observer, const char *message)
{
	struct event event = loop_event_at(observer->loop, EVENT_WARNING, clock_now_ns());

	event.warning = (struct warning){ WARNING_ENGINE, message };
	outbox_post(observer->outbox, &event, NULL);
}

static void warn_of_gap(struct observer *observer, uint64_t gap_ns, uint64_t busy_ns)
{
	if (observer->has_warned_of_gap)
		return;

	char *message = must_format(
		"a stall may have been missed: loopscope was suspended or got no CPU for %" PRIu64
		" ms, in which thread %d worked unseen for %" PRIu64 " ms",
		gap_ns / NS_PER_MS, observer->loop->tid, busy_ns / NS_PER_MS);

	post_warning(observer, message);
	free(message);
	observer->has_warned_of_gap = true;
}

/* Turns that came and went between two looks are known only by their number and their sum. */
static void count_unseen_turns(struct observer *observer, const struct look *before,
			       uint64_t sum_ns)
{
	const struct look *look = &observer->look;
	uint64_t poll_cnt = saturating_sub(look->iteration_cnt, before->iteration_cnt);
	uint64_t cnt = saturating_sub(poll_cnt, !before->poll_entry_ns);

	if (cnt)
		outbox_post_turns(observer->outbox, MIN(sum_ns / cnt, LOOK_PERIOD_NS), cnt);
	observer->earlier_running_ns += MIN(sum_ns, LOOK_PERIOD_NS);
	if (sum_ns >= observer->threshold_ns) {
		post_blind(observer, before->time_ns);
		warn_of_gap(observer, look->time_ns - before->time_ns, sum_ns);
	}
}

/* A turn that seemed short may have been a stall, with the unseen work at its two ends. */
static void doubt_turn(struct observer *observer, const struct open_turn *turn, uint64_t end_ns,
		       uint64_t unseen_after_ns)
{
	uint64_t length_ns = saturating_sub(end_ns, turn->stall.start_ns);
	uint64_t unseen_ns = turn->unseen_ns + unseen_after_ns;

	if (turn->stall.turn && length_ns < observer->threshold_ns && unseen_ns >= GAP_MIN_NS &&
	    length_ns + unseen_ns >= observer->threshold_ns)
		post_blind(observer, turn->stall.start_ns - turn->unseen_ns);
}

/* On Node 18, turns told apart only by libuv's clock may be one turn that sets timers. */
static void doubt_guesses(struct observer *observer, const struct look *before,
			  const struct open_turn *ended)
{
	const struct look *look = &observer->look;
	bool is_guess = look->is_poll_guessed && look_idle_ns(look) == look_idle_ns(before);
	uint64_t *since_ns = &observer->guessing_since_ns;

	if (!ended->stall.turn || turn_age_ns(ended) >= observer->threshold_ns)
		*since_ns = 0;
	else if (is_guess && !*since_ns)
		*since_ns = ended->stall.start_ns;
	if (*since_ns && before->time_ns >= *since_ns + observer->threshold_ns) {
		post_blind(observer, *since_ns);
		if (!observer->has_warned_of_guesses)
			post_warning(
				observer,
				"a stall may have been missed: on Node 18 the ptrace engine could "
				"not tell this loop's turns apart; use --engine ebpf");
		observer->has_warned_of_guesses = true;
		*since_ns = before->time_ns;
	}
	if (!is_guess)
		*since_ns = 0;
}

static void follow_turns(struct observer *observer, const struct look *before, uint64_t busy_ns)
{
	const struct look *look = &observer->look;
	struct turn_edges edges = { .woken_ns = look->time_ns };
	bool crossed = turn_edges_find(before, look, &edges);
	uint64_t delay_ns = 0;

	if (observer->turn.held_in_poll && (crossed || !look_is_held(look)))
		close_turn(observer,
			   (struct turn_edge){ before->time_ns, look->time_ns - before->time_ns },
			   STALL_ENDED);

	struct open_turn ended = observer->turn;

	if (crossed && observer->turn.stall.turn) {
		if (turn_age_ns(&observer->turn) >= observer->threshold_ns)
			edges.end = edges.stall_end;
		busy_ns = saturating_sub(busy_ns, edges.end.time_ns - before->time_ns);
		close_turn(observer, edges.end, STALL_ENDED);
	}
	if (before->poll_entry_ns)
		delay_ns = settle_wake_delay(observer, before, edges.woken_ns);
	if (crossed && !look->poll_entry_ns) {
		open_turn(observer, edges.start, before);
		observer->turn.stall.wake_delay_ns = delay_ns;
		busy_ns = saturating_sub(busy_ns, look->time_ns - edges.start.time_ns);
	} else if (!observer->turn.stall.turn && look_is_held(look)) {
		open_turn(observer,
			  (struct turn_edge){ look->time_ns, look->time_ns - before->time_ns },
			  look);
		observer->turn.held_in_poll = true;
	}
	if (!crossed)
		return;
	count_unseen_turns(observer, before, busy_ns);
	doubt_turn(observer, &ended, edges.end.time_ns, MIN(edges.end.uncertainty_ns, busy_ns));
	doubt_guesses(observer, before, &ended);
	if (!look->poll_entry_ns)
		observer->turn.unseen_ns = MIN(edges.start.uncertainty_ns, busy_ns);
}

static void warn_once(struct observer *observer, int err, const struct diag *why)
{
	struct diag warning;

	if (observer->has_warned_of_stacks || (err != -EBUSY && err != -EPERM))
		return;
	diag_fail(&warning, err, "stacks are missing: %s", why->message);
	post_warning(observer, warning.message);
	observer->has_warned_of_stacks = true;
}

static void post_sample(struct observer *observer)
{
	struct open_turn *turn = &observer->turn;
	struct event event = loop_event_at(observer->loop, EVENT_SAMPLE, turn->accounted_ns);

	event.sample.turn = turn->stall.turn;
	event.sample.turn_cpu_ns = MIN(turn->running_ns, STACK_WEIGHT_MAX_NS);
	event.sample.cpu_ns =
		event.sample.turn_cpu_ns + MIN(observer->earlier_running_ns, STACK_WEIGHT_MAX_NS);
	outbox_post(observer->outbox, &event, &observer->capture);
	turn->running_ns = observer->earlier_running_ns = 0;
}

/* NULL while the turn is short. */
static struct job_copy *job_if_long(struct observer *observer)
{
	return sampler_is_bursting(observer->sampler, turn_age_ns(&observer->turn)) ? &observer->job
										    : NULL;
}

/* The subject shows whether the loop has its reader yet, which another thread sets. */
static void search_job(struct observer *observer, const struct capture_subject *subject)
{
	struct open_turn *turn = &observer->turn;

	if (!subject->gc_counts_address || !observer->job.stamp.time_ns)
		return;
	job_reader_search(observer->loop->jobs, &observer->job);
	observer->search_plan = job_reader_plan(observer->loop->jobs);
	turn->next_search_ns = turn->accounted_ns + job_search_gap_ns(turn_age_ns(turn));
}

static bool is_search_due(const struct observer *observer)
{
	const struct open_turn *turn = &observer->turn;

	return job_search_is_due(&observer->search_plan,
				 (struct job_stamp){ turn->accounted_ns, observer->job.stamp.id },
				 turn->next_search_ns) &&
	       sampler_is_bursting(observer->sampler, turn_age_ns(turn) * 2 / 3);
}

static uint64_t active_ns(const struct scheduler_totals *schedule)
{
	return schedule->cpu_ns + schedule->queued_ns;
}

static void account_running(struct observer *observer, const struct capture_subject *subject)
{
	struct open_turn *turn = &observer->turn;
	uint64_t standstill_ns = observer->look.time_ns - observer->last_ran_ns;
	uint64_t stopped_ns;
	struct diag why;

	if (standstill_ns >= STANDSTILL_NS) {
		/* The kernel will add this wait to its total later. */
		if (turn->running_ns >= STANDSTILL_NS + throttle_lag_ns(&observer->throttle))
			settle_cpu_waits(observer, observer->queued_ns + turn->running_ns, 0);
		return;
	}
	if (turn->running_ns + observer->earlier_running_ns <
	    sampler_period_ns(observer->sampler, turn_age_ns(turn)))
		return;

	int err = sampler_take(observer->sampler, subject, turn_age_ns(turn), &observer->capture,
			       job_if_long(observer), &stopped_ns, &why);

	if (err) {
		warn_once(observer, err, &why);
		return;
	}

	/* It has run by now, so the kernel's total holds any wait in the time saved up. */
	struct scheduler_totals now = loop_reader_schedule(observer->reader);
	uint64_t held_ns =
		saturating_sub(stopped_ns, active_ns(&now) - active_ns(&observer->look.schedule));

	if (is_search_due(observer))
		search_job(observer, subject);
	settle_cpu_waits(observer, now.queued_ns, 0);
	post_sample(observer);
	sampler_note_hold(observer->sampler, held_ns);
	/* On a CPU that has no kernel tick (nohz_full), this is the only sign of life. */
	observer->last_ran_ns = observer->look.time_ns;
	/* Our own stop is not the code's time, and stays unattributed. */
	turn->accounted_ns += held_ns;
}

/* Returns false if the sleep was over before its stack could be read. */
static bool account_sleep(struct observer *observer, const struct capture_subject *subject,
			  uint64_t passed_ns)
{
	const struct look *look = &observer->look;
	struct capture *capture = &observer->capture;
	struct job_copy *job = job_if_long(observer);
	bool goes_on = look->schedule.run_cnt && look->schedule.run_cnt == observer->sleep.run_cnt;
	struct diag why;

	/* A sleep that began in a short turn is read again once that is long. */
	if (goes_on && (observer->sleep.has_job || !job)) {
		post_wait(observer, observer->sleep.reason, passed_ns, NULL);
		if (observer->sleep.length_ns < LONG_SLEEP_NS &&
		    observer->sleep.length_ns + passed_ns >= LONG_SLEEP_NS)
			outbox_hurry(observer->outbox);
		observer->sleep.length_ns += passed_ns;
		return true;
	}

	int err = snapshot_sleeper(loop_process(observer->loop), observer->loop->tid, subject,
				   capture, job, &why);

	if (err) {
		warn_once(observer, err, &why);
		return false;
	}

	bool in_fault = look->state == RUN_UNINTERRUPTIBLE && capture->call.number < 0 &&
			capture->registers.pc && look->major_faults > observer->turn.major_faults;

	if (job)
		search_job(observer, subject);
	observer->sleep.has_job = job != NULL;
	observer->sleep.run_cnt = look->schedule.run_cnt;
	if (!goes_on)
		observer->sleep.length_ns = 0;
	observer->sleep.reason = in_fault ? WAIT_PAGE_FAULT : WAIT_SLEEP;
	post_wait(observer, observer->sleep.reason, MIN(passed_ns, STACK_WEIGHT_MAX_NS), capture);
	return true;
}

static void account_turn(struct observer *observer, const struct look *before,
			 const struct capture_subject *subject)
{
	static const enum wait_reason held_by[] = {
		[RUN_STOPPED_BY_SIGNAL] = WAIT_STOPPED_BY_SIGNAL,
		[RUN_STOPPED_BY_DEBUGGER] = WAIT_STOPPED_BY_DEBUGGER,
		[RUN_FROZEN] = WAIT_FROZEN,
	};
	const struct look *look = &observer->look;
	struct open_turn *turn = &observer->turn;
	uint64_t passed_ns =
		settle_cpu_waits(observer, look->schedule.queued_ns, advance(turn, look->time_ns));

	if (!turn->io_bytes && turn_age_ns(turn) >= observer->threshold_ns / 8)
		turn->io_bytes =
			process_thread_io_bytes(loop_process(observer->loop), observer->loop->tid);
	if (look_is_held(look)) {
		post_wait(observer, held_by[look->state], passed_ns, NULL);
	} else if (look->state == RUN_ACTIVE || !account_sleep(observer, subject, passed_ns)) {
		/* Faults this short are over before their stack can be read. */
		uint64_t paging_ns = MIN(passed_ns, (look->major_faults - before->major_faults) *
							    MAJOR_FAULT_MIN_NS);

		post_wait(observer, WAIT_PAGE_FAULT, paging_ns, NULL);
		turn->running_ns += passed_ns - paging_ns;
		account_running(observer, subject);
	}
	if (turn_age_ns(turn) >= observer->threshold_ns &&
	    turn->accounted_ns >= turn->announced_ns + ONGOING_INTERVAL_NS)
		post_stall(observer, STALL_ONGOING);
}

/* The first turn begins when the startup tracer lets go: its hold is not the program's fault. */
static void end_hold(struct observer *observer, struct look *before)
{
	const struct look *look = &observer->look;
	uint64_t gap_ns = look->time_ns - before->time_ns;
	uint64_t free_ns = MIN(active_ns(&look->schedule) - active_ns(&before->schedule), gap_ns);

	before->time_ns = look->time_ns - free_ns;
	open_turn(observer, (struct turn_edge){ before->time_ns, gap_ns - free_ns }, before);
	observer->is_held_for_attach = false;
}

static void see_end(struct observer *observer)
{
	/* First, since its parent may reap it at any moment. */
	struct exit_event exit = process_exit_read(loop_process(observer->loop));
	struct open_turn ended = observer->turn;
	uint64_t seen_ns = observer->look.time_ns, now_ns = clock_now_ns();

	if (ended.stall.turn)
		close_turn(observer, (struct turn_edge){ seen_ns, now_ns - seen_ns },
			   STALL_ENDED_BY_EXIT);
	observer->look.time_ns = now_ns;
	if (now_ns - seen_ns >= observer->threshold_ns)
		post_blind(observer, seen_ns);
	else
		doubt_turn(observer, &ended, seen_ns, now_ns - seen_ns);
	outbox_post_end(observer->outbox, now_ns, exit);
}

uint64_t observer_step(struct observer *observer, const struct capture_subject *subject)
{
	struct look before = observer->look, *look = &observer->look;

	if (!loop_reader_look(observer->reader, subject, look)) {
		*look = before;
		see_end(observer);
		return 0;
	}
	if (observer->is_held_for_attach && look->state == RUN_STOPPED_BY_DEBUGGER)
		return BURST_LOOK_PERIOD_NS;
	if (observer->is_held_for_attach)
		end_hold(observer, &before);

	uint64_t passed_ns = look->time_ns - before.time_ns;
	uint64_t busy_ns = saturating_sub(
		passed_ns, saturating_sub(look_idle_ns(look), look_idle_ns(&before)));

	if (before.state != RUN_ACTIVE || !look->schedule.run_cnt ||
	    look->schedule.cpu_ns != before.schedule.cpu_ns)
		observer->last_ran_ns = look->time_ns;
	outbox_post_busy_time(observer->outbox, observer->turn.held_in_poll ? passed_ns : busy_ns);
	sampler_note_time(observer->sampler, passed_ns, busy_ns);
	follow_turns(observer, &before, busy_ns);
	if (observer->turn.stall.turn)
		account_turn(observer, &before, subject);
	/* What the kernel's total holds beyond this lay in turns that were not seen. */
	observer->queued_ns = MAX(observer->queued_ns, look->schedule.queued_ns);
	if (look->state != RUN_ACTIVE || observer->last_ran_ns == look->time_ns)
		throttle_refresh(&observer->throttle, look->time_ns);

	bool is_young_stall =
		observer->turn.stall.turn && look->state == RUN_ACTIVE &&
		sampler_period_ns(observer->sampler, turn_age_ns(&observer->turn)) < LOOK_PERIOD_NS;

	return is_young_stall ? BURST_LOOK_PERIOD_NS : LOOK_PERIOD_NS;
}

void observer_finish(struct observer *observer)
{
	if (observer->turn.stall.turn && turn_age_ns(&observer->turn) >= observer->threshold_ns)
		post_stall(observer, STALL_ONGOING);
}
