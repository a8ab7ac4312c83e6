#include "userspace/analysis/history.h"

#include "userspace/analysis/stalls/loop.h"

#define SLICE_CNT 12
#define QUIET_LOOPS_MAX 256
#define LOOPS_MAX 512
#define HOT_FUNCTIONS_MAX 64

/* A finding that is no stall, and that the analysis would not tell of again after a cut. */
struct kept_finding {
	struct finding finding;
	uint64_t seen_ns;
	bool holds; /* the listener has heard that it set in, and not yet that it ended */
};

struct history {
	uint64_t length_ns;
	ARRAY_OF(struct report *) slices; /* oldest first; their findings are not joined */
	ARRAY_OF(struct stall) latest_stalls; /* one for each loop that has had one */
	ARRAY_OF(struct loop_summary) last_period;
	ARRAY_OF(struct kept_finding) kept;
	uint64_t last_stall_id;
};

struct history *history_new(uint64_t length_ns)
{
	return must_new(struct history, .length_ns = length_ns);
}

void history_free(struct history *history)
{
	if (!history)
		return;
	array_for_each(slice, &history->slices)
		report_free(*slice);
	array_free(&history->slices);
	release_all(&history->latest_stalls, release_blame);
	array_for_each(kept, &history->kept)
		blame_release(&kept->finding.blame);
	array_free(&history->kept);
	array_free(&history->last_period);
	free(history);
}

/* The first item of a list that is of this thread, or NULL. */
#define find_of_thread(list, member, thread)                          \
	({                                                            \
		__typeof__(*(list)->items) *found_ = NULL;            \
		array_for_each(item_, list)                           \
			if (!found_ && item_->member.tid == (thread)) \
				found_ = item_;                       \
		found_;                                               \
	})

const struct loop_summary *history_last_period(const struct history *history, pid_t tid)
{
	return find_of_thread(&history->last_period, id, tid);
}

static struct finding finding_copy(const struct finding *finding)
{
	struct finding copy = *finding;

	copy.blame = blame_copy(&finding->blame);
	return copy;
}

static struct stall stall_copy(const struct stall *stall)
{
	struct stall copy = *stall;

	copy.blame = blame_copy(&stall->blame);
	return copy;
}

static struct kept_finding *find_kept(const struct history *history, const struct finding *finding)
{
	array_for_each(kept, &history->kept)
		if (kept->finding.loop.tid == finding->loop.tid &&
		    kept->finding.blame.cause == finding->blame.cause)
			return kept;
	return NULL;
}

static void keep_finding(struct history *history, const struct finding *finding, uint64_t time_ns)
{
	struct kept_finding *kept = find_kept(history, finding);

	if (!kept && history->kept.cnt >= FINDINGS_KEPT_MAX)
		return;
	kept = kept ?: array_push(&history->kept);
	kept->seen_ns = time_ns;
	/* A later second may have had too few samples to name the line. */
	if (kept->finding.blame.culprit && !finding->blame.culprit)
		return;
	blame_release(&kept->finding.blame);
	kept->finding = finding_copy(finding);
}

/* The listener judges a storm of timers over several seconds, where one may show too little. */
void history_note_finding(void *context, const struct finding *finding, uint64_t time_ns)
{
	if (finding->blame.cause != CAUSE_TIMER_STORM)
		return;
	if (finding->ongoing)
		keep_finding(context, finding, time_ns);

	struct kept_finding *kept = find_kept(context, finding);

	if (kept)
		kept->holds = finding->ongoing;
}

static void add_loop(struct report *into, const struct loop_summary *loop)
{
	struct loop_summary *sum = find_of_thread(&into->loops, id, loop->id.tid);

	/* Workers that come and go must not crowd out the loops that the verdict rests on. */
	if (!sum && loop->id.role == LOOP_WORKER &&
	    into->loops.cnt >= (loop->stall_cnt ? LOOPS_MAX : QUIET_LOOPS_MAX)) {
		into->omitted.loops++;
		return;
	}
	sum = sum ?: array_push(&into->loops);
	*sum = (struct loop_summary){
		.id = loop->id,
		.watched_ns = sum->watched_ns + loop->watched_ns,
		.busy_ns = sum->busy_ns + loop->busy_ns,
		.stall_cnt = sum->stall_cnt + loop->stall_cnt,
		.stalled_ns = sum->stalled_ns + loop->stalled_ns,
		.turn_cnt = sum->turn_cnt + loop->turn_cnt,
		.turn_max_ns = MAX(sum->turn_max_ns, loop->turn_max_ns),
		.gc_exact = loop->gc_exact,
		.gc_cnt = sum->gc_cnt + loop->gc_cnt,
		.gc_total_ns = sum->gc_total_ns + loop->gc_total_ns,
		.gc_worst_ns = MAX(sum->gc_worst_ns, loop->gc_worst_ns),
		.heap_used_bytes = loop->heap_used_bytes,
		.heap_limit_bytes = loop->heap_limit_bytes,
	};
}

static void add_hot_function(struct report *into, const struct hot_function *function)
{
	array_for_each(sum, &into->hot_functions) {
		if (sum->loop.tid != function->loop.tid ||
		    !frame_same_function(sum->frame, function->frame))
			continue;
		if (function->self_ns > sum->self_ns)
			sum->frame = function->frame;
		sum->self_ns += function->self_ns;
		return;
	}
	*array_push(&into->hot_functions) = (struct hot_function){ function->loop, function->frame,
								   .self_ns = function->self_ns };
}

/* All but the findings. */
static void add_figures(struct report *into, const struct report *from)
{
	array_for_each(loop, &from->loops)
		add_loop(into, loop);
	array_for_each(function, &from->hot_functions)
		add_hot_function(into, function);
	sort_descending(&into->hot_functions, self_ns);
	into->hot_functions.cnt = MIN(into->hot_functions.cnt, HOT_FUNCTIONS_MAX);
	into->omitted.stalls += from->omitted.stalls;
	into->omitted.wake_delays += from->omitted.wake_delays;
	into->omitted.findings += from->omitted.findings;
	into->omitted.loops += from->omitted.loops;
	into->quality.samples += from->quality.samples;
	into->quality.lost_events += from->quality.lost_events;
	into->quality.js_frames += from->quality.js_frames;
	into->quality.unnamed_js_frames += from->quality.unnamed_js_frames;
	into->quality.cut_stacks += from->quality.cut_stacks;
	into->quality.blind_ns += from->quality.blind_ns;
	for (enum blind_reason reason = 0; reason < BLIND_REASON_CNT; reason++)
		into->quality.is_blind[reason] |= from->quality.is_blind[reason];
}

static void note_latest(struct history *history, const struct stall *stall)
{
	struct stall *latest = find_of_thread(&history->latest_stalls, loop, stall->loop.tid);

	if (latest ? latest->id > stall->id : history->latest_stalls.cnt >= LOOPS_MAX)
		return;
	if (latest)
		blame_release(&latest->blame);
	else
		latest = array_push(&history->latest_stalls);
	*latest = stall_copy(stall);
}

/* A stall that goes on comes again after each cut, and is summed only when it has ended. */
static void add_stalls(struct history *history, struct report *slice, struct report *period)
{
	uint64_t known_id = history->last_stall_id;

	array_for_each(stall, &period->stalls) {
		struct loop_summary *loop = find_of_thread(&period->loops, id, stall->loop.tid);

		/* At the last cut it had begun, but was no stall yet. */
		if (loop && stall->id > known_id && !stall->started_before_attach)
			loop->stalled_ns += saturating_sub(period->start_ns, stall->start_ns);
		history->last_stall_id = MAX(history->last_stall_id, stall->id);
		if (stall->ongoing) {
			if (loop)
				loop->stall_cnt--;
			continue;
		}

		struct stall copy = stall_copy(stall);

		note_latest(history, stall);
		findings_add_stall(slice, &copy);
	}
	array_for_each(delay, &period->wake_delays) {
		struct wake_delay copy = *delay;

		copy.blame = blame_copy(&delay->blame);
		findings_add_wake_delay(slice, &copy);
	}
	release_all(&slice->stalls, release_blame);
	release_all(&slice->wake_delays, release_blame);
}

static struct report *newest_slice(const struct history *history)
{
	return history->slices.cnt ? history->slices.items[history->slices.cnt - 1] : NULL;
}

static void add_period(struct history *history, struct report *period)
{
	struct report *slice = newest_slice(history);

	if (!slice || slice->duration_ns + period->duration_ns > history->length_ns / SLICE_CNT) {
		slice = *array_push(&history->slices) = must_calloc(1, sizeof(*slice));
		slice->start_ns = period->start_ns;
	}
	slice->duration_ns += period->duration_ns;
	add_stalls(history, slice, period);
	add_figures(slice, period);
	array_for_each(finding, &period->findings)
		if (cause_has(finding->blame.cause, NO_STALL))
			keep_finding(history, finding, period->start_ns + period->duration_ns);
	history->last_period.cnt = 0;
	array_for_each(loop, &period->loops) {
		array_free(&loop->gc_pauses);
		*array_push(&history->last_period) = *loop;
	}
}

static void forget_the_past(struct history *history, uint64_t end_ns)
{
	struct report **slices = history->slices.items;
	size_t kept_cnt = 0;

	while (history->slices.cnt > 1 && slices[1]->start_ns + history->length_ns <= end_ns) {
		report_free(slices[0]);
		memmove(slices, slices + 1, --history->slices.cnt * sizeof(struct report *));
	}
	array_for_each(stall, &history->latest_stalls) {
		if (stall->start_ns + stall->duration_ns >= slices[0]->start_ns)
			history->latest_stalls.items[kept_cnt++] = *stall;
		else
			blame_release(&stall->blame);
	}
	history->latest_stalls.cnt = kept_cnt;
	kept_cnt = 0;
	array_for_each(kept, &history->kept) {
		if (kept->holds && history_last_period(history, kept->finding.loop.tid))
			kept->seen_ns = end_ns;
		if (kept->seen_ns >= slices[0]->start_ns)
			history->kept.items[kept_cnt++] = *kept;
		else
			blame_release(&kept->finding.blame);
	}
	history->kept.cnt = kept_cnt;
}

#define move_member(to, from, member) \
	((to)->member = (from)->member, memset(&(from)->member, 0, sizeof((from)->member)))

/* Takes out of `report` all that the history sums. */
static struct report *take_period(struct report *report)
{
	struct report *period = must_calloc(1, sizeof(*period));

	period->start_ns = report->start_ns;
	period->duration_ns = report->duration_ns;
	move_member(period, report, loops);
	move_member(period, report, stalls);
	move_member(period, report, wake_delays);
	move_member(period, report, findings);
	move_member(period, report, advisories);
	move_member(period, report, hot_functions);
	move_member(period, report, quality);
	move_member(period, report, omitted);
	return period;
}

static void put_slice(struct report *report, const struct report *slice)
{
	add_figures(report, slice);
	array_for_each(sum, &slice->findings)
		findings_add_sum(report, sum);
}

/* What is in no slice. */
static void put_the_rest(const struct history *history, const struct report *period,
			 struct report *report)
{
	array_for_each(stall, &period->stalls) {
		if (!stall->ongoing)
			continue;

		struct loop_summary *loop = find_of_thread(&report->loops, id, stall->loop.tid);
		struct stall copy = stall_copy(stall);

		if (loop)
			loop->stall_cnt++;
		findings_add_stall(report, &copy);
	}
	array_for_each(stall, &history->latest_stalls)
		if (!find_of_thread(&report->stalls, loop, stall->loop.tid))
			*array_push(&report->stalls) = stall_copy(stall);
	array_for_each(kept, &history->kept)
		*array_push(&report->findings) = finding_copy(&kept->finding);
}

void history_extend(struct history *history, struct report *report)
{
	struct report *period = take_period(report);
	uint64_t end_ns = period->start_ns + period->duration_ns;

	add_period(history, period);
	forget_the_past(history, end_ns);
	report->start_ns = history->slices.items[0]->start_ns;
	report->duration_ns = end_ns - report->start_ns;
	report->wall_start_ns -= period->start_ns - report->start_ns;
	array_for_each(slice, &history->slices)
		put_slice(report, *slice);
	put_the_rest(history, period, report);
	array_for_each(function, &report->hot_functions) {
		const struct loop_summary *loop =
			find_of_thread(&report->loops, id, function->loop.tid);
		uint64_t watched_ns = loop ? loop->watched_ns : report->duration_ns;

		function->percentage =
			percent_of(function->self_ns, MAX(watched_ns, function->self_ns));
	}
	report_free(period);
}

void history_finish(struct history *history, struct report *report)
{
	array_for_each(usage, &report->cpu)
		free(usage->name);
	array_free(&report->cpu);
	/* The analysis tells only once that a worker has run out of memory. */
	array_for_each(finding, &report->findings)
		if (finding->blame.cause == CAUSE_OUT_OF_MEMORY &&
		    finding->loop.role == LOOP_WORKER && !find_kept(history, finding))
			keep_finding(history, finding, report->start_ns + report->duration_ns);
}
