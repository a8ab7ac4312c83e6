#include "userspace/analysis/stalls/loop.h"

#include "core/catalog.h"
#include "core/clock.h"

#define UNNAMED_RATIO_MAX 3
/* Keeps a forged counter's rate within an integer. */
#define ALLOCATION_BYTES_PER_S_MAX 1e18

#define LOOPS_KEPT_MAX 256
#define GC_PAUSES_KEPT_MAX 500
/* A stuck loop is announced within a second, once it has been watched enough to be judged. */
#define STUCK_WATCHED_NS (100 * NS_PER_MS)
#define REJUDGE_INTERVAL_NS (250 * NS_PER_MS)
/* An engine that samples may learn of a stall's end a little after it. */
#define LAG_PATIENCE_NS (100 * NS_PER_MS)

static void keep_lag(void *context, struct lag *lag)
{
	struct analysis_common *common = context;

	inspection_add_lag(common->report, &common->listener, lag);
}

struct loop_analysis *loop_analysis_new(struct analysis_common *common, const struct event *event)
{
	struct loop_analysis *loop = must_calloc(1, sizeof(*loop));

	loop->common = common;
	loop->summary.id = (struct loop_id){ event->pid, event->tid, event->loop.role };
	loop->summary.gc_exact = event->loop.exact_gc;
	loop->surroundings.threshold_ns = common->threshold_ns;
	loop->surroundings.watched_since_ns = loop->period_start_ns = event->time_ns;
	loop->lags = (struct lag_join){ .on_joined = keep_lag, .context = common };
	return loop;
}

static void add_pause(struct loop_analysis *loop, const struct gc_event *gc, uint64_t end_ns)
{
	struct loop_summary *summary = &loop->summary;
	struct gc_pause pause = { end_ns - gc->duration_ns, gc->duration_ns, gc->kind };

	turn_add_gc(&loop->turn, gc);
	resonator_add_pause(loop->common->resonator, &summary->id, &pause);
	summary->gc_cnt++;
	summary->gc_total_ns += gc->duration_ns;
	summary->gc_worst_ns = MAX(summary->gc_worst_ns, gc->duration_ns);
	keep_worst(&summary->gc_pauses, GC_PAUSES_KEPT_MAX, &pause, by_duration, (void),
		   loop->common->report->omitted.gc_pauses);
}

static void end_sampled_pause(struct loop_analysis *loop)
{
	if (loop->sampled_pause.duration_ns)
		add_pause(loop, &loop->sampled_pause, loop->sampled_pause_end_ns);
	loop->sampled_pause = (struct gc_event){ 0 };
}

/* Where pauses are not probed, each run of pieces within the collector stands for one. */
static void sample_pause(struct loop_analysis *loop, const struct time_piece *piece, uint64_t ns,
			 uint64_t end_ns)
{
	enum term kind = piece->terms[EVIDENCE_GC_KIND];

	if (loop->summary.gc_exact || cause_is_environment(piece->cause))
		return;
	if (!piece->in_gc) {
		end_sampled_pause(loop);
		return;
	}
	loop->sampled_pause.duration_ns += ns;
	loop->sampled_pause_end_ns = end_ns;
	if (kind)
		loop->sampled_pause.kind = kind == TERM_SCAVENGE ? GC_SCAVENGE : GC_MARK_COMPACT;
}

static void enter_turn(struct loop_analysis *loop, uint64_t number)
{
	if (number == loop->turn.number)
		return;
	end_sampled_pause(loop);
	turn_reset(&loop->turn, &loop->ordinary);
	loop->turn.number = number;
	loop->named_ns = loop->unnamed_ns = 0;
}

static void add_piece(struct loop_analysis *loop, const struct time_piece *piece,
		      const struct activity *activity, uint64_t ns)
{
	turn_add(&loop->turn, piece, activity, ns);
	if (piece->culprit || piece->awaiter || piece->package_frame) {
		loop->named_ns += ns;
		return;
	}
	for (size_t i = 0; i < piece->stack.cnt && piece->running; i++) {
		if (piece->stack.frames[i] == frame_unnamed(FRAME_JS)) {
			loop->unnamed_ns += ns;
			return;
		}
	}
}

static void count_frames(struct report *report, struct stack stack)
{
	bool cut = false;

	for (size_t i = 0; i < stack.cnt; i++) {
		const struct frame *frame = stack.frames[i];

		cut |= frame->origin == ORIGIN_GAP;
		report->quality.js_frames += frame->kind == FRAME_JS;
		report->quality.unnamed_js_frames +=
			frame->kind == FRAME_JS && frame->origin == ORIGIN_UNKNOWN;
	}
	report->quality.cut_stacks += cut;
}

/* The table of names had no room for the native code that runs, and which would tell the cause. */
static bool hides_native_work(const struct activity *activity)
{
	for (size_t i = 0; activity->in_native_call && i < activity->stack.cnt; i++) {
		if (activity->stack.frames[i] == frame_unnamed(FRAME_NATIVE))
			return true;
		if (activity->stack.frames[i]->kind == FRAME_JS)
			break;
	}
	return false;
}

/* Where the engine doubts a stack, the cause is unknown. */
static void apply_doubt(struct time_piece *piece, const struct activity *activity)
{
	enum cause cause = piece->cause;
	const char *doubt = activity->doubt;

	if (!doubt && cause == CAUSE_CPU_HOG && hides_native_work(activity))
		doubt = "native code without a name";
	if (!doubt || cause_has(cause, SHOWN_BY_NODE_FRAMES))
		return;
	piece->cause = CAUSE_UNKNOWN;
	piece->texts[EVIDENCE_SEEN] = doubt;
}

/* Time that the engine knows it has missed, and why. */
static void accept_gap(struct loop_analysis *loop, const struct sample_event *sample)
{
	struct time_piece piece = { .part = PART_UNATTRIBUTED,
				    .texts[EVIDENCE_SEEN] = sample->activity.doubt };

	enter_turn(loop, sample->turn);
	turn_add(&loop->turn, &piece, &sample->activity, sample->turn_cpu_ns);
}

static void accept_sample(struct loop_analysis *loop, const struct event *event)
{
	const struct sample_event *sample = &event->sample;
	uint64_t earlier_ns = saturating_sub(sample->cpu_ns, sample->turn_cpu_ns);
	struct time_piece piece;

	if (sample->activity.doubt && !sample->activity.stack.cnt) {
		accept_gap(loop, sample);
		return;
	}
	classify_sample(&loop->common->signs, sample, &piece);
	apply_doubt(&piece, &sample->activity);
	enter_turn(loop, sample->turn);
	loop->turn.sample_cnt++;
	add_piece(loop, &piece, &sample->activity, sample->turn_cpu_ns);
	/* A sample also covers the earlier turns that were too short to have their own. */
	if (earlier_ns)
		account_add(&loop->turn.earlier, &piece, earlier_ns);
	sample_pause(loop, &piece, sample->turn_cpu_ns, event->time_ns);
	profile_add(&loop->profile, &piece, sample->cpu_ns);
	resonator_add_piece(loop->common->resonator, event, &piece, sample->cpu_ns);
	loop->common->report->quality.samples++;
	count_frames(loop->common->report, sample->activity.stack);
}

static void accept_wait(struct loop_analysis *loop, const struct event *event)
{
	const struct wait_event *wait = &event->wait;
	struct time_piece piece;

	classify_wait(&loop->common->signs, wait, &piece);
	enter_turn(loop, wait->turn);
	add_piece(loop, &piece, &wait->activity, wait->duration_ns);
	sample_pause(loop, &piece, wait->duration_ns, event->time_ns);
	resonator_add_piece(loop->common->resonator, event, &piece, wait->duration_ns);
	if (piece.running)
		profile_add(&loop->profile, &piece, wait->duration_ns);
}

static void judge(struct loop_analysis *loop, struct stall *stall)
{
	turn_judge(&loop->turn, &loop->ongoing, loop->ongoing_until_ns, &loop->surroundings, stall);
	/* A function is not to blame for being the only one that has a name. */
	if (loop->unnamed_ns > UNNAMED_RATIO_MAX * loop->named_ns)
		stall->blame.culprit = NULL;
	stall->id = loop->ongoing_id;
	stall->loop = loop->summary.id;
	request_analysis_blame(loop->common->requests, loop->ongoing.turn, stall);
}

/* Announces a stuck loop once, and again whenever its cause changes. */
static void announce_if_stuck(struct loop_analysis *loop, uint64_t now_ns)
{
	const struct stall_listener *listener = &loop->common->listener;
	struct stall stall;

	if (!listener->on_stall || now_ns < loop->ongoing.start_ns + STUCK_AGE_NS ||
	    now_ns < loop->surroundings.watched_since_ns + STUCK_WATCHED_NS ||
	    now_ns < loop->announced_ns + REJUDGE_INTERVAL_NS)
		return;
	judge(loop, &stall);
	if (!loop->announced_ns || stall.blame.cause != loop->announced_cause)
		listener->on_stall(listener->context, &stall);
	loop->announced_ns = now_ns;
	loop->announced_cause = stall.blame.cause;
	blame_release(&stall.blame);
}

/* Takes ownership of the stall's blame. */
static void count_stall(struct loop_analysis *loop, struct stall *stall)
{
	loop->summary.stall_cnt++;
	loop->summary.stalled_ns += saturating_sub(stall->start_ns + stall->duration_ns,
						   MAX(stall->start_ns, loop->period_start_ns));
	loop->summary.turn_max_ns = MAX(loop->summary.turn_max_ns, stall->duration_ns);
	request_analysis_count(loop->common->requests, stall);
	findings_add_stall(loop->common->report, stall);
}

/* Without loopscope it would have been no stall, or its samples mostly show loopscope's work. */
static bool is_own_pause(const struct loop_analysis *loop)
{
	uint64_t start_ns = loop->ongoing.start_ns, end_ns = loop->ongoing_until_ns;
	uint64_t own_ns = lag_join_own_ns(&loop->lags, start_ns, end_ns);
	uint64_t rest_ns = saturating_sub(end_ns, start_ns + own_ns);

	return own_ns && rest_ns < MAX(own_ns, loop->surroundings.threshold_ns);
}

static void report_stall(struct loop_analysis *loop)
{
	const struct stall_listener *listener = &loop->common->listener;
	struct stall stall;

	judge(loop, &stall);
	if (listener->on_stall && !stall.ongoing)
		listener->on_stall(listener->context, &stall);

	struct loop_hold hold = { .reason = LAG_STALL,
				  .start_ns = stall.start_ns,
				  .duration_ns = stall.duration_ns,
				  .stall_id = stall.id,
				  .blame = blame_copy(&stall.blame) };

	/* The report must have the stall before a waiting lag is joined to it. */
	count_stall(loop, &stall);
	lag_join_add_hold(&loop->lags, &hold);
	blame_release(&hold.blame);
}

static void close_stall(struct loop_analysis *loop)
{
	end_sampled_pause(loop);
	if (!is_own_pause(loop))
		report_stall(loop);
	turn_reset(&loop->turn, NULL);
	loop->ongoing.turn = loop->ongoing_id = loop->announced_ns = 0;
}

static void accept_stall(struct loop_analysis *loop, const struct event *event)
{
	enter_turn(loop, event->stall.turn);
	if (loop->ongoing.turn != event->stall.turn)
		loop->ongoing_id = 0;
	loop->ongoing = event->stall;
	loop->ongoing_until_ns = event->time_ns;
	if (!loop->ongoing_id && !is_own_pause(loop))
		loop->ongoing_id = ++loop->common->stall_cnt;
	if (event->stall.state != STALL_ONGOING)
		close_stall(loop);
	else if (!is_own_pause(loop))
		announce_if_stuck(loop, event->time_ns);
}

static void accept_own_pause(struct loop_analysis *loop, const struct event *event)
{
	uint64_t ns = MIN(event->own_pause.duration_ns, event->time_ns);
	struct own_pause pause = { loop->summary.id, event->time_ns - ns, ns, "" };
	struct loop_hold hold = { .reason = LAG_OWN_PAUSE,
				  .start_ns = pause.start_ns,
				  .duration_ns = ns };

	if (event->own_pause.reason)
		text_copy_valid(pause.reason, sizeof(pause.reason), event->own_pause.reason);
	memcpy(hold.own_pause, pause.reason, sizeof(hold.own_pause));
	loop->own_pause_end_ns = MAX(loop->own_pause_end_ns, event->time_ns);
	inspection_add_own_pause(loop->common->report, &pause);
	lag_join_add_hold(&loop->lags, &hold);
}

static void accept_lag(struct loop_analysis *loop, const struct event *event)
{
	lag_join_add_lag(&loop->lags, &(struct lag){ .loop = loop->summary.id,
						     .end_ns = event->time_ns,
						     .duration_ns = event->lag.lag_ns,
						     .clock_error_ns = event->lag.clock_error_ns });
}

static void accept_wake_delay(struct loop_analysis *loop, const struct event *event)
{
	const struct stall_listener *listener = &loop->common->listener;
	const struct wake_delay_event *late = &event->wake_delay;
	struct wake_delay delay = { .loop = loop->summary.id,
				    .start_ns = event->time_ns - late->duration_ns,
				    .duration_ns = late->duration_ns };
	struct blame *blame = &delay.blame;

	blame->share_ns[CAUSE_THROTTLED] = late->throttled_ns;
	blame->share_ns[CAUSE_STARVED] = saturating_sub(late->duration_ns, late->throttled_ns);
	blame->cause =
		late->throttled_ns * 2 >= late->duration_ns ? CAUSE_THROTTLED : CAUSE_STARVED;
	if (blame->cause == CAUSE_STARVED)
		blame_set_text(blame, EVIDENCE_HELD_BY, late->held_by);
	add_surrounding_evidence(blame, &loop->surroundings);
	if (listener->on_wake_delay)
		listener->on_wake_delay(listener->context, &delay);
	lag_join_add_hold(&loop->lags, &(struct loop_hold){ .reason = LAG_WAKE_DELAY,
							    .start_ns = delay.start_ns,
							    .duration_ns = delay.duration_ns,
							    .blame = *blame });
	findings_add_wake_delay(loop->common->report, &delay);
}

static void accept_interval(struct loop_analysis *loop, const struct interval_event *interval)
{
	loop->summary.busy_ns += interval->busy_ns;
	loop->summary.turn_cnt += interval->turn_cnt;
	/* A longer turn is counted as a stall, unless it was loopscope's own pause. */
	if (!loop->own_pause_end_ns || interval->longest_ns < loop->surroundings.threshold_ns)
		loop->summary.turn_max_ns = MAX(loop->summary.turn_max_ns, interval->longest_ns);
	histogram_merge(&loop->turn_lengths, interval->lengths);
}

static void accept_heap(struct loop_analysis *loop, const struct event *event)
{
	const struct heap_event *heap = &event->heap;
	struct loop_summary *summary = &loop->summary;

	summary->heap_used_bytes = loop->surroundings.heap_used_bytes = heap->used_bytes;
	summary->heap_limit_bytes = loop->surroundings.heap_limit_bytes = heap->limit_bytes;
	if (!heap->allocated_bytes)
		return;
	if (!loop->first_allocation.time_ns) {
		loop->first_allocation.time_ns = event->time_ns;
		loop->first_allocation.allocated_bytes = heap->allocated_bytes;
	} else if (event->time_ns > loop->first_allocation.time_ns) {
		summary->allocation_known = true;
		summary->allocated_bytes = saturating_sub(heap->allocated_bytes,
							  loop->first_allocation.allocated_bytes);
		summary->allocation_bytes_per_s =
			MIN((double)summary->allocated_bytes * (double)NS_PER_S /
				    (double)(event->time_ns - loop->first_allocation.time_ns),
			    ALLOCATION_BYTES_PER_S_MAX);
	}
}

/* What the loop does within a pause of loopscope's is not the application's work. */
static bool shows_own_work(const struct loop_analysis *loop, const struct event *event)
{
	return (event->kind == EVENT_SAMPLE || event->kind == EVENT_WAIT ||
		event->kind == EVENT_GC) &&
	       event->time_ns <= loop->own_pause_end_ns &&
	       lag_join_own_ns(&loop->lags, event->time_ns - 1, event->time_ns);
}

void loop_analysis_accept(struct loop_analysis *loop, const struct event *event)
{
	if (shows_own_work(loop, event))
		return;
	switch (event->kind) {
	case EVENT_SAMPLE:
		accept_sample(loop, event);
		break;
	case EVENT_WAIT:
		accept_wait(loop, event);
		break;
	case EVENT_STALL:
		accept_stall(loop, event);
		break;
	case EVENT_WAKE_DELAY:
		accept_wake_delay(loop, event);
		break;
	case EVENT_CHILD:
		enter_turn(loop, event->child.turn);
		turn_add_child(&loop->turn, event->child.program, event->time_ns);
		break;
	case EVENT_GC:
		enter_turn(loop, event->gc.turn);
		add_pause(loop, &event->gc, event->time_ns);
		break;
	case EVENT_INTERVAL:
		accept_interval(loop, &event->interval);
		break;
	case EVENT_HEAP:
		accept_heap(loop, event);
		break;
	case EVENT_COUNTER:
		timers_accept(loop, event);
		break;
	case EVENT_LAG:
		accept_lag(loop, event);
		break;
	case EVENT_OWN_PAUSE:
		accept_own_pause(loop, event);
		break;
	default:
		break;
	}
}

void loop_analysis_settle(struct loop_analysis *loop, uint64_t until_ns)
{
	until_ns = saturating_sub(until_ns, LAG_PATIENCE_NS);
	lag_join_settle(&loop->lags,
			loop->ongoing.turn ? MIN(until_ns, loop->ongoing.start_ns) : until_ns);
}

static uint64_t turn_quantile_ns(const struct loop_analysis *loop, double quantile)
{
	return MIN(histogram_quantile_ns(&loop->turn_lengths, quantile), loop->summary.turn_max_ns);
}

static void summarise(struct loop_analysis *loop, uint64_t end_ns)
{
	struct loop_summary *summary = &loop->summary;
	struct report *report = loop->common->report;

	summary->watched_ns = saturating_sub(end_ns, loop->period_start_ns);
	summary->busy_ns = MIN(summary->busy_ns, summary->watched_ns);
	summary->stalled_ns = MIN(summary->stalled_ns, summary->watched_ns);
	summary->turn_p50_ns = turn_quantile_ns(loop, 0.5);
	summary->turn_p90_ns = turn_quantile_ns(loop, 0.9);
	summary->turn_p99_ns = turn_quantile_ns(loop, 0.99);
	sort_ascending(&summary->gc_pauses, start_ns);
	timers_finish(loop, report);
	advisories_add(report, summary, &loop->ordinary, &loop->surroundings);
	profile_finish(&loop->profile, summary, report);
	/* Workers that come and go must not crowd out the main loops, which end last. */
	if (report->loops.cnt <
	    LOOPS_KEPT_MAX + (summary->id.role == LOOP_MAIN
				      ? LOOPS_KEPT_MAX + report->service.recording_cnt
				      : 0)) {
		*array_push(&report->loops) = *summary;
	} else {
		report->omitted.loops++;
		array_free(&summary->gc_pauses);
	}
	account_clear(&loop->ordinary);
}

void loop_analysis_cut(struct loop_analysis *loop, uint64_t end_ns)
{
	const struct loop_summary *summary = &loop->summary;
	struct stall stall;

	if (loop->ongoing.turn && !is_own_pause(loop)) {
		judge(loop, &stall);
		count_stall(loop, &stall);
	}
	summarise(loop, end_ns);
	loop->summary = (struct loop_summary){ .id = summary->id,
					       .gc_exact = summary->gc_exact,
					       .heap_used_bytes = summary->heap_used_bytes,
					       .heap_limit_bytes = summary->heap_limit_bytes };
	loop->turn_lengths = (struct histogram){ 0 };
	loop->first_allocation.time_ns = 0;
	loop->period_start_ns = end_ns;
}

void loop_analysis_finish(struct loop_analysis *loop, uint64_t end_ns)
{
	if (loop->ongoing.turn)
		close_stall(loop);
	end_sampled_pause(loop);
	turn_reset(&loop->turn, &loop->ordinary);
	lag_join_finish(&loop->lags);
	summarise(loop, end_ns);
	free(loop);
}
