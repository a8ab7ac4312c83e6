#include "userspace/analysis/compare/comparison.h"

#include <math.h>

#include "core/route.h"
#include "core/text.h"
#include "userspace/analysis/cause.h"

/* Two runs of one program differ by about this much. */
#define LEAST_RATIO 1.25
#define LEAST_FUNCTION_PERCENT 1
#define LEAST_ROUTE_MS 5
/* Of fewer requests, the P95 is only the slowest one. */
#define LEAST_ROUTE_CNT 20
/* Fewer failures than this, or a smaller rise in their share, are chance. */
#define LEAST_FAILED_CNT 3
#define LEAST_FAILED_SHARE 0.1
/* Among many requests a smaller rise tells, if it is this many failures in the shorter run. */
#define CLEAR_FAILED_CNT 10
#define CLEAR_FAILED_SHARE 0.01
#define CLEAR_RATIO 3
/* A stall may be another run's fault again, if it is at least this part of its length. */
#define LIKE_STALL_SHARE 0.5

const struct metric_kind metric_kinds[METRIC_CNT] = {
	[METRIC_STALL_RATE] = { "stallsPerMinute", "Stalls", UNIT_PER_MINUTE, 0, false },
	[METRIC_STALLED_SHARE] = { "stalledPercent", "Time stalled", UNIT_PERCENT, 0.1, false },
	[METRIC_WORST_STALL] = { "worstStallMs", "Worst stall", UNIT_MS, 20, false },
	[METRIC_TURN_P50] = { "turnP50Ms", "Turn, median", UNIT_MS, 0.5, true },
	[METRIC_TURN_P90] = { "turnP90Ms", "Turn, p90", UNIT_MS, 1, true },
	[METRIC_TURN_P99] = { "turnP99Ms", "Turn, p99", UNIT_MS, 5, false },
	[METRIC_BUSY_SHARE] = { "busyPercent", "Loop busy", UNIT_PERCENT, 2, true },
	[METRIC_GC_RATE] = { "gcPerMinute", "GC pauses", UNIT_PER_MINUTE, 30, true },
	[METRIC_GC_SHARE] = { "gcPercent", "Time in GC", UNIT_PERCENT, 1, false },
	[METRIC_IO_WAIT_SHARE] = { "ioWaitPercent", "I/O wait", UNIT_PERCENT, 1, false },
	[METRIC_STALL_IO_WAIT_SHARE] = { "stallIoWaitPercent", "I/O wait in stalls", UNIT_PERCENT,
					 1, false },
	[METRIC_ALLOCATION_RATE] = { "allocationBytesPerSecond", "Allocation", UNIT_BYTES_PER_S,
				     1e6, true },
};

/* For a figure where less is better. */
static enum change judge(double before, double after, double least_change)
{
	if (isnan(before) || isnan(after))
		return CHANGE_UNKNOWN;
	if (fabs(after - before) <= least_change ||
	    MAX(before, after) < LEAST_RATIO * MIN(before, after))
		return CHANGE_NONE;
	return after < before ? CHANGE_BETTER : CHANGE_WORSE;
}

/* node-loop-detective's reports give no threshold, so two of them count as equal in that. */
static bool thresholds_match(const struct digest *a, const struct digest *b)
{
	return a->threshold_ms == b->threshold_ms ||
	       (isnan(a->threshold_ms) && isnan(b->threshold_ms) && a->counts_lag && b->counts_lag);
}

/* A threshold that is not known was no higher than a stall that it let through. */
static bool misses_stalls_of(const struct digest *run, const struct digest *other)
{
	double worst_ms = other->metrics[METRIC_WORST_STALL];

	return run->threshold_ms >
	       (isnan(other->threshold_ms) && worst_ms > 0 ? worst_ms : other->threshold_ms);
}

static bool depends_on_threshold(enum metric metric)
{
	return metric == METRIC_STALL_RATE || metric == METRIC_STALLED_SHARE ||
	       metric == METRIC_WORST_STALL || metric == METRIC_STALL_IO_WAIT_SHARE;
}

static double figure_of(const struct digest *run, const struct digest *other, enum metric metric)
{
	return depends_on_threshold(metric) && misses_stalls_of(run, other) ? NAN
									    : run->metrics[metric];
}

static void compare_metrics(struct comparison *comparison)
{
	const struct digest *before = comparison->before, *after = comparison->after;

	for (enum metric i = 0; i < METRIC_CNT; i++) {
		comparison->before_figures[i] = figure_of(before, after, i);
		comparison->after_figures[i] = figure_of(after, before, i);
		comparison->metrics[i] = depends_on_threshold(i) && !thresholds_match(before, after)
						 ? CHANGE_UNKNOWN
						 : judge(before->metrics[i], after->metrics[i],
							 metric_kinds[i].least_change);
	}
}

static double percent_in(const struct digest *run, double ms)
{
	return 100 * ms / run->duration_ms;
}

static const struct digest_function *find_function(const struct digest *run,
						   const struct digest_frame *wanted)
{
	array_for_each(function, &run->functions)
		if (digest_same_function(&function->frame, wanted))
			return function;
	return NULL;
}

static void add_function(struct comparison *comparison, const struct digest_function *before,
			 const struct digest_function *after)
{
	/* A function that is not listed may only just have missed the list. */
	double was = percent_in(comparison->before,
				before ? before->self_ms : comparison->before->unlisted_ms);
	double is = percent_in(comparison->after,
			       after ? after->self_ms : comparison->after->unlisted_ms);
	enum change change = judge(was, is, LEAST_FUNCTION_PERCENT);

	if (!before)
		change = change == CHANGE_WORSE ? CHANGE_NEW : CHANGE_NONE;
	else if (!after)
		change = change == CHANGE_BETTER ? CHANGE_GONE : CHANGE_NONE;
	*array_push(&comparison->functions) =
		(struct function_change){ before, after, before ? was : 0, after ? is : 0, change };
}

static int largest_change_first(const void *left, const void *right)
{
	const struct function_change *a = left, *b = right;

	return COMPARE(fabs(b->after_percent - b->before_percent),
		       fabs(a->after_percent - a->before_percent));
}

static void compare_functions(struct comparison *comparison)
{
	array_for_each(function, &comparison->after->functions)
		add_function(comparison, find_function(comparison->before, &function->frame),
			     function);
	array_for_each(function, &comparison->before->functions)
		if (!find_function(comparison->after, &function->frame))
			add_function(comparison, function, NULL);
	array_sort(&comparison->functions, largest_change_first);
}

/* Where either names no culprit, the type alone decides. */
static bool has_pattern(const struct digest *run, const struct digest_pattern *wanted)
{
	array_for_each(pattern, &run->patterns)
		if (text_equals(pattern->type, wanted->type) &&
		    text_equals(pattern->method, wanted->method) &&
		    routes_are_alike(pattern->route, wanted->route) &&
		    (!pattern->culprit.name[0] || !wanted->culprit.name[0] ||
		     digest_same_function(&pattern->culprit, &wanted->culprit)))
			return true;
	return false;
}

/* How much of some code's stalls the collector takes differs from run to run. */
static bool blames_collector(const struct digest_pattern *pattern)
{
	return pattern->worst_ms && text_equals(pattern->type, cause_names[CAUSE_GC]);
}

/* Stored reports may call slow code on a busy machine cpu-starved, or the like. */
static bool stalls_in(const struct digest *run, const struct digest_frame *culprit, bool any_cause)
{
	array_for_each(pattern, &run->patterns)
		if (pattern->worst_ms &&
		    (any_cause || cause_name_is_machine(pattern->type) ||
		     blames_collector(pattern)) &&
		    digest_same_function(&pattern->culprit, culprit))
			return true;
	return false;
}

/* Whether it could explain the run's stalls that name no culprit. */
static bool may_hide_in(const struct digest *run, const struct digest_pattern *pattern)
{
	return run->unblamed_ms && (run->unblamed_ms >= LIKE_STALL_SHARE * pattern->worst_ms ||
				    find_function(run, &pattern->culprit));
}

/* For a pattern that `other` lacks: `change`, if that is sure. */
static enum change judge_lack(const struct comparison *comparison, const struct digest *other,
			      const struct digest_pattern *pattern, enum change change)
{
	bool has_culprit = pattern->culprit.name[0] || pattern->culprit.url[0];

	/* A route that got no request has not shown that it works. */
	if (pattern->route[0])
		return change == CHANGE_NEW ||
				       digest_find_route(other, pattern->method, pattern->route)
			       ? change
			       : CHANGE_UNKNOWN;
	/* Code that still stalls is never resolved, but it may have gained a new fault. */
	if (has_culprit &&
	    stalls_in(other, &pattern->culprit, change == CHANGE_GONE || blames_collector(pattern)))
		return CHANGE_NONE;
	/* Advisories are of the time outside stalls, so they too depend on the threshold. */
	if (!thresholds_match(comparison->before, comparison->after) ||
	    (has_culprit && may_hide_in(other, pattern)))
		return CHANGE_UNKNOWN;
	return change;
}

static void compare_patterns(struct comparison *comparison)
{
	const struct digest *before = comparison->before, *after = comparison->after;

	array_for_each(pattern, &after->patterns)
		*array_push(&comparison->patterns) = (struct pattern_change){
			pattern, has_pattern(before, pattern)
					 ? CHANGE_NONE
					 : judge_lack(comparison, before, pattern, CHANGE_NEW)
		};
	array_for_each(pattern, &before->patterns)
		if (!has_pattern(after, pattern))
			*array_push(&comparison->patterns) = (struct pattern_change){
				pattern, judge_lack(comparison, after, pattern, CHANGE_GONE)
			};
}

/* `other` is the same route in the other run, or NULL. */
static bool fails_more(const struct digest_route *route, const struct digest_route *other)
{
	if (!other || route->failed_cnt + route->unanswered_cnt < LEAST_FAILED_CNT)
		return false;

	double share = digest_failed_share(route), other_share = digest_failed_share(other);
	double excess = share - CLEAR_RATIO * other_share;

	return share >= LEAST_RATIO * other_share + LEAST_FAILED_SHARE ||
	       (excess >= CLEAR_FAILED_SHARE &&
		excess * MIN(route->cnt, other->cnt) >= CLEAR_FAILED_CNT);
}

/* With few requests, the median must have changed as well. */
static enum change judge_latency(const struct digest_route *before,
				 const struct digest_route *after)
{
	enum change change = judge(before->ms[ROUTE_P95], after->ms[ROUTE_P95], LEAST_ROUTE_MS);

	if (!before->timed_cnt || !after->timed_cnt)
		return CHANGE_UNKNOWN;
	if (MIN(before->cnt, after->cnt) >= LEAST_ROUTE_CNT ||
	    change == judge(before->ms[ROUTE_P50], after->ms[ROUTE_P50], LEAST_ROUTE_MS))
		return change;
	return CHANGE_UNKNOWN;
}

/* Failures come first: an error is often quicker than an answer. `before` may be NULL. */
static struct route_change judge_route(const struct comparison *comparison,
				       const struct digest_route *before,
				       const struct digest_route *after)
{
	bool failed = before && digest_route_has_finding(comparison->before, before);
	bool fails = digest_route_has_finding(comparison->after, after);
	struct route_change result = { before, after, CHANGE_NEW, false };

	if ((fails && !failed) || fails_more(after, before)) {
		result.change = CHANGE_WORSE;
		result.fails_more = true;
	} else if (fails) {
		result.change = CHANGE_UNKNOWN;
	} else if (before) {
		result.change = failed || fails_more(before, after) ? CHANGE_BETTER
								    : judge_latency(before, after);
	}
	return result;
}

/* Those that decide the outcome come first, and the worse before the better. */
static int route_rank(const struct route_change *route)
{
	if (route->change == CHANGE_WORSE)
		return route->fails_more ? 0 : 1;
	if (route->change == CHANGE_BETTER)
		return 2;
	return route->before && route->after ? 3 : 4;
}

static double route_difference(const struct route_change *change)
{
	return change->before && change->after
		       ? fabs(change->after->ms[ROUTE_P95] - change->before->ms[ROUTE_P95])
		       : -1;
}

static int most_changed_route_first(const void *a, const void *b)
{
	return COMPARE(route_rank(a), route_rank(b))
		       ?: COMPARE(route_difference(b), route_difference(a));
}

static void compare_routes(struct comparison *comparison)
{
	const struct digest *before = comparison->before, *after = comparison->after;

	if (!before->follows_requests || !after->follows_requests)
		return;
	array_for_each(route, &after->routes)
		*array_push(&comparison->routes) = judge_route(
			comparison, digest_find_route(before, route->method, route->route), route);
	array_for_each(route, &before->routes)
		if (!digest_find_route(after, route->method, route->route))
			*array_push(&comparison->routes) =
				(struct route_change){ route, NULL, CHANGE_GONE, false };
}

/* The later run crashed, or has requests that fail or hang, where the earlier one did not. */
static bool has_new_outage(const struct comparison *comparison)
{
	array_for_each(entry, &comparison->patterns)
		if (entry->change == CHANGE_NEW && entry->pattern->route[0])
			return true;
	array_for_each(route, &comparison->routes)
		if (route->fails_more)
			return true;
	return comparison->after->crashed && !comparison->before->crashed;
}

/* Why what looks like a gain may be none; NULL if it can be trusted. */
static const char *doubt_of_gains(const struct comparison *comparison)
{
	const struct digest *before = comparison->before, *after = comparison->after;

	if (after->crashed)
		return "The later run crashed, so nothing counts as improved or resolved.";
	if (has_new_outage(comparison))
		return "Requests of the later run fail or hang, and so skip their work. Nothing "
		       "counts as improved or resolved.";
	if (before->is_unsure || after->is_unsure)
		return "A part of a run was not seen, so its figures are too low and findings may "
		       "be missing. Nothing counts as improved or resolved.";
	if (before->routes.cnt && after->follows_requests && !after->routes.cnt)
		return "The later run served no request, so nothing counts as improved or "
		       "resolved.";
	return NULL;
}

static void withhold_gain(enum change *change)
{
	if (*change == CHANGE_BETTER || *change == CHANGE_GONE)
		*change = CHANGE_UNKNOWN;
}

static void withhold_gains(struct comparison *comparison)
{
	for (enum metric i = 0; i < METRIC_CNT; i++)
		withhold_gain(&comparison->metrics[i]);
	array_for_each(function, &comparison->functions)
		withhold_gain(&function->change);
	array_for_each(pattern, &comparison->patterns)
		withhold_gain(&pattern->change);
	array_for_each(route, &comparison->routes)
		withhold_gain(&route->change);
}

static enum change outcome_of(const struct comparison *comparison)
{
	bool seen[CHANGE_CNT] = { 0 };

	for (enum metric i = 0; i < METRIC_CNT; i++)
		seen[comparison->metrics[i]] |= !metric_kinds[i].follows_load;
	array_for_each(route, &comparison->routes)
		seen[route->change] |= route->before && route->after;
	/* Two tools word one fault differently. */
	if (comparison->before->counts_lag == comparison->after->counts_lag)
		array_for_each(pattern, &comparison->patterns)
			seen[pattern->change] = true;

	bool better = seen[CHANGE_BETTER] || seen[CHANGE_GONE];
	bool worse = seen[CHANGE_WORSE] || seen[CHANGE_NEW] || has_new_outage(comparison);

	if (better && worse)
		return CHANGE_MIXED;
	return better ? CHANGE_BETTER : worse ? CHANGE_WORSE : CHANGE_NONE;
}

static bool has_unknown_pattern(const struct comparison *comparison)
{
	array_for_each(pattern, &comparison->patterns)
		if (pattern->change == CHANGE_UNKNOWN && !pattern->pattern->route[0])
			return true;
	return false;
}

static void add_caveats(struct comparison *comparison)
{
	const struct digest *before = comparison->before, *after = comparison->after;

	if (before->counts_lag || after->counts_lag)
		*array_push(&comparison->caveats) =
			"node-loop-detective measures no stalls. Its lag events stand in for them, "
			"and are shorter by up to its interval.";
	else if (!text_equals(before->engine, after->engine))
		*array_push(&comparison->caveats) =
			"The runs used different engines, which do not see all things alike.";
	if (islessgreater(before->threshold_ms, after->threshold_ms))
		*array_push(&comparison->caveats) =
			"The runs had different thresholds, so their stalls and findings are not "
			"compared. Give both runs the same --threshold.";
	else if (!thresholds_match(before, after))
		*array_push(&comparison->caveats) =
			"The threshold of a run is not known, so stalls and findings are not "
			"compared.";
	else if (isnan(before->threshold_ms))
		*array_push(&comparison->caveats) =
			"The thresholds are not known, and are taken to be the same.";
	else if (has_unknown_pattern(comparison))
		*array_push(&comparison->caveats) =
			"A finding is unknown where the other run has stalls with no culprit, "
			"which may be the same code.";
	if (before->follows_requests != after->follows_requests)
		*array_push(&comparison->caveats) =
			"Only one run had --requests, so routes are not compared.";
	if (before->leaves_out_workers || after->leaves_out_workers)
		*array_push(&comparison->caveats) =
			"The figures are those of main loops. Workers show in findings and "
			"functions only.";
	if (MAX(before->duration_ms, after->duration_ms) >
	    2 * MIN(before->duration_ms, after->duration_ms))
		*array_push(&comparison->caveats) = "One run is much longer, and so had more "
						    "chances of a rare or a long stall.";
}

struct comparison comparison_make(const struct digest *before, const struct digest *after)
{
	struct comparison comparison = { .before = before, .after = after };

	compare_metrics(&comparison);
	compare_functions(&comparison);
	compare_patterns(&comparison);
	compare_routes(&comparison);
	comparison.doubt = doubt_of_gains(&comparison);
	if (comparison.doubt)
		*array_push(&comparison.caveats) = comparison.doubt;
	add_caveats(&comparison);
	if (comparison.doubt)
		withhold_gains(&comparison);
	array_sort(&comparison.routes, most_changed_route_first);
	comparison.outcome = outcome_of(&comparison);
	if (comparison.doubt && comparison.outcome == CHANGE_NONE)
		comparison.outcome = CHANGE_UNKNOWN;
	return comparison;
}

void comparison_release(struct comparison *comparison)
{
	array_free(&comparison->functions);
	array_free(&comparison->patterns);
	array_free(&comparison->routes);
	array_free(&comparison->caveats);
}
