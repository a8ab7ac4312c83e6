/* Tells a death for lack of memory from other deaths, and its symptoms from other faults. */
#include "userspace/analysis/memory/memory_analysis.h"

#include <signal.h>

#include "userspace/analysis/requests/requests.h"

/* From V8's last collection to the abort, and to the end of a worker, which first cleans up. */
#define ABORT_MAX_NS (300 * NS_PER_MS)
#define WORKER_STOP_MAX_NS NS_PER_S
/* The last collections, the backtrace and the freeing of the process's memory take no longer. */
#define LAST_PHASE_NS (3 * NS_PER_S)
/* Growth of less than this part of the final size is not what led there. */
#define FATAL_GROWTH_DIVISOR 20

static bool ends_as_if_full(const struct process_memory *process, const struct loop_memory *loop)
{
	struct exit_event exit = process->exit;
	bool aborted = exit.reason == EXIT_REASON_SIGNAL && exit.number == SIGABRT;

	if (loop->id.role == LOOP_MAIN)
		return process->has_exited && (aborted || exit.reason == EXIT_REASON_UNKNOWN);
	/* Node stops a worker that is full. If the error is not caught, the process exits too. */
	return !loop_ended_with_process(process, loop) ||
	       (exit.reason == EXIT_REASON_CODE && exit.number == 1);
}

/* A worker's heap is read seldom, so the last reading is carried forward at the mean rate. */
static bool was_full_at(const struct loop_memory *loop, uint64_t time_ns)
{
	const struct footprint_event *last = &loop->footprint;
	double later_s = (double)MIN(saturating_sub(time_ns, loop->footprint_ns), LAST_PHASE_NS) /
			 (double)NS_PER_S;
	double bytes =
		(double)last->heap_bytes + MAX(trend_overall(&loop->heap).bytes_per_s, 0) * later_s;

	return last->heap_limit_bytes &&
	       bytes * 100 >= (double)last->heap_limit_bytes * NEAR_HEAP_LIMIT_PERCENT;
}

/* For an engine that cannot probe, and whose samples missed the few milliseconds of the abort. */
static bool died_of_full_heap(const struct process_memory *process, const struct loop_memory *loop)
{
	uint64_t dying_ns = loop->id.role == LOOP_MAIN ? ABORT_MAX_NS : WORKER_STOP_MAX_NS;

	if (!loop->ended_ns || loop->footprint.exhaustion_is_probed || loop->was_aborting)
		return false;
	return loop->limit_was_raised ||
	       (loop->in_gc_ns && loop->in_gc_ns + dying_ns >= loop->ended_ns &&
		was_full_at(loop, loop->in_gc_ns) && ends_as_if_full(process, loop));
}

bool loop_ran_out_of_memory(const struct process_memory *process, const struct loop_memory *loop)
{
	return loop->is_exhausted || died_of_full_heap(process, loop);
}

static void add_limit(const struct memory_case *known, struct blame *blame)
{
	const struct footprint_event *last = &known->loop->footprint;
	uint64_t *numbers = blame->evidence.numbers;
	enum term limit = TERM_HEAP;

	numbers[EVIDENCE_LIMIT_BYTES] = numbers[EVIDENCE_LEFT_NS] = 0;
	numbers[EVIDENCE_RSS_BYTES] = last->rss_bytes;
	if (known->loop->exhaustion == EXHAUSTION_HEAP) {
		numbers[EVIDENCE_LIMIT_BYTES] = last->heap_limit_bytes;
		/* Node lends a full worker more, so that it can be stopped. */
		numbers[EVIDENCE_HEAP_USED] =
			last->heap_bytes <= last->heap_limit_bytes ? last->heap_bytes : 0;
	} else if (known->loop->exhaustion == EXHAUSTION_REFUSED) {
		limit = TERM_ALLOCATOR;
	} else {
		/* A group that was last seen far from its limit may have been filled since, or not.
		 */
		bool was_filling = last->cgroup_used_bytes + numbers[EVIDENCE_GROWTH_RATE] >=
				   last->cgroup_limit_bytes / 2;

		limit = !last->cgroup_limit_bytes ? TERM_HOST
			: was_filling		  ? TERM_CGROUP
						  : TERM_OTHER;
		numbers[EVIDENCE_LIMIT_BYTES] = last->cgroup_limit_bytes;
	}
	blame_set_term(blame, EVIDENCE_LIMIT, limit);
	if (!known->loop->is_exhausted)
		blame_set_text(blame, EVIDENCE_SEEN,
			       "an end while a full heap was being collected");
}

/* The stall in which it died, if most of its memory came within that; else NULL. */
static const struct stall *find_filling_stall(const struct memory_case *known,
					      const struct report *report)
{
	const struct loop_memory *loop = known->loop;
	const struct trend *trend = loop_memory_trend(
		known->process, loop, loop->exhaustion == EXHAUSTION_HEAP ? AREA_HEAP : AREA_RSS);
	uint64_t final_bytes = loop->exhaustion == EXHAUSTION_HEAP
				       ? loop->footprint.heap_limit_bytes
				       : loop->footprint.cgroup_limit_bytes;

	final_bytes = final_bytes ?: trend_bytes_at(trend, UINT64_MAX);
	array_for_each(stall, &report->stalls)
		if (stall->loop.tid == loop->id.tid && stall->ended_by_exit &&
		    trend_bytes_at(trend, stall->start_ns) < final_bytes / 2)
			return stall;
	return NULL;
}

/* Reclaim, the collector's helper threads and the abort itself look like faults of their own. */
static bool may_be_symptom(const struct blame *blame, bool ended_by_exit)
{
	return ended_by_exit || blame->cause == CAUSE_STARVED || blame->cause == CAUSE_PAGING ||
	       blame->cause == CAUSE_UNKNOWN;
}

static bool is_part_of(const struct finding *finding, const struct loop_id *loop,
		       const struct blame *blame)
{
	return loop->tid == finding->loop.tid && blame->cause == finding->blame.cause &&
	       (!blame->culprit || !finding->blame.culprit ||
		frame_same_function(blame->culprit, finding->blame.culprit));
}

static bool is_only_symptom(const struct finding *finding, const struct report *report,
			    uint64_t from_ns)
{
	bool has_symptom = false;

	if (cause_has(finding->blame.cause, NO_STALL) || finding->blame.cause == CAUSE_GC)
		return false;
	array_for_each(stall, &report->stalls) {
		if (!is_part_of(finding, &stall->loop, &stall->blame))
			continue;
		if (stall->start_ns + stall->duration_ns < from_ns ||
		    !may_be_symptom(&stall->blame, stall->ended_by_exit))
			return false;
		has_symptom = true;
	}
	array_for_each(delay, &report->wake_delays) {
		if (!is_part_of(finding, &delay->loop, &delay->blame))
			continue;
		if (delay->start_ns < from_ns || !may_be_symptom(&delay->blame, false))
			return false;
		has_symptom = true;
	}
	return has_symptom;
}

static void clear_line(struct blame *blame)
{
	blame->culprit = NULL;
	stack_release(&blame->stack);
	stack_release(&blame->async_stack);
}

/* A line that ran into a full heap is innocent, unless it is known to keep what it allocates. */
static void clear_if_bystander(struct blame *blame)
{
	if (blame->evidence.near_heap_limit && !blame->evidence.numbers[EVIDENCE_KEPT_PERCENT])
		clear_line(blame);
}

/* Whether the finding of the stall that filled the heap would only repeat `fatal`. */
static bool repeats(const struct finding *finding, const struct finding *fatal)
{
	return finding_cnt(finding) == 1 && finding->blame.culprit && fatal->blame.culprit &&
	       frame_same_function(finding->blame.culprit, fatal->blame.culprit);
}

static void remove_symptoms(const struct loop_memory *loop, const struct stall *filling,
			    struct finding *fatal, struct report *report)
{
	uint64_t from_ns = saturating_sub(loop->ended_ns ?: loop->footprint_ns, LAST_PHASE_NS);
	size_t kept = 0;

	array_for_each(finding, &report->findings) {
		bool has_filled = filling && is_part_of(finding, &filling->loop, &filling->blame);
		bool is_judged = finding->loop.tid == loop->id.tid && !has_filled;
		bool is_repeated = has_filled && repeats(finding, fatal);

		if (is_repeated)
			finding_merge_routes(fatal, finding);
		if (is_repeated || (is_judged && is_only_symptom(finding, report, from_ns))) {
			blame_release(&finding->blame);
			continue;
		}
		if (is_judged)
			clear_if_bystander(&finding->blame);
		report->findings.items[kept++] = *finding;
	}
	report->findings.cnt = kept;
	array_for_each(advisory, &report->advisories)
		if (advisory->loop.tid == loop->id.tid)
			clear_if_bystander(&advisory->blame);
	array_for_each(stall, &report->stalls)
		if (stall->loop.tid == loop->id.tid && stall != filling &&
		    (stall->ended_by_exit || stall->blame.evidence.near_heap_limit))
			stall->blame.culprit = NULL;
}

void out_of_memory_add(const struct memory_case *known, struct finding finding,
		       struct report *report)
{
	const struct stall *filling = find_filling_stall(known, report);
	struct blame *blame = &finding.blame;
	uint64_t *numbers = blame->evidence.numbers;
	uint64_t grown_bytes =
		saturating_sub(numbers[EVIDENCE_TO_BYTES], numbers[EVIDENCE_FROM_BYTES]);
	uint64_t final_bytes = known->loop->exhaustion == EXHAUSTION_HEAP
				       ? known->loop->footprint.heap_bytes
				       : known->loop->footprint.rss_bytes;

	blame->cause = CAUSE_OUT_OF_MEMORY;
	finding.severity = SEVERITY_HIGH;
	finding.ongoing = false;
	add_limit(known, blame);
	if (grown_bytes <= final_bytes / FATAL_GROWTH_DIVISOR) {
		numbers[EVIDENCE_GROWTH_RATE] = numbers[EVIDENCE_KEPT_PERCENT] = 0;
		blame_set_text(blame, EVIDENCE_AREA, NULL);
		clear_line(blame);
	}
	/* A process that did not grow may have been killed for another's sake. */
	if (!blame->culprit && filling && filling->blame.culprit &&
	    (numbers[EVIDENCE_GROWTH_RATE] || known->loop->exhaustion != EXHAUSTION_KILLED)) {
		blame->culprit = filling->blame.culprit;
		blame->stack = stack_copy(filling->blame.stack);
		blame->async_stack = stack_copy(filling->blame.async_stack);
	}
	remove_symptoms(known->loop, filling, &finding, report);
	*array_push(&report->findings) = finding;
}
