/*
 * Keeps the worst stalls and wake delays, and groups all of them into findings. During the run they
 * are summed by cause and site. Only at its end is it known which of those sums are one fault, and
 * which cause took the most of it.
 */
#include "userspace/analysis/stalls/loop.h"

#include <string.h>

#include "core/clock.h"
#include "core/text.h"
#include "userspace/analysis/advice/advice.h"
#include "userspace/analysis/requests/requests.h"
#include "userspace/analysis/stalls/inputs.h"

#define HIGH_WORST_NS (250 * NS_PER_MS)
#define HIGH_PERCENT 10
#define MEDIUM_WORST_NS (100 * NS_PER_MS)
#define MEDIUM_PERCENT 2
/* A minified line holds many calls. */
#define CALLBACK_COLUMNS_MAX 40

/* However young, a loop that is stuck now is what the report must tell of. */
#define ONGOING_WEIGHT UINT64_MAX
#define stall_weight(stall) ((stall)->ongoing ? ONGOING_WEIGHT : (stall)->duration_ns)

static bool moves_between_lines(enum cause cause)
{
	return cause_has(cause, MOVES_BETWEEN_LINES) || cause == CAUSE_INFINITE_LOOP;
}

/* As a comparator is in its sort. Which of the two takes more of a stall is chance. */
static bool is_written_in(const struct frame *callback, const struct frame *call)
{
	return callback->url == call->url && call->at.line &&
	       callback->defined_at.line == call->at.line &&
	       text_equals(callback->name, "(anonymous)") &&
	       callback->defined_at.column - call->at.column <= CALLBACK_COLUMNS_MAX;
}

/* Computing moves between the lines of a function; a blocking call stays on its own. */
static bool same_site(struct site a, struct site b)
{
	bool move = moves_between_lines(a.cause) && moves_between_lines(b.cause);

	if (a.cause == CAUSE_OVERLOAD && b.cause == CAUSE_OVERLOAD)
		return true;
	if (!a.frame || !b.frame)
		return a.frame == b.frame && a.cause == b.cause;
	/* Which of a package's functions was the busiest is chance. */
	if (move && a.frame->origin == ORIGIN_PACKAGE && a.frame->package &&
	    text_equals(a.frame->package, b.frame->package))
		return true;
	if (move && (is_written_in(a.frame, b.frame) || is_written_in(b.frame, a.frame)))
		return true;
	return frame_same_function(a.frame, b.frame) &&
	       (move || a.frame->at.line == b.frame->at.line);
}

static struct site site_of(const struct blame *blame)
{
	return blame_clears_code(blame) ? blame->held_up
					: (struct site){ blame->cause, blame->culprit };
}

static bool same_sum(const struct blame *a, const struct blame *b)
{
	return a->cause == b->cause && a->evidence.near_heap_limit == b->evidence.near_heap_limit &&
	       (a->evidence.near_heap_limit || same_site(site_of(a), site_of(b)));
}

static bool is_at(const struct blame *blame, struct site site)
{
	return same_site(site_of(blame), site) ||
	       (blame->held_up.cause && same_site(blame->held_up, site));
}

/* Whether `b` would take the larger share of the two sums together. */
static bool outweighs(const struct blame *b, const struct blame *a)
{
	return a->share_ns[b->cause] + b->share_ns[b->cause] >
	       a->share_ns[a->cause] + b->share_ns[a->cause];
}

/* A package's flat profile has no culprit, but in some stalls one function may just stand out. */
static bool is_flat_in_package_of(const struct blame *flat, const struct blame *other)
{
	const char *package = flat->evidence.texts[EVIDENCE_PACKAGE];

	return !flat->culprit && package && other->culprit && moves_between_lines(flat->cause) &&
	       moves_between_lines(other->cause) && text_equals(package, other->culprit->package);
}

/* `a` is of the code, unless both are of the machine. */
static bool same_fault(const struct blame *a, const struct blame *b)
{
	if (cause_has(a->cause, NO_STALL) || cause_has(b->cause, NO_STALL))
		return false;
	if (blame_clears_code(a))
		return a->cause == b->cause;
	if (blame_clears_code(b))
		return b->held_up.cause && is_at(a, b->held_up);
	if (a->evidence.near_heap_limit || b->evidence.near_heap_limit) {
		if (a->cause == b->cause)
			return true;
		/* A full heap must not vanish behind the slow code that happens to allocate. */
		if (a->evidence.near_heap_limit ? !outweighs(a, b) : !outweighs(b, a))
			return false;
	}
	return is_at(a, site_of(b)) || (b->held_up.cause && is_at(a, b->held_up)) ||
	       is_flat_in_package_of(a, b) || is_flat_in_package_of(b, a);
}

static struct finding *find_sum(const struct report *report, const struct loop_id *loop,
				const struct blame *blame)
{
	array_for_each(finding, &report->findings)
		if (finding->loop.tid == loop->tid && same_sum(&finding->blame, blame))
			return finding;
	return NULL;
}

/* NULL if there are too many findings, all worse than this would be. */
static struct finding *finding_for(struct report *report, const struct loop_id *loop,
				   const struct blame *blame, uint64_t ns)
{
	struct finding *least = find_sum(report, loop, blame);

	if (least)
		return least;
	array_for_each(finding, &report->findings)
		if (!finding->ongoing && (!least || finding->total_ns < least->total_ns))
			least = finding;
	/* A loop has one ongoing stall at most, so those are bounded by the loops. */
	if (report->findings.cnt < report_room(report, FINDINGS_KEPT_MAX) ||
	    (!least && ns == ONGOING_WEIGHT)) {
		least = array_push(&report->findings);
	} else {
		report->omitted.findings++;
		if (!least || least->total_ns >= ns)
			return NULL;
		blame_release(&least->blame);
	}
	*least = (struct finding){ .loop = *loop };
	return least;
}

/* All of a blame that is summed over a finding's stalls. */
static void add_blame(struct blame *into, const struct blame *from)
{
	uint64_t *numbers = into->evidence.numbers;

	for (size_t cause = 0; cause < CAUSE_CNT; cause++)
		into->share_ns[cause] += from->share_ns[cause];
	if (into->cause == from->cause) {
		numbers[EVIDENCE_GC_COUNT] += from->evidence.numbers[EVIDENCE_GC_COUNT];
		numbers[EVIDENCE_MAJOR_FAULTS] += from->evidence.numbers[EVIDENCE_MAJOR_FAULTS];
	}
	into->evidence.machine_cause = notable_machine_cause(into);
	keep_machine_evidence(into, from);
	inputs_widen(into, from);
	clues_add(&into->evidence.clues, &from->evidence.clues);
}

/* Adds `from` to `into`. The finding then has the words of `from` if that `leads`. */
static void merge(struct finding *into, const struct finding *from, bool leads)
{
	struct blame *blame = &into->blame;

	if (leads) {
		struct blame before = *blame;

		*blame = blame_copy(&from->blame);
		add_blame(blame, &before);
		blame_release(&before);
	} else {
		add_blame(blame, &from->blame);
	}
	if (from->worst_ns >= into->worst_ns) {
		into->worst_ns = from->worst_ns;
		into->worst_stall_id = from->worst_stall_id;
		into->started_before_attach = from->started_before_attach;
		into->may_be_longer = from->may_be_longer;
	}
	into->stall_cnt += from->stall_cnt;
	into->wake_delay_cnt += from->wake_delay_cnt;
	into->total_ns += from->total_ns;
	into->ongoing |= from->ongoing;
	into->stuck |= from->stuck;
	for (size_t part = 0; part < PART_CNT; part++)
		into->breakdown_ns[part] += from->breakdown_ns[part];
	growth_add(&into->growth, &from->growth);
	finding_merge_routes(into, from);
}

/* `one` is a stall, a wake delay or a sum of those, and borrows its blame. */
static void add_to_sum(struct report *report, struct finding *one, uint64_t weight)
{
	/* The many sites that a busy machine held up must leave room for the code's faults. */
	if (blame_clears_code(&one->blame) &&
	    report->findings.cnt >= report_room(report, FINDINGS_KEPT_MAX) / 2 &&
	    !find_sum(report, &one->loop, &one->blame))
		one->blame.held_up = (struct site){ 0 };

	struct finding *sum = finding_for(report, &one->loop, &one->blame, weight);

	if (sum)
		merge(sum, one, one->worst_ns >= sum->worst_ns);
}

void findings_add_sum(struct report *report, const struct finding *sum)
{
	struct finding borrowed = *sum;

	add_to_sum(report, &borrowed, sum->total_ns);
}

void findings_add_stall(struct report *report, struct stall *stall)
{
	struct finding one = { .loop = stall->loop,
			       .stall_cnt = 1,
			       .worst_stall_id = stall->id,
			       .total_ns = stall->duration_ns,
			       .worst_ns = stall->duration_ns,
			       .ongoing = stall->ongoing,
			       .stuck = stall_is_stuck(stall),
			       .started_before_attach = stall->started_before_attach,
			       .may_be_longer = stall_may_be_longer(stall),
			       .growth = growth_of_stall(stall),
			       .blame = stall->blame };

	memcpy(one.breakdown_ns, stall->breakdown_ns, sizeof(one.breakdown_ns));
	finding_add_route(&one, &stall->request);
	add_to_sum(report, &one, stall_weight(stall));
	keep_worst(&report->stalls, STALLS_KEPT_MAX, stall, stall_weight, release_blame,
		   report->omitted.stalls);
}

void findings_add_wake_delay(struct report *report, struct wake_delay *delay)
{
	struct finding one = { .loop = delay->loop,
			       .wake_delay_cnt = 1,
			       .total_ns = delay->duration_ns,
			       .worst_ns = delay->duration_ns,
			       .blame = delay->blame };

	one.breakdown_ns[PART_THROTTLED] = delay->blame.share_ns[CAUSE_THROTTLED];
	one.breakdown_ns[PART_RUN_QUEUE] = delay->blame.share_ns[CAUSE_STARVED];
	add_to_sum(report, &one, delay->duration_ns);
	keep_worst(&report->wake_delays, STALLS_KEPT_MAX, delay, by_duration, release_blame,
		   report->omitted.wake_delays);
}

void findings_announce(const struct stall_listener *listener, const struct finding *finding,
		       uint64_t time_ns)
{
	if (listener->on_finding)
		listener->on_finding(listener->context, finding, time_ns);
}

static bool names_app(const struct blame *blame)
{
	const struct frame *frame = site_of(blame).frame;

	return frame && frame->origin == ORIGIN_APP;
}

static bool should_lead(const struct finding *a, const struct finding *other)
{
	if (blame_clears_code(&a->blame))
		return blame_clears_code(&other->blame) && a->worst_ns > other->worst_ns;
	if (a->blame.evidence.near_heap_limit || other->blame.evidence.near_heap_limit)
		return a->blame.evidence.near_heap_limit;
	/* What is stuck now comes first, unless the same code has run as long before, and ended. */
	if (a->stuck != other->stuck && a->stuck == (a->worst_ns > other->worst_ns))
		return a->stuck;
	return outweighs(&a->blame, &other->blame);
}

static int best_known_first(const void *left, const void *right)
{
	const struct finding *a = left, *b = right;

	return COMPARE(blame_clears_code(&a->blame), blame_clears_code(&b->blame))
		       ?: COMPARE(names_app(&b->blame), names_app(&a->blame))
		       ?: COMPARE(b->total_ns, a->total_ns);
}

/* Whether `bare` may be the work that `awaited` is, in stalls whose async callers were missed. */
static bool lacks_only_callers(const struct blame *bare, const struct blame *awaited)
{
	struct site site = site_of(bare);
	const char *own = site.frame ? site.frame->package : bare->evidence.texts[EVIDENCE_PACKAGE];
	const char *other = awaited->evidence.texts[EVIDENCE_PACKAGE];

	if (!site.cause || names_app(bare) || cause_has(site.cause, NO_STALL) ||
	    bare->evidence.near_heap_limit || !blame_is_async(awaited))
		return false;
	if (site.cause != awaited->cause && site.cause != CAUSE_GC && awaited->cause != CAUSE_GC)
		return false;
	return text_equals(own, other) || (!own && !other);
}

/* The one of these findings that a sum belongs to; NULL if none, or if it is not known which. */
static struct finding *find_fault(struct finding *findings, size_t cnt, const struct finding *sum,
				  bool *leads)
{
	struct finding *awaited = NULL;
	size_t awaited_cnt = 0;

	for (struct finding *known = findings; known < findings + cnt; known++) {
		if (known->loop.tid != sum->loop.tid)
			continue;
		if (same_fault(&known->blame, &sum->blame)) {
			*leads = should_lead(sum, known);
			return known;
		}
		if (lacks_only_callers(&sum->blame, &known->blame)) {
			awaited = known;
			awaited_cnt++;
		}
	}
	*leads = false;
	return awaited_cnt == 1 ? awaited : NULL;
}

static void join_faults(struct report *report)
{
	struct finding *kept = report->findings.items;
	size_t kept_cnt = 0;

	array_sort(&report->findings, best_known_first);
	array_for_each(sum, &report->findings) {
		bool leads;
		struct finding *fault = find_fault(kept, kept_cnt, sum, &leads);

		if (fault) {
			merge(fault, sum, leads);
			blame_release(&sum->blame);
		} else {
			kept[kept_cnt++] = *sum;
		}
	}
	report->findings.cnt = kept_cnt;
}

static enum severity severity_of(const struct finding *finding, uint64_t window_ns)
{
	/* Long work, and waiting for work, are what workers are for. */
	if (finding->loop.role == LOOP_WORKER)
		return SEVERITY_LOW;
	if (finding->worst_ns >= HIGH_WORST_NS ||
	    finding->total_ns * 100 >= window_ns * HIGH_PERCENT)
		return SEVERITY_HIGH;
	if (finding->worst_ns >= MEDIUM_WORST_NS ||
	    finding->total_ns * 100 >= window_ns * MEDIUM_PERCENT)
		return SEVERITY_MEDIUM;
	return SEVERITY_LOW;
}

static int worst_first(const void *left, const void *right)
{
	const struct finding *a = left, *b = right;
	bool a_leads = cause_has(a->blame.cause, LEADS_REPORT);

	if (a_leads != cause_has(b->blame.cause, LEADS_REPORT))
		return a_leads ? -1 : 1;
	if (a->loop.role != b->loop.role)
		return COMPARE(a->loop.role, b->loop.role);
	if (a->stuck != b->stuck)
		return COMPARE(b->stuck, a->stuck);
	return COMPARE(b->severity, a->severity) ?: COMPARE(b->total_ns, a->total_ns);
}

void findings_finish(struct report *report)
{
	join_faults(report);
	array_for_each(finding, &report->findings) {
		finding->severity =
			MAX(finding->severity,
			    severity_of(finding, report_window_ns(report, &finding->loop)));
		growth_judge(finding);
	}
	array_sort(&report->findings, worst_first);
	sort_ascending(&report->stalls, start_ns);
	sort_ascending(&report->wake_delays, start_ns);
}

/* A deploy may move a function's line and its folder, but leaves the code that is at fault. */
static bool is_same_code(const struct frame *a, const struct frame *b)
{
	return a && b && a->url && b->url && text_equals(a->name, b->name) &&
	       text_equals(a->source_text, b->source_text) && a->source_text[0] &&
	       text_equals(text_basename(a->url), text_basename(b->url));
}

static bool have_same_subject(const struct blame *a, const struct blame *b)
{
	static const enum evidence_text subjects[] = { EVIDENCE_OPERATION, EVIDENCE_AREA,
						       EVIDENCE_HOLDER,	   EVIDENCE_TARGET,
						       EVIDENCE_STATEMENT, EVIDENCE_POOL_STATE };

	for (size_t i = 0; i < ARRAY_SIZE(subjects); i++)
		if (!text_equals(a->evidence.texts[subjects[i]] ?: "",
				 b->evidence.texts[subjects[i]] ?: ""))
			return false;
	return true;
}

static bool same_fault_elsewhere(const struct finding *first, const struct finding *other)
{
	const struct blame *a = &first->blame, *b = &other->blame;
	bool is_at_same_code = a->cause == b->cause && is_same_code(a->culprit, b->culprit);

	if (first->loop.tid == other->loop.tid || first->loop.role != other->loop.role)
		return false;
	if (cause_has(a->cause, NO_STALL) || cause_has(b->cause, NO_STALL))
		return a->cause == b->cause && have_same_subject(a, b) &&
		       (a->culprit == b->culprit || is_at_same_code);
	/* What the machine did to one process says nothing of the code in another. */
	return blame_clears_code(a) == blame_clears_code(b) &&
	       (is_at_same_code || same_fault(a, b));
}

/* A finding that is no stall keeps the evidence of its worst process, which cannot be summed. */
static void merge_process(struct finding *into, const struct finding *from)
{
	into->severity = MAX(into->severity, from->severity);
	if (cause_has(into->blame.cause, NO_STALL)) {
		into->case_cnt += from->case_cnt;
		into->total_ns += from->total_ns;
		into->worst_ns = MAX(into->worst_ns, from->worst_ns);
		into->ongoing |= from->ongoing;
		finding_merge_routes(into, from);
		return;
	}
	if (from->stuck == into->stuck ? from->worst_ns >= into->worst_ns : from->stuck)
		into->loop = from->loop;
	merge(into, from, should_lead(from, into));
	growth_judge(into);
}

/* Moves the later findings of its fault into `first`, and closes up the list behind it. */
static void gather_fault(struct report *report, struct finding *first)
{
	struct finding *kept = first + 1, *end = report->findings.items + report->findings.cnt;
	ARRAY_OF(pid_t) pids = { 0 };

	*array_push(&pids) = first->loop.pid;
	for (struct finding *other = first + 1; other < end; other++) {
		bool is_new = true;

		if (!same_fault_elsewhere(first, other)) {
			if (kept++ != other)
				kept[-1] = *other;
			continue;
		}
		array_for_each(pid, &pids)
			is_new &= *pid != other->loop.pid;
		if (is_new)
			*array_push(&pids) = other->loop.pid;
		merge_process(first, other);
		blame_release(&other->blame);
	}
	first->process_cnt = pids.cnt;
	report->findings.cnt = (size_t)(kept - report->findings.items);
	array_free(&pids);
}

void findings_join_processes(struct report *report)
{
	struct finding *findings = report->findings.items;

	for (size_t i = 0; i < report->findings.cnt; i++) {
		gather_fault(report, &findings[i]);

		/* It may now outweigh others, but stays behind a cause that was put before it. */
		struct finding joined = findings[i];
		size_t at = i;

		for (; at && !cause_has(findings[at - 1].blame.cause, NO_STALL) &&
		       worst_first(&joined, &findings[at - 1]) < 0;
		     at--)
			findings[at] = findings[at - 1];
		findings[at] = joined;
	}
	while (report->findings.cnt > FINDINGS_KEPT_MAX) {
		blame_release(&findings[--report->findings.cnt].blame);
		report->omitted.findings++;
	}
}
