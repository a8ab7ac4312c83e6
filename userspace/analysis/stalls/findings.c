/* Keeps the worst stalls and wake delays, and groups all of them into findings. */
#include "userspace/analysis/stalls/loop.h"

#include <string.h>

#include "core/clock.h"
#include "userspace/analysis/requests/requests.h"

#define HIGH_WORST_NS (250 * NS_PER_MS)
#define HIGH_PERCENT 10
#define MEDIUM_WORST_NS (100 * NS_PER_MS)
#define MEDIUM_PERCENT 2

/* However young, a loop that is stuck now is what the report must tell of. */
#define ONGOING_WEIGHT UINT64_MAX
#define stall_weight(stall) ((stall)->ongoing ? ONGOING_WEIGHT : (stall)->duration_ns)

/* Computing moves between the lines of a function; a blocking call stays on its own. */
static bool same_fault(const struct blame *a, const struct blame *b)
{
	enum cause cause = cause_is_environment(a->cause) ? a->evidence.own_cause : a->cause;

	if (a->cause != b->cause || a->evidence.own_cause != b->evidence.own_cause ||
	    a->evidence.near_heap_limit != b->evidence.near_heap_limit ||
	    blame_clears_code(a) != blame_clears_code(b))
		return false;
	if (blame_clears_code(a) || cause == CAUSE_OVERLOAD || a->evidence.near_heap_limit)
		return true;
	if (!a->culprit || !b->culprit)
		return a->culprit == b->culprit;
	return frame_same_function(a->culprit, b->culprit) &&
	       (a->culprit->at.line == b->culprit->at.line ||
		cause_has(cause, MOVES_BETWEEN_LINES));
}

/* NULL if there are too many findings, all worse than this would be. */
static struct finding *finding_for(struct report *report, const struct loop_id *loop,
				   const struct blame *blame, uint64_t ns)
{
	struct finding *least = NULL;

	array_for_each(finding, &report->findings) {
		if (finding->loop.tid == loop->tid && same_fault(&finding->blame, blame))
			return finding;
		if (!finding->ongoing && (!least || finding->total_ns < least->total_ns))
			least = finding;
	}
	/* A loop has one ongoing stall at most, so those are bounded by the loops. */
	if (report->findings.cnt < FINDINGS_KEPT_MAX || (!least && ns == ONGOING_WEIGHT)) {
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

/* Returns whether it is the worst so far. */
static bool add_to_finding(struct finding *finding, const struct blame *blame, uint64_t ns)
{
	uint64_t share_ns[CAUSE_CNT];
	bool worst = ns >= finding->worst_ns;

	for (size_t cause = 0; cause < CAUSE_CNT; cause++)
		share_ns[cause] = finding->blame.share_ns[cause] + blame->share_ns[cause];
	if (worst) {
		blame_release(&finding->blame);
		finding->blame = blame_copy(blame);
		finding->worst_ns = ns;
	}
	memcpy(finding->blame.share_ns, share_ns, sizeof(share_ns));
	finding->total_ns += ns;
	return worst;
}

void findings_add_stall(struct report *report, struct stall *stall)
{
	struct finding *finding =
		finding_for(report, &stall->loop, &stall->blame, stall_weight(stall));

	if (finding) {
		if (add_to_finding(finding, &stall->blame, stall->duration_ns)) {
			finding->started_before_attach = stall->started_before_attach;
			finding->may_be_longer = stall_may_be_longer(stall);
		}
		finding->stall_cnt++;
		finding_add_route(finding, &stall->request);
		finding->ongoing |= stall->ongoing;
		finding->stuck |= stall_is_stuck(stall);
		for (size_t part = 0; part < PART_CNT; part++)
			finding->breakdown_ns[part] += stall->breakdown_ns[part];
	}
	keep_worst(&report->stalls, STALLS_KEPT_MAX, stall, stall_weight, release_blame,
		   report->omitted.stalls);
}

void findings_add_wake_delay(struct report *report, struct wake_delay *delay)
{
	struct finding *finding =
		finding_for(report, &delay->loop, &delay->blame, delay->duration_ns);

	if (finding) {
		if (add_to_finding(finding, &delay->blame, delay->duration_ns))
			finding->started_before_attach = finding->may_be_longer = false;
		finding->wake_delay_cnt++;
		finding->breakdown_ns[PART_THROTTLED] += delay->blame.share_ns[CAUSE_THROTTLED];
		finding->breakdown_ns[PART_RUN_QUEUE] += delay->blame.share_ns[CAUSE_STARVED];
	}
	keep_worst(&report->wake_delays, STALLS_KEPT_MAX, delay, by_duration, release_blame,
		   report->omitted.wake_delays);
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

	if (a->loop.role != b->loop.role)
		return COMPARE(a->loop.role, b->loop.role);
	if (a->stuck != b->stuck)
		return COMPARE(b->stuck, a->stuck);
	return COMPARE(b->severity, a->severity) ?: COMPARE(b->total_ns, a->total_ns);
}

void findings_finish(struct report *report)
{
	array_for_each(finding, &report->findings)
		finding->severity = severity_of(finding, report->duration_ns);
	array_sort(&report->findings, worst_first);
	sort_ascending(&report->stalls, start_ns);
	sort_ascending(&report->wake_delays, start_ns);
}
