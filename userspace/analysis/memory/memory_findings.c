/* Makes findings of growth, and gives gc-pressure the line that allocates. */
#include "userspace/analysis/memory/memory_analysis.h"

#include <math.h>
#include <string.h>

#include "userspace/analysis/advice/advice.h"
#include "userspace/analysis/memory/leak_site.h"

#define LITTERING_STALLS_PERCENT 10
#define OWN_COLLECTIONS_MIN 3
#define TOLD_KEPT_PERCENT_MIN 10
#define IMMINENT_NS (60 * NS_PER_S)
#define HIGH_LEFT_NS (3600 * NS_PER_S)
#define MEDIUM_LEFT_NS (24 * HIGH_LEFT_NS)
/* Each queued chunk also takes objects, and a string may be copied as it is handed to libuv. */
#define GROWTH_PER_QUEUED_BYTE 4
#define RATE_MAX 1e18

static const enum term area_terms[AREA_CNT] = {
	[AREA_HEAP] = TERM_HEAP,
	[AREA_BUFFERS] = TERM_BUFFERS,
	[AREA_NATIVE] = TERM_NATIVE,
};

static void blame_site(struct blame *blame, const struct allocation_site *site)
{
	stack_release(&blame->stack);
	stack_release(&blame->async_stack);
	blame->culprit = site->frame;
	blame->stack = stack_copy(site->stack);
}

static void blame_keeper(struct blame *blame, const struct allocation_site *keeper)
{
	blame_site(blame, keeper);
	/* A line may be known for another reason, and a small share would then only confuse. */
	blame->evidence.numbers[EVIDENCE_KEPT_PERCENT] =
		keeper->kept_percentage < TOLD_KEPT_PERCENT_MIN
			? 0
			: (uint64_t)ceil(MIN(keeper->kept_percentage, 100));
}

/* The queue was read at one time of the growth, and must hold much of what had come by then. */
static void add_write_queue(const struct memory_case *known, const struct memory_trend *trend,
			    struct blame *blame)
{
	const struct loop_memory *loop = known->loop;
	const struct write_queue_event *queue = &loop->write_queue;
	uint64_t then_bytes = trend_bytes_at(loop_memory_trend(known->process, loop, trend->area),
					     loop->write_queue_ns);
	uint64_t grown_bytes = saturating_sub(then_bytes, trend->growth.from_bytes);
	bool explains = queue->all_queued_bytes >= MAX(grown_bytes / GROWTH_PER_QUEUED_BYTE, MIB);

	if (!queue->stream_cnt || loop->write_queue_ns < trend->growth.start_ns ||
	    (!explains && !queue->is_partial))
		return;
	blame_set_text(blame, EVIDENCE_PEER, queue->peer);
	if (!explains)
		return;
	blame_set_term(blame, EVIDENCE_AREA, TERM_WRITE_QUEUE);
	blame->evidence.numbers[EVIDENCE_QUEUED_BYTES] = queue->queued_bytes;
}

/* For a census cut short: a holder has grown if it has far more than the whole heap had before. */
static const struct census_holder *outgrowing_holder(const struct memory_case *known,
						     const struct memory_trend *trend)
{
	const struct heap_census *census = known->census;
	/* A holder's bytes include its Buffers. */
	uint64_t before_bytes =
		trend_bytes_at(&known->loop->heap, 0) + known->loop->footprint.external_bytes;
	uint64_t gain = saturating_sub(census->summary.total.bytes, before_bytes);

	if (trend->area != AREA_HEAP || census->summary.reading_cnt != 1 || !census->holders.cnt ||
	    census->holders.items[0].held.figures.bytes <= before_bytes + gain / 2)
		return NULL;
	return census->holders.items;
}

static void add_census(const struct memory_case *known, const struct memory_trend *trend,
		       struct blame *blame)
{
	const struct census_holder *leak =
		census_leak(known->census) ?: outgrowing_holder(known, trend);

	if (!leak)
		return;

	const struct allocation_site *site =
		holder_site_of(known->allocations, known->census, leak);

	if (site)
		blame_keeper(blame, site);
	blame->evidence.census = known->census;
	blame_set_text(blame, EVIDENCE_CLASS, leak->held.class_name);
	array_for_each(link, &leak->chain)
		if (link->name)
			blame_set_text(blame, EVIDENCE_HOLDER, link->name);
}

static enum severity severity_of(const struct memory_case *known, const struct memory_trend *trend)
{
	if (known->loop->ended_ns || trend->left_ns > MEDIUM_LEFT_NS)
		return SEVERITY_LOW;
	return trend->left_ns && trend->left_ns <= HIGH_LEFT_NS ? SEVERITY_HIGH : SEVERITY_MEDIUM;
}

struct finding memory_growth_finding(const struct memory_case *known,
				     const struct memory_trend *trend)
{
	const struct growth *growth = &trend->growth;
	struct finding finding = { .loop = known->loop->id,
				   .severity = severity_of(known, trend),
				   .case_cnt = 1,
				   .ongoing = !known->loop->ended_ns,
				   .blame.cause = CAUSE_MEMORY_GROWTH };
	struct blame *blame = &finding.blame;
	uint64_t *numbers = blame->evidence.numbers;

	blame_set_term(blame, EVIDENCE_AREA, area_terms[trend->area]);
	if (trend->limit_bytes)
		blame_set_term(blame, EVIDENCE_LIMIT,
			       trend->limit_is_cgroups ? TERM_CGROUP : TERM_HEAP);
	numbers[EVIDENCE_GROWTH_RATE] = (uint64_t)MIN(MAX(growth->bytes_per_s, 0), RATE_MAX);
	numbers[EVIDENCE_FROM_BYTES] = growth->from_bytes;
	numbers[EVIDENCE_TO_BYTES] = growth->to_bytes;
	numbers[EVIDENCE_SURVIVED_BYTES] =
		growth->verdict == GROWTH_SHOWN ? growth->survived_bytes : 0;
	numbers[EVIDENCE_SPAN_NS] = growth->span_ns;
	numbers[EVIDENCE_LIMIT_BYTES] = trend->limit_bytes;
	numbers[EVIDENCE_LEFT_NS] = trend->left_ns;
	add_write_queue(known, trend, blame);
	if (trend->area == AREA_NATIVE)
		return finding;
	if (known->keeper)
		blame_keeper(blame, known->keeper);
	if (known->census)
		add_census(known, trend, blame);
	return finding;
}

/* Sampling begins once the pressure is noticed. If that was over by then, it saw other work. */
static bool sampled_the_pressure(const struct loop_memory *loop, const struct report *report)
{
	const struct allocation_tally *tally = &loop->allocations;

	array_for_each(summary, &report->loops)
		if (summary->id.tid == loop->id.tid)
			return 2 * (double)tally->bytes * (double)NS_PER_S >=
			       summary->allocation_bytes_per_s * (double)tally->sampled_ns;
	return false;
}

static void blame_allocator(const struct memory_case *known, const struct allocation_site *busiest,
			    struct blame *blame)
{
	bool is_full = blame->evidence.near_heap_limit;

	if (blame->cause != CAUSE_GC || !(is_full ? known->keeper : busiest))
		return;

	const struct advice_row *row = advice_for(blame);

	/* Its own stacks show a known fault, and the run's busiest site may be another. */
	if (row && row->clues[0].percent)
		return;
	/* The stalls of the line that was running are still the same fault. */
	if (!blame->held_up.cause)
		blame->held_up = (struct site){ CAUSE_GC, blame->culprit };
	if (is_full) {
		blame_keeper(blame, known->keeper);
		return;
	}
	blame_site(blame, busiest);
	blame->evidence.numbers[EVIDENCE_ALLOCATED_PERCENT] =
		(uint64_t)ceil(MIN(busiest->percentage, 100));
}

/*
 * A line sets off collections as often as it allocates, so one that met several in a stall is no
 * bystander. Nor is one whose own work made much of the stall. The run's busiest may be another.
 */
static bool has_own_allocator(const struct finding *finding, const struct allocation_site *busiest)
{
	const struct blame *blame = &finding->blame;

	if (!blame->culprit || blame->evidence.near_heap_limit ||
	    (busiest && frame_same_function(blame->culprit, busiest->frame)))
		return false;
	return blame->evidence.numbers[EVIDENCE_GC_COUNT] >=
		       MAX(OWN_COLLECTIONS_MIN, 2 * finding->stall_cnt) ||
	       (blame->held_up.frame && frame_same_function(blame->held_up.frame, blame->culprit));
}

static void blame_allocators(const struct memory_case *known, struct report *report)
{
	pid_t tid = known->loop->id.tid;
	const struct allocation_site *busiest =
		sampled_the_pressure(known->loop, report)
			? allocations_busiest(&report->memory.allocations, tid)
			: NULL;

	array_for_each(finding, &report->findings)
		if (finding->loop.tid == tid && !has_own_allocator(finding, busiest))
			blame_allocator(known, busiest, &finding->blame);
	array_for_each(advisory, &report->advisories)
		if (advisory->loop.tid == tid)
			blame_allocator(known, busiest, &advisory->blame);
}

/* Where time was too short for a verdict, the area that has grown most. */
static const struct memory_trend *fatal_trend(const struct memory_case *known)
{
	const struct memory_trend *trends = known->trends.of, *most = &trends[AREA_HEAP];

	if (known->loop->exhaustion == EXHAUSTION_HEAP)
		return most;
	for (const struct memory_trend *trend = trends; trend < trends + AREA_RSS; trend++)
		if (saturating_sub(trend->growth.to_bytes, trend->growth.from_bytes) >
		    saturating_sub(most->growth.to_bytes, most->growth.from_bytes))
			most = trend;
	return loop_trends_worst(&known->trends) ?: most;
}

/* Collections that have ever more to keep are a symptom, which a larger young generation won't
 * mend. */
static void note_growth_in_pressure(const struct finding *growth, struct report *report)
{
	uint64_t bytes_per_s = growth->blame.evidence.numbers[EVIDENCE_GROWTH_RATE];

	array_for_each(finding, &report->findings)
		if (finding->loop.tid == growth->loop.tid && finding->blame.cause == CAUSE_GC)
			finding->blame.evidence.numbers[EVIDENCE_GROWTH_RATE] = bytes_per_s;
	array_for_each(advisory, &report->advisories)
		if (advisory->loop.tid == growth->loop.tid && advisory->blame.cause == CAUSE_GC)
			advisory->blame.evidence.numbers[EVIDENCE_GROWTH_RATE] = bytes_per_s;
}

/* What a long turn works on outlives two scavenges, and waits for a full collection. */
static bool stalls_explain(const struct memory_trend *trend, const struct report *report)
{
	uint64_t own_ns = 0;

	if (trend->growth.survived_bytes)
		return false;
	array_for_each(finding, &report->findings)
		if (finding->loop.tid == trend->loop.tid && !blame_clears_code(&finding->blame))
			own_ns += finding->total_ns;
	return percent_of(own_ns, report_window_ns(report, &trend->loop)) >=
	       LITTERING_STALLS_PERCENT;
}

/* It counts only what is reachable, so it needs no collection to tell garbage. */
static bool census_finds_garbage(const struct heap_census *census, const struct memory_trend *trend)
{
	return census && trend->area != AREA_NATIVE && census->time_ns > trend->growth.start_ns &&
	       census->summary.basis == CENSUS_REACHABLE && census->summary.reading_cnt > 1 &&
	       !census_leak(census) &&
	       census_bytes_per_s(census, &census->summary.total) < trend->growth.bytes_per_s / 4;
}

/* It takes no time, yet matters more than the advisories that do. */
static void add_suspicion(const struct memory_case *known, const struct memory_trend *trend,
			  struct report *report)
{
	const struct footprint_event *process = &known->process->loops.items[0]->footprint;
	struct advisory advisory = { .loop = known->loop->id,
				     .blame = memory_growth_finding(known, trend).blame };
	bool is_known_size = !trend->growth.survived_bytes && !advisory.blame.evidence.census &&
			     process->rss_bytes < process->earlier_peak_bytes;
	size_t at = is_known_size ? report->advisories.cnt : 0;

	/* A run may see just one tooth of a long sawtooth, which stays below the earlier ones. */
	if (is_known_size)
		advisory.blame.evidence.numbers[EVIDENCE_EARLIER_PEAK] =
			process->earlier_peak_bytes;
	array_push(&report->advisories);
	memmove(report->advisories.items + at + 1, report->advisories.items + at,
		(report->advisories.cnt - at - 1) * sizeof(advisory));
	report->advisories.items[at] = advisory;
}

void memory_findings_add(const struct memory_case *known, struct report *report)
{
	const struct memory_trend *worst = loop_trends_worst(&known->trends);

	blame_allocators(known, report);
	if (loop_ran_out_of_memory(known->process, known->loop)) {
		out_of_memory_add(known, memory_growth_finding(known, fatal_trend(known)), report);
	} else if (worst && worst->growth.verdict == GROWTH_SHOWN) {
		struct finding growth = memory_growth_finding(known, worst);

		if (worst->area == AREA_HEAP && growth.severity == SEVERITY_HIGH)
			note_growth_in_pressure(&growth, report);
		*array_push(&report->findings) = growth;
	} else if (worst && !stalls_explain(worst, report) &&
		   !census_finds_garbage(known->census, worst)) {
		add_suspicion(known, worst, report);
	}
}

static bool goes_before(const struct finding *growth, const struct finding *other)
{
	uint64_t left_ns = growth->blame.evidence.numbers[EVIDENCE_LEFT_NS];

	if (left_ns && left_ns <= IMMINENT_NS && !cause_has(other->blame.cause, OF_MEMORY) &&
	    !other->stuck)
		return true;
	return other->loop.tid == growth->loop.tid && other->blame.cause == CAUSE_GC &&
	       other->blame.evidence.numbers[EVIDENCE_GROWTH_RATE];
}

void memory_findings_order(struct report *report)
{
	array_for_each(growth, &report->findings) {
		struct finding moved = *growth, *symptom = report->findings.items;

		if (moved.blame.cause != CAUSE_MEMORY_GROWTH)
			continue;
		while (symptom < growth && !goes_before(&moved, symptom))
			symptom++;
		memmove(symptom + 1, symptom, (size_t)(growth - symptom) * sizeof(moved));
		*symptom = moved;
	}
}
