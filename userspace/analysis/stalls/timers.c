/*
 * Node runs all of a loop's timers from one timer of libuv's, which it sets again each time they
 * have run. So libuv's count of those starts gives the rate. Many slow timers reach the same rate,
 * so a timer of 1 ms must have been seen too. A server under load may have one of those for each
 * request; the samples then show its I/O.
 */
#include "userspace/analysis/stalls/timers.h"

#include "userspace/analysis/stalls/loop.h"

/* Of the looks at a loop's timers, this many must have found one of 1 ms. */
#define BRIEF_PERCENT_MIN 70
/* In a second of not waiting for a CPU. Work that is split by setTimeout(0) takes longer turns. */
#define STORM_FIRINGS_PER_S 300
/* Of that time too. Node's own work takes this much only where thousands fire in each turn. */
#define CROWD_UPKEEP_PERCENT 10
#define RUN_QUEUE_PERCENT_MAX 90.0
/* A loop that is this idle serves few requests, and the ptrace engine gets few stacks of it. */
#define IDLE_BUSY_PERCENT 3
/* Of the time watched. A server that sets a timer for that many requests takes more. */
#define OTHER_WORK_PERCENT_MAX 2
/* One stack of the ptrace engine may stand for this much, and is no proof of other work. */
#define STRAY_SAMPLE_NS (30 * NS_PER_MS)
#define DOMINANCE 4
/* Node only warns again and again of a delay that is too long, which is sure evidence. */
#define WARNING_PERCENT_MIN 0.5
#define WARNING_MIN_NS (10 * NS_PER_MS)
/* A turn this many times as long as most is not the storm's. */
#define LONG_TURN_RATIO 4
/* Samples may show a callback this many times as long as it ran. */
#define SAMPLING_MARGIN 2
#define WATCHED_MIN_NS (500 * NS_PER_MS)
#define WINDOW_NS (5 * NS_PER_S)

/* Of some stretch of time. */
struct timer_figures {
	uint64_t watched_ns, busy_ns;
	double starts_per_s, turns_per_s;
	double brief_percent, cpu_percent, run_queue_percent;
	uint64_t task_ns[TASK_KIND_CNT];
};

static double per_second(uint64_t cnt, uint64_t ns)
{
	return percent_of(cnt, ns) / 100 * (double)NS_PER_S;
}

/* A storm of tiny callbacks is seldom sampled, so a short stretch may have no look of its own. */
static double brief_percent_between(const struct timer_totals *from, const struct timer_totals *to)
{
	if (to->look_cnt <= from->look_cnt)
		return percent_of(to->brief_cnt, to->look_cnt);
	return percent_of(saturating_sub(to->brief_cnt, from->brief_cnt),
			  to->look_cnt - from->look_cnt);
}

static struct timer_figures figures_between(const struct timer_totals *from,
					    const struct timer_totals *to)
{
	uint64_t ns = saturating_sub(to->time_ns, from->time_ns);
	struct timer_figures figures = {
		ns,
		saturating_sub(to->busy_ns, from->busy_ns),
		per_second(saturating_sub(to->start_cnt, from->start_cnt), ns),
		.turns_per_s = per_second(saturating_sub(to->turn_cnt, from->turn_cnt), ns),
		.brief_percent = brief_percent_between(from, to),
		.cpu_percent = percent_of(saturating_sub(to->cpu_ns, from->cpu_ns), ns),
		.run_queue_percent =
			percent_of(saturating_sub(to->run_queue_ns, from->run_queue_ns), ns),
	};

	for (size_t kind = 0; kind < TASK_KIND_CNT; kind++)
		figures.task_ns[kind] = saturating_sub(to->task_ns[kind], from->task_ns[kind]);
	return figures;
}

static uint64_t timers_ns(const uint64_t task_ns[TASK_KIND_CNT])
{
	return task_ns[TASK_TIMER] + task_ns[TASK_TIMER_UPKEEP] + task_ns[TASK_DELAY_WARNING];
}

static uint64_t other_work_ns(const uint64_t task_ns[TASK_KIND_CNT])
{
	return saturating_sub(task_ns[TASK_OTHER], STRAY_SAMPLE_NS);
}

/* Promise jobs and ticks follow from whatever else runs. */
static bool timers_dominate(const uint64_t task_ns[TASK_KIND_CNT])
{
	return timers_ns(task_ns) &&
	       timers_ns(task_ns) + task_ns[TASK_QUEUED] > DOMINANCE * other_work_ns(task_ns);
}

/* The time in turns that are far longer than most, and not because of load or a collection. */
static uint64_t long_turns_ns(const struct loop_analysis *loop)
{
	uint64_t usual_ns = histogram_quantile_ns(&loop->turn_lengths, 0.5), ns = 0;
	const uint64_t *part_ns = loop->ordinary.part_ns;

	for (unsigned int i = 0; i < HISTOGRAM_BUCKET_CNT; i++) {
		uint64_t length_ns = histogram_bucket_floor_ns(i);

		if (length_ns >= LONG_TURN_RATIO * usual_ns &&
		    length_ns < loop->surroundings.threshold_ns)
			ns += length_ns * loop->turn_lengths.counts[i];
	}
	return saturating_sub(ns,
			      part_ns[PART_RUN_QUEUE] + part_ns[PART_THROTTLED] + part_ns[PART_GC]);
}

/* A slow timer that rarely fires may take more time than the storm, and must not be named. */
static const struct frame *storming_callback(const struct loop_analysis *loop, bool warns)
{
	struct piece_set pieces = { &loop->ordinary, NO_STALL_TRAITS, CAUSE_CNT };
	uint64_t ns;
	const struct frame *frame =
		pieces_top_frame(&pieces, warns ? TOPIC_BAD_DELAY : TOPIC_TIMER, &ns);

	return warns || ns > SAMPLING_MARGIN * long_turns_ns(loop) ? frame : NULL;
}

static bool judge(const struct loop_analysis *loop, struct timer_figures figures,
		  struct finding *out)
{
	const uint64_t *task_ns = figures.task_ns;
	/* The inspector's probe is a timer too. */
	double own_per_s = per_second(1, loop->common->report->inspection.interval_ns);
	double starts_per_s = figures.starts_per_s - own_per_s;
	double turns_per_s = figures.turns_per_s - own_per_s;
	bool warns =
		task_ns[TASK_DELAY_WARNING] >= WARNING_MIN_NS &&
		percent_of(task_ns[TASK_DELAY_WARNING], figures.watched_ns) >= WARNING_PERCENT_MIN;
	/* On a busy host, turns include waits for a CPU. */
	double busy_percent =
		MIN(percent_of(figures.busy_ns, figures.watched_ns), figures.cpu_percent);
	double free_share = 1 - MIN(figures.run_queue_percent, RUN_QUEUE_PERCENT_MAX) / 100;
	bool is_crowded = percent_of(task_ns[TASK_TIMER_UPKEEP], figures.watched_ns) >=
			  CROWD_UPKEEP_PERCENT * free_share;
	/* A timer may be started twice for one firing. */
	bool is_fast =
		figures.brief_percent >= BRIEF_PERCENT_MIN &&
		(MIN(starts_per_s, turns_per_s) >= STORM_FIRINGS_PER_S * free_share || is_crowded);
	bool is_alone =
		busy_percent <= IDLE_BUSY_PERCENT ||
		(timers_dominate(task_ns) &&
		 percent_of(other_work_ns(task_ns), figures.watched_ns) <= OTHER_WORK_PERCENT_MAX);

	if (figures.watched_ns < WATCHED_MIN_NS || !(warns || (is_fast && is_alone)))
		return false;
	/* In a storm that is certain, a few samples are enough to tell its reason. */
	warns |= task_ns[TASK_DELAY_WARNING] * DOMINANCE >
		 task_ns[TASK_TIMER] + task_ns[TASK_TIMER_UPKEEP];
	*out = (struct finding){
		.loop = loop->summary.id,
		.severity = loop->summary.id.role == LOOP_MAIN ? SEVERITY_MEDIUM : SEVERITY_LOW,
		.case_cnt = 1,
		.total_ns = timers_dominate(task_ns) ? timers_ns(task_ns) + task_ns[TASK_QUEUED]
						     : task_ns[TASK_DELAY_WARNING],
		.blame = { .cause = CAUSE_TIMER_STORM, .culprit = storming_callback(loop, warns) },
	};
	out->blame.share_ns[CAUSE_TIMER_STORM] = out->total_ns;
	if (warns)
		blame_set_term(&out->blame, EVIDENCE_DELAY, TERM_OUT_OF_RANGE);
	if (MIN(starts_per_s, turns_per_s) >= 1)
		out->blame.evidence.numbers[EVIDENCE_TIMER_RATE] =
			(uint64_t)MIN(MIN(starts_per_s, turns_per_s), (double)UINT32_MAX);
	return true;
}

static void announce_change(struct loop_analysis *loop)
{
	struct timer_watch *watch = &loop->timers;
	struct finding finding = { .loop = loop->summary.id, .blame.cause = CAUSE_TIMER_STORM };
	bool holds = judge(loop, figures_between(&watch->window, &watch->latest), &finding);

	finding.ongoing = holds;
	if (holds != watch->is_announced)
		findings_announce(&loop->common->listener, &finding, watch->latest.time_ns);
	watch->is_announced = holds;
	watch->window = watch->latest;
	blame_release(&finding.blame);
}

static void add_loops_totals(struct timer_totals *totals, const struct loop_analysis *loop)
{
	totals->turn_cnt += loop->summary.turn_cnt;
	totals->busy_ns += loop->summary.busy_ns;
	for (size_t kind = 0; kind < TASK_KIND_CNT; kind++)
		totals->task_ns[kind] += loop->ordinary.task_ns[kind];
}

void timers_accept(struct loop_analysis *loop, const struct event *counter)
{
	struct timer_watch *watch = &loop->timers;

	watch->latest = watch->earlier;
	watch->latest.time_ns = counter->time_ns;
	watch->latest.start_cnt = counter->counter.timer_start_cnt;
	watch->latest.look_cnt = counter->counter.timer_look_cnt;
	watch->latest.brief_cnt = counter->counter.brief_timer_cnt;
	watch->latest.cpu_ns = counter->counter.cpu_ns;
	watch->latest.run_queue_ns = counter->counter.run_queue_ns;
	add_loops_totals(&watch->latest, loop);
	if (!watch->first.time_ns)
		watch->first = watch->window = watch->latest;
	if (loop->common->listener.on_finding &&
	    counter->time_ns >= watch->window.time_ns + WINDOW_NS)
		announce_change(loop);
}

void timers_finish(struct loop_analysis *loop, struct report *report)
{
	struct timer_watch *watch = &loop->timers;
	struct timer_figures figures = figures_between(&watch->first, &watch->latest);
	struct finding finding;

	/* In a shard's summary, only the totals of turns and samples are as they were. */
	figures.watched_ns = loop->summary.watched_ns;
	figures.busy_ns = loop->summary.busy_ns;
	figures.turns_per_s = per_second(loop->summary.turn_cnt, figures.watched_ns);
	memcpy(figures.task_ns, loop->ordinary.task_ns, sizeof(figures.task_ns));
	if (report->findings.cnt < 2 * report_room(report, FINDINGS_KEPT_MAX) &&
	    judge(loop, figures, &finding))
		*array_push(&report->findings) = finding;
	add_loops_totals(&watch->earlier, loop);
	watch->first = watch->latest;
}

bool timers_explain(const struct report *report, const struct advisory *advisory,
		    const struct account *ordinary)
{
	const struct frame *culprit = advisory->blame.culprit;

	array_for_each(storm, &report->findings) {
		if (storm->blame.cause != CAUSE_TIMER_STORM ||
		    storm->loop.tid != advisory->loop.tid)
			continue;
		if (!culprit)
			return !blame_clears_code(&advisory->blame) &&
			       timers_dominate(ordinary->task_ns);
		return storm->blame.culprit && frame_same_function(storm->blame.culprit, culprit);
	}
	return false;
}
