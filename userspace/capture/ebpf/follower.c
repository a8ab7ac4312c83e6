#include "userspace/capture/ebpf/follower.h"

#include "bpf/arch/syscalls.h"
#include "core/clock.h"
#include "core/process/process.h"
#include "core/text.h"
#include "userspace/capture/stacks/activity.h"
#include "userspace/capture/stacks/snapshot.h"

#define FIRST_TURN 1
/* Younger waits are sent whole, when they end. */
#define OPEN_WAIT_AGE_NS (20 * NS_PER_MS)
/* libuv reads the clock just after a poll; by this time the first turn's has been read. */
#define FIRST_TURN_SETTLED_NS (2 * NS_PER_MS)

/* The thread at one moment. */
struct thread_view {
	uint64_t time_ns;
	uint64_t turn;
	struct turn_totals totals;
	uint64_t turn_seen_ns; /* when that was last known to be open */
	bool off_cpu;
	struct wait_record wait; /* as if it ended now */
	uint64_t idle_ns;
};

struct follower {
	struct program *program;
	struct watched_loop *loop;
	volatile struct thread_slot *slot;
	uint64_t threshold_ns;
	struct thread_view view;
	struct loop_requests *requests; /* NULL without --requests */

	enum off_reason reason_at_attach; /* OFF_UNKNOWN until it has been seen off CPU */
	bool polled_at_attach;
	uint64_t first_turn_start_ns; /* 0 until libuv's clock has been read */

	struct named_activity sampled; /* the latest */
	uint64_t sampled_turn;
	struct turn_age turn_age;

	struct named_activity wait_activity;
	uint64_t wait_activity_start_ns; /* of the wait that it was captured in */
	uint64_t waits_sent_until_ns;
	uint64_t ended_wait_start_ns;
	uint64_t checked_wait_start_ns; /* of the wait that was last seen to be uninterruptible */
	bool is_frozen; /* in that wait */

	struct holder_names *holders;

	struct stall_event ongoing; /* turn 0: none */
	uint64_t ended_turn;

	uint64_t interval_ns, idle_ns, turn_cnt, lost_cnt; /* as last sent */
	uint32_t turn_lengths[HISTOGRAM_BUCKET_CNT];
};

struct follower *follower_new(struct program *program, struct watched_loop *loop,
			      struct thread_slot *slot, const struct engine_options *options,
			      struct process_io *io, struct holder_names *holders)
{
	struct follower *follower = must_calloc(1, sizeof(*follower));

	follower->program = program;
	follower->loop = loop;
	follower->slot = slot;
	follower->holders = holders;
	follower->threshold_ns = options->threshold_ns;
	if (options->requests.wanted)
		follower->requests = loop_requests_new(io, loop, slot, options);
	follower->interval_ns = slot->settings.attached_ns;
	return follower;
}

void follower_free(struct follower *follower)
{
	if (follower)
		loop_requests_free(follower->requests);
	free(follower);
}

/* Sends what has not been sent of the wait up to the event's time. */
static void send_wait_part(struct follower *follower, struct event *event, uint64_t start_ns)
{
	start_ns = MAX(start_ns, follower->waits_sent_until_ns);
	if (event->time_ns <= start_ns)
		return;
	event->wait.duration_ns = event->time_ns - start_ns;
	follower->waits_sent_until_ns = event->time_ns;
	loop_send(follower->loop, event);
}

/* A collection that waits for the CPU behind its own helper threads is still the collection. */
static struct activity activity_while_queued(const struct follower *follower,
					     const struct wait_record *wait)
{
	struct activity activity = follower->sampled_turn == wait->header.turn
					   ? follower->sampled.activity
					   : activity_unknown();

	if (!wait->holder.is_sibling || !(wait->in_gc || activity.in_gc))
		return activity_unknown();
	activity.in_gc = true;
	return activity;
}

static void send_wait(struct follower *follower, const struct wait_record *wait)
{
	static const enum wait_reason reasons[] = {
		[OFF_PAGE_FAULT] = WAIT_PAGE_FAULT,
		[OFF_PREEMPTED] = WAIT_RUN_QUEUE,
		[OFF_THROTTLED] = WAIT_THROTTLED,
		[OFF_SIGNAL_STOP] = WAIT_STOPPED_BY_SIGNAL,
		[OFF_DEBUGGER_STOP] = WAIT_STOPPED_BY_DEBUGGER,
		[OFF_FROZEN] = WAIT_FROZEN,
	};
	enum off_reason reason = wait->reason ? wait->reason : follower->reason_at_attach;
	uint64_t woken_ns = wait->header.time_ns - wait->runnable_ns;
	struct event event = loop_event_at(follower->loop, EVENT_WAIT, woken_ns);
	bool captured = wait->same_place || wait->start_ns == follower->wait_activity_start_ns;
	uint64_t unsent_ns =
		saturating_sub(woken_ns, MAX(wait->start_ns, follower->waits_sent_until_ns));
	struct name_claim claim = turn_age_claim(&follower->turn_age, wait->header.turn, unsent_ns);

	if (captured)
		activity_claim_names(follower->loop, &follower->wait_activity, claim);
	if (reason == OFF_DEBUGGER_STOP && follower->loop->owner->is_traced_at_startup)
		reason = OFF_ASLEEP;
	event.wait.turn = wait->header.turn;
	event.wait.reason = reasons[reason];
	event.wait.activity = captured ? follower->wait_activity.activity : activity_unknown();
	if (reason != OFF_UNKNOWN)
		send_wait_part(follower, &event, wait->start_ns);

	event.wait.activity = activity_unknown();
	event.wait.reason = WAIT_THROTTLED;
	event.time_ns += wait->throttled_ns;
	send_wait_part(follower, &event, woken_ns);

	event.wait.reason = WAIT_RUN_QUEUE;
	event.wait.activity = activity_while_queued(follower, wait);
	event.wait.held_by = holder_name(follower->holders, &wait->holder);
	event.time_ns = wait->header.time_ns;
	send_wait_part(follower, &event, woken_ns + wait->throttled_ns);
}

static void send_wake_delay(struct follower *follower, const struct wait_record *delay)
{
	struct event event = loop_event_at(follower->loop, EVENT_WAKE_DELAY, delay->header.time_ns);

	event.wake_delay =
		(struct wake_delay_event){ delay->runnable_ns, delay->throttled_ns,
					   holder_name(follower->holders, &delay->holder) };
	loop_send(follower->loop, &event);
}

static void send_stall_event(struct follower *follower, const struct stall_event *stall,
			     uint64_t time_ns)
{
	struct event event = loop_event_at(follower->loop, EVENT_STALL, time_ns);

	event.stall = *stall;
	loop_send(follower->loop, &event);
	follower->ongoing = *stall;
	if (stall->state != STALL_ONGOING)
		follower->ongoing.turn = 0;
}

/* For a stall whose own end was lost, or that was stopped in its poll since before the attach. */
static void end_vanished_stall(struct follower *follower, uint64_t turn, uint64_t time_ns)
{
	struct stall_event stall = follower->ongoing;

	if (!stall.turn || stall.turn == turn)
		return;
	stall.state = STALL_ENDED;
	stall.uncertainty_ns += saturating_sub(time_ns, follower->interval_ns);
	send_stall_event(follower, &stall, follower->interval_ns);
}

static void send_if_stall(struct follower *follower, uint64_t turn,
			  const struct turn_totals *totals, enum stall_state state,
			  uint64_t time_ns)
{
	struct stall_event stall = {
		.turn = turn,
		.start_ns = totals->start_ns,
		.state = state,
		.started_before_attach =
			turn == FIRST_TURN && !loop_is_watched_from_start(follower->loop),
		.uncertainty_ns = totals->uncertainty_ns,
		.wake_delay_ns = totals->wake_delay_ns,
		.short_run_queue_ns = totals->short_run_queue_ns,
		.short_sleep_ns = totals->short_sleep_ns,
		.major_faults = totals->major_faults,
		.io_bytes = totals->io_bytes,
		.lost_events = totals->lost_cnt,
	};

	if (turn == FIRST_TURN && follower->first_turn_start_ns)
		stall.start_ns = follower->first_turn_start_ns;
	if (turn &&
	    (time_ns >= stall.start_ns + follower->threshold_ns || follower->ongoing.turn == turn))
		send_stall_event(follower, &stall, time_ns);
}

static void name_capture(const struct follower *follower, const struct capture_record *record,
			 struct named_activity *out)
{
	activity_name(follower->loop, &record->capture, out);
	if (follower->requests)
		loop_requests_see_capture(follower->requests, record, &out->stack);
}

static void send_sample(struct follower *follower, const struct capture_record *record)
{
	struct event event = loop_event_at(follower->loop, EVENT_SAMPLE, record->header.time_ns);

	name_capture(follower, record, &follower->sampled);
	activity_claim_names(
		follower->loop, &follower->sampled,
		turn_age_claim(&follower->turn_age, record->header.turn, record->turn_cpu_ns));
	follower->sampled_turn = record->header.turn;
	event.sample = (struct sample_event){ record->header.turn, record->cpu_ns,
					      record->turn_cpu_ns, follower->sampled.activity };
	loop_send(follower->loop, &event);
}

static void send_gc(const struct follower *follower, const struct gc_record *record)
{
	struct event event = loop_event_at(follower->loop, EVENT_GC, record->header.time_ns);

	event.gc = (struct gc_event){ record->header.turn, event.time_ns - record->start_ns,
				      record->is_full ? GC_MARK_COMPACT : GC_SCAVENGE };
	loop_send(follower->loop, &event);
}

static void send_child(const struct follower *follower, const struct child_record *record)
{
	struct event event = loop_event_at(follower->loop, EVENT_CHILD, record->header.time_ns);
	char program[sizeof(record->program)];

	text_copy_valid(program, sizeof(program), record->program);
	event.child = (struct child_event){ record->header.turn, program };
	loop_send(follower->loop, &event);
}

static void take_turn_end(struct follower *follower, const struct turn_record *record)
{
	const struct record_header *header = &record->header;
	bool exited = header->kind == RECORD_THREAD_END;

	send_if_stall(follower, header->turn, &record->totals,
		      exited ? STALL_ENDED_BY_EXIT : STALL_ENDED, header->time_ns);
	follower->ended_turn = header->turn;
	if (exited)
		follower->loop->ended_ns = header->time_ns;
}

void follower_take_record(struct follower *follower, const struct record_header *record)
{
	const struct capture_record *captured = (const void *)record;
	const struct wait_record *wait = (const void *)record;

	if (follower->requests)
		loop_requests_take_record(follower->requests, record);
	if (record->kind >= RECORD_TRANSFER)
		return;
	if (record->turn > follower->ongoing.turn)
		end_vanished_stall(follower, record->turn, record->time_ns);
	switch (record->kind) {
	case RECORD_SAMPLE:
		send_sample(follower, captured);
		break;
	case RECORD_WAIT_START:
		name_capture(follower, captured, &follower->wait_activity);
		follower->wait_activity_start_ns = record->time_ns;
		break;
	case RECORD_WAIT_END:
		send_wait(follower, wait);
		follower->ended_wait_start_ns = wait->start_ns;
		break;
	case RECORD_WAKE_DELAY:
		send_wake_delay(follower, wait);
		break;
	case RECORD_GC:
		send_gc(follower, (const void *)record);
		break;
	case RECORD_CHILD:
		send_child(follower, (const void *)record);
		break;
	default:
		take_turn_end(follower, (const void *)record);
	}
}

/* No hook has run yet: a thread that has slept since before the attach makes no event at all. */
static void view_unseen_thread(struct follower *follower, struct thread_view *view)
{
	uint64_t attached_ns = follower->slot->settings.attached_ns;
	struct task_facts facts;

	if (!follower->reason_at_attach &&
	    program_describe(follower->program, follower->loop->tid, &facts) && !facts.on_cpu &&
	    follower->slot->phase == PHASE_UNSEEN) {
		follower->polled_at_attach =
			syscall_is_epoll(facts.syscall_number) &&
			(int)facts.syscall_arguments[0] == follower->loop->node_loop.poll_fd;
		follower->reason_at_attach =
			follower->polled_at_attach && facts.off_reason < OFF_SIGNAL_STOP
				? OFF_IDLE
				: facts.off_reason;
	}
	view->off_cpu = follower->reason_at_attach != OFF_UNKNOWN;
	view->turn = view->off_cpu && follower->reason_at_attach != OFF_IDLE ? FIRST_TURN : 0;
	view->totals = (struct turn_totals){ .start_ns = attached_ns };
	view->wait.start_ns = attached_ns;
	view->wait.reason = follower->reason_at_attach;
}

/* Returns whether the slot was unchanged during the read. */
static bool view_slot(const volatile struct thread_slot *slot, struct thread_view *view)
{
	view->turn = slot->turn;
	view->wait.start_ns = slot->off_since_ns;
	view->off_cpu = slot->phase == PHASE_OFF_CPU;
	view->totals = slot->totals;
	view->idle_ns = slot->idle_ns;
	view->wait.reason = slot->off_reason;
	view->wait.holder = slot->holder;
	view->wait.in_gc = slot->gc_start_ns != 0;

	uint64_t woken_ns = slot->runnable_since_ns;

	view->wait.runnable_ns = woken_ns ? saturating_sub(view->time_ns, woken_ns) : 0;
	view->wait.throttled_ns = view->wait.reason == OFF_THROTTLED ? view->wait.runnable_ns : 0;
	return view->turn == slot->turn && view->wait.start_ns == slot->off_since_ns &&
	       view->off_cpu == (slot->phase == PHASE_OFF_CPU);
}

static void date_first_turn(struct follower *follower)
{
	uint64_t attached_ns = follower->slot->settings.attached_ns;

	if (follower->view.turn != FIRST_TURN || follower->first_turn_start_ns ||
	    follower->polled_at_attach || loop_is_watched_from_start(follower->loop) ||
	    follower->view.time_ns < attached_ns + FIRST_TURN_SETTLED_NS)
		return;

	uint64_t time_ns =
		node_loop_time_ns(follower->loop->owner->node, &follower->loop->node_loop);

	follower->first_turn_start_ns = time_ns ? MIN(time_ns, attached_ns) : attached_ns;
}

void follower_note_state(struct follower *follower)
{
	struct thread_view *view = &follower->view;

	*view = (struct thread_view){ .time_ns = clock_now_ns() };
	if (follower->slot->phase == PHASE_UNSEEN)
		view_unseen_thread(follower, view);
	else
		while (!view_slot(follower->slot, view))
			;
	view->wait.header = (struct record_header){ .time_ns = view->time_ns, .turn = view->turn };
	if (view->off_cpu && view->wait.reason == OFF_IDLE)
		view->idle_ns += saturating_sub(view->time_ns, view->wait.start_ns);
	view->turn_seen_ns = view->time_ns;
	/* No hook would tell of its end. */
	if (follower->slot->settings.polls_unprobed && !view->off_cpu &&
	    !program_has_hooked(follower->program, follower->slot))
		view->turn_seen_ns = MIN(follower->slot->seen.time_ns, view->time_ns);
	date_first_turn(follower);
	if (follower->requests)
		loop_requests_begin_drain(follower->requests);

	enum thread_phase phase = follower->slot->phase;
	/* A thread must run in order to die, and the hooks would have seen that. */
	bool sleeps = phase == PHASE_OFF_CPU && view->wait.reason == OFF_IDLE;

	/* Its last record may have been lost, or it may have died before the first hook. */
	if (phase == PHASE_GONE || (!sleeps && !process_alive(loop_process(follower->loop))))
		follower->loop->ended_ns = view->time_ns;
}

/* For a sleep whose start no hook saw, or saw when the budget for stacks was spent. */
static void capture_sleeper(struct follower *follower, uint64_t wait_start_ns)
{
	const struct watched_loop *loop = follower->loop;
	const volatile struct thread_slot *slot = follower->slot;
	struct task_facts facts;
	struct job_copy job;

	if (!program_describe(follower->program, loop->tid, &facts))
		return;

	struct capture *capture = must_calloc(1, sizeof(*capture));

	capture->registers = facts.registers;
	capture->call.number = facts.syscall_number;
	memcpy(capture->call.arguments, facts.syscall_arguments, sizeof(capture->call.arguments));
	still_thread_capture(loop_process(loop), &loop->subject, capture, &job);
	job_reader_search(loop->jobs, &job);
	if (slot->phase == PHASE_UNSEEN ||
	    (slot->phase == PHASE_OFF_CPU && slot->off_since_ns == wait_start_ns)) {
		activity_name(loop, capture, &follower->wait_activity);
		follower->wait_activity_start_ns = wait_start_ns;
	}
	free(capture);
}

/*
 * The cgroup v1 freezer may freeze a thread in its sleep, which no hook sees. /proc then shows it
 * as uninterruptible; only then is the costlier task iterator run.
 */
static bool is_frozen_in_place(struct follower *follower, uint64_t wait_start_ns)
{
	const struct watched_loop *loop = follower->loop;
	struct task_facts facts;
	struct task_stat stat;

	if (!process_thread_stat(loop_process(loop), loop->tid, &stat) || stat.state != 'D') {
		follower->checked_wait_start_ns = 0;
		return false;
	}
	if (follower->checked_wait_start_ns != wait_start_ns)
		follower->is_frozen = program_describe(follower->program, loop->tid, &facts) &&
				      facts.off_reason == OFF_FROZEN;
	follower->checked_wait_start_ns = wait_start_ns;
	return follower->is_frozen;
}

static void send_open_wait(struct follower *follower, bool last)
{
	struct wait_record *wait = &follower->view.wait;
	bool since_attach = wait->start_ns == follower->slot->settings.attached_ns;

	if (!follower->view.off_cpu || wait->start_ns <= follower->ended_wait_start_ns ||
	    (!last && !since_attach && wait->header.time_ns < wait->start_ns + OPEN_WAIT_AGE_NS))
		return;
	if (wait->start_ns > follower->wait_activity_start_ns && !wait->runnable_ns) {
		capture_sleeper(follower, wait->start_ns);
		if (since_attach)
			still_thread_send_children(follower->loop, FIRST_TURN, wait->start_ns);
	}
	if (wait->reason == OFF_ASLEEP && !wait->runnable_ns &&
	    is_frozen_in_place(follower, wait->start_ns))
		wait->reason = OFF_FROZEN;
	send_wait(follower, wait);
}

static void send_interval(struct follower *follower, uint64_t time_ns)
{
	volatile struct thread_slot *slot = follower->slot;
	struct event event = loop_event_at(follower->loop, EVENT_INTERVAL, time_ns);
	uint64_t elapsed_ns = saturating_sub(time_ns, follower->interval_ns);
	/* Idle time that is learned late goes into the next intervals. */
	uint64_t idle_ns =
		MIN(saturating_sub(follower->view.idle_ns, follower->idle_ns), elapsed_ns);
	uint64_t turn_cnt = slot->turn_cnt;
	struct histogram lengths = { 0 };

	for (size_t i = 0; turn_cnt != follower->turn_cnt && i < HISTOGRAM_BUCKET_CNT; i++) {
		uint32_t cnt = slot->turn_lengths[i];

		lengths.counts[i] = (uint32_t)(cnt - follower->turn_lengths[i]);
		follower->turn_lengths[i] = cnt;
	}
	event.interval = (struct interval_event){
		.busy_ns = elapsed_ns - idle_ns,
		.turn_cnt = turn_cnt - follower->turn_cnt,
		.longest_ns = __atomic_exchange_n(&slot->longest_turn_ns, 0, __ATOMIC_RELAXED),
		.lengths = &lengths,
	};
	follower->interval_ns = time_ns;
	follower->idle_ns += idle_ns;
	follower->turn_cnt = turn_cnt;
	loop_send(follower->loop, &event);
}

static void send_losses(struct follower *follower, uint64_t seen_until_ns)
{
	struct event event = loop_event_at(follower->loop, EVENT_LOSS, follower->view.time_ns);

	event.lost_cnt = follower->slot->lost_cnt - follower->lost_cnt;
	follower->lost_cnt += event.lost_cnt;
	if (!event.lost_cnt)
		return;
	loop_send(follower->loop, &event);

	uint64_t since_ns =
		__atomic_exchange_n(&follower->slot->lost_since_ns, 0, __ATOMIC_RELAXED);

	event = loop_event_at(follower->loop, EVENT_BLIND, follower->slot->lost_until_ns);
	event.blind =
		(struct blind_event){ BLIND_LOST_EVENTS,
				      saturating_sub(event.time_ns, MAX(since_ns, seen_until_ns)) };
	loop_send(follower->loop, &event);
}

static void send_exhaustion(const struct follower *follower, uint64_t time_ns)
{
	volatile struct thread_slot *slot = follower->slot;

	if (!slot->heap_is_full && !slot->memory_was_refused)
		return;

	struct event event = loop_event_at(follower->loop, EVENT_EXHAUSTION, time_ns);

	event.exhaustion = slot->heap_is_full ? EXHAUSTION_HEAP : EXHAUSTION_REFUSED;
	slot->heap_is_full = slot->memory_was_refused = 0;
	loop_send(follower->loop, &event);
}

void follower_send_state(struct follower *follower, bool last)
{
	const struct thread_view *view = &follower->view;
	uint64_t ended_ns = follower->loop->ended_ns, previous_drain_ns = follower->interval_ns;

	end_vanished_stall(follower, view->turn, view->time_ns);
	if (view->turn > follower->ended_turn && !ended_ns) {
		send_open_wait(follower, last);
		if (view->turn_seen_ns >= view->totals.start_ns + follower->threshold_ns ||
		    view->turn_seen_ns == view->time_ns)
			send_if_stall(follower, view->turn, &view->totals, STALL_ONGOING,
				      view->time_ns);
	}
	send_interval(follower, ended_ns ? MIN(ended_ns, view->time_ns) : view->time_ns);
	send_losses(follower, previous_drain_ns);
	send_exhaustion(follower, follower->interval_ns);
	if (ended_ns && follower->slot->group_exits)
		follower->loop->exit = exit_of_wait_status((int)follower->slot->wait_status);
	if (follower->requests)
		loop_requests_end_drain(follower->requests, view->time_ns, last || ended_ns);
}
