#include "userspace/analysis/rules/rules.h"

#include <fnmatch.h>
#include <math.h>
#include <strings.h>

#include "core/route.h"
#include "core/text.h"

/* A comparison calls less than this a change, but two runs on a shared CI machine differ so. */
#define REGRESSION_RATIO 1.5
#define ROUTE_RISE_MIN_MS 20
#define STALLED_RISE_MIN_PERCENT 2
/* A route that the baseline had less often, such as a check for readiness, is not missed. */
#define EXPECTED_ROUTE_MIN_CNT 20

#define AS_REASON_NAME(id, name, outcome) (name),
#define AS_REASON_OUTCOME(id, name, outcome) (outcome),

const char *const budget_figure_names[BUDGET_FIGURE_CNT] = { BUDGET_FIGURES(AS_NAME) };
const char *const rule_kind_names[RULE_KIND_CNT] = { RULE_KINDS(AS_NAME) };
const char *const rule_outcome_names[RULE_OUTCOME_CNT] = { RULE_OUTCOMES(AS_NAME) };
const char *const rule_reason_names[RULE_REASON_CNT] = { RULE_REASONS(AS_REASON_NAME) };

void budget_release(struct budget *budget)
{
	free(budget->text);
	free(budget->method);
	free(budget->route);
}

void rules_release(struct rules *rules)
{
	release_all(&rules->budgets, budget_release);
}

enum rule_outcome rule_result_outcome(const struct rule_result *result)
{
	static const enum rule_outcome outcomes[] = { RULE_REASONS(AS_REASON_OUTCOME) };

	return outcomes[result->reason];
}

enum rule_outcome rules_outcome(const struct rule_results *results)
{
	enum rule_outcome worst = RULE_PASSED;

	array_for_each(result, &results->list)
		worst = MAX(worst, rule_result_outcome(result));
	return worst;
}

/* For a rule that nothing in the run has tripped. */
static enum rule_reason reason_to_doubt(const struct digest *run)
{
	if (run->is_all_warm_up)
		return run->crashed ? REASON_CRASH : REASON_ALL_WARM_UP;
	if (run->longest_turn.may_be_longer)
		return REASON_NOT_ALL_SEEN;
	return run->crashed ? REASON_CRASH : REASON_WITHIN_LIMIT;
}

static const struct digest_stall *longest_stall(const struct rules *rules, const struct digest *run)
{
	return rules->ignores_machine ? &run->longest_own_stall : &run->longest_stall;
}

struct rule_result rules_judge_stalls(const struct rules *rules, const struct digest *run)
{
	const struct digest_stall *stall = longest_stall(rules, run);
	struct rule_result result = { RULE_STALL, reason_to_doubt(run), run,
				      .value = rules->ignores_machine ? stall->ms
								      : run->longest_turn.ms,
				      .limit = rules->stall_ms };

	if (run->is_all_warm_up)
		return result;
	if (result.value >= result.limit) {
		result.reason = REASON_LONG_TURN;
		result.stall = stall->ms >= result.limit ? stall : NULL;
	} else if (run->longest_turn.ms >= result.limit && result.limit < run->threshold_ms) {
		result.reason = REASON_TURN_NOT_SPLIT;
	} else if (run->omitted_stall_ms >= result.limit) {
		result.reason = REASON_STALLS_OMITTED;
	} else if (run->longest_turn.untimed_ms >= result.limit &&
		   result.limit < run->threshold_ms) {
		result.reason = REASON_TURNS_NOT_TIMED;
	}
	return result;
}

/* Adds `result`, with this reason. */
static void add(struct rule_results *results, struct rule_result result, enum rule_reason reason)
{
	result.reason = reason;
	*array_push(&results->list) = result;
}

/* A request's time cannot be cleared of the machine's part, as a stall's can. */
static enum rule_reason unless_machine(const struct rules *rules, const struct rule_result *result,
				       enum rule_reason reason)
{
	bool may_be_machine = rules->ignores_machine && result->figure != BUDGET_ERRORS &&
			      result->value - result->limit <= result->run->machine_hold_ms;

	return may_be_machine ? REASON_MAY_BE_MACHINE : reason;
}

double budget_figure_of(const struct digest_route *route, enum budget_figure figure)
{
	if (figure == BUDGET_ERRORS)
		return 100 * digest_failed_share(route);
	if (!route->timed_cnt)
		return NAN;
	return figure == BUDGET_MAX ? route->longest_ms : route->ms[figure];
}

/* To a router, any star takes all the rest. In a budget, only a last segment of its own does. */
static bool pattern_fits(const char *pattern, const char *path)
{
	const char *star = strchr(pattern, '*');

	if (!star || text_equals(star - 1, "/*"))
		return route_fits(pattern, path);
	return !fnmatch(pattern, path, FNM_CASEFOLD);
}

/* With `loosely`, the budget's route is a pattern. It covers all GraphQL operations of a path. */
static bool budget_covers(const struct budget *budget, const struct digest_route *route,
			  bool loosely)
{
	if (budget->method[0] && strcasecmp(budget->method, route->method) != 0)
		return false;
	if (!budget->route[0])
		return true;
	if (route_operation(budget->route) || budget->route[0] != '/')
		return routes_are_alike(budget->route, route->route);

	const char *end = route_operation(route->route) ?: strchr(route->route, '\0');
	char *path = must_format("%.*s", (int)(end - route->route), route->route);
	bool covers = routes_are_alike(budget->route, path) ||
		      (loosely && pattern_fits(budget->route, path));

	free(path);
	return covers;
}

/* "/users/:id" does not cover "/users/export", unless the run has no route of that very name. */
static bool is_pattern(const struct budget *budget, const struct digest *run)
{
	array_for_each(route, &run->routes)
		if (budget_covers(budget, route, false))
			return strchr(budget->route, '*');
	return true;
}

static void judge_route(struct rule_results *results, struct rule_result result)
{
	const double *limits = result.budget->limits;
	bool lacks_figure = false;

	/* An error is often quicker than an answer. */
	if (isnan(limits[BUDGET_ERRORS]) && digest_route_has_finding(result.run, result.route))
		add(results, result, REASON_ROUTE_FAILS);
	for (result.figure = 0; result.figure < BUDGET_FIGURE_CNT; result.figure++) {
		result.value = budget_figure_of(result.route, result.figure);
		result.limit = limits[result.figure];
		lacks_figure |= !isnan(result.limit) && isnan(result.value);
		if (result.value > result.limit)
			add(results, result,
			    unless_machine(results->rules, &result, REASON_OVER_BUDGET));
	}
	if (lacks_figure)
		add(results, result, REASON_NO_ANSWER);
}

static void judge_budget(struct rule_results *results, const struct budget *budget,
			 const struct digest *run)
{
	struct rule_result result = { RULE_BUDGET, .run = run, .budget = budget };
	enum rule_reason doubt = reason_to_doubt(run);
	size_t earlier_cnt = results->list.cnt;
	bool loosely = is_pattern(budget, run);

	array_for_each(route, &run->routes) {
		if (run->is_all_warm_up || !budget_covers(budget, route, loosely))
			continue;
		result.route = route;
		result.route_cnt++;
		judge_route(results, result);
	}
	if (results->list.cnt > earlier_cnt)
		return;
	if (result.route_cnt != 1)
		result.route = NULL;
	if (doubt == REASON_WITHIN_LIMIT)
		doubt = !run->follows_requests ? REASON_NO_REQUESTS
			: !result.route_cnt    ? REASON_ROUTE_NOT_SEEN
			: run->missed_requests ? REASON_NOT_ALL_SEEN
					       : REASON_WITHIN_LIMIT;
	add(results, result, doubt);
}

static bool has_risen(const struct rule_result *result, double least_rise)
{
	return result->value > 0 && result->value >= REGRESSION_RATIO * result->limit &&
	       result->value - result->limit >= least_rise;
}

/* Returns whether one is new. An advisory comes and goes with the load, and does not count. */
static bool judge_findings(struct rule_results *results, const struct comparison *comparison,
			   struct rule_result result)
{
	bool found = false;

	array_for_each(entry, &comparison->patterns) {
		const struct digest_pattern *pattern = result.pattern = entry->pattern;
		bool is_of_run = entry < comparison->patterns.items + result.run->patterns.cnt;

		if (!is_of_run || pattern->is_advisory ||
		    (results->rules->ignores_machine && cause_name_is_machine(pattern->type)))
			continue;
		found |= entry->change == CHANGE_NEW;
		if (entry->change == CHANGE_NEW)
			add(results, result, REASON_NEW_FINDING);
		else if (entry->change == CHANGE_UNKNOWN)
			add(results, result, REASON_FINDING_MAY_BE_NEW);
	}
	return found;
}

static double stalled_percent(const struct rules *rules, const struct digest *run)
{
	double percent = run->metrics[METRIC_STALLED_SHARE];

	return rules->ignores_machine && run->listed_stall_ms
		       ? percent * run->listed_own_stall_ms / run->listed_stall_ms
		       : percent;
}

/* A fault that the baseline has too may have grown. */
static void judge_stall_growth(struct rule_results *results, const struct digest *before,
			       struct rule_result result)
{
	const struct rules *rules = results->rules;

	result.stall = longest_stall(rules, result.run);
	result.value = result.stall->ms;
	result.limit = longest_stall(rules, before)->ms;
	if (has_risen(&result, result.run->threshold_ms)) {
		add(results, result, REASON_LONGER_STALL);
		return;
	}
	result.value = stalled_percent(rules, result.run);
	result.limit = stalled_percent(rules, before);
	if (has_risen(&result, STALLED_RISE_MIN_PERCENT))
		add(results, result, REASON_MORE_STALLED);
}

static void judge_route_change(struct rule_results *results, const struct route_change *change,
			       struct rule_result result)
{
	result.route = change->after ?: change->before;
	if (!change->after && change->before->cnt >= EXPECTED_ROUTE_MIN_CNT)
		add(results, result, REASON_ROUTE_NOT_SEEN);
	if (!change->before || !change->after)
		return;

	/* A comparison says nothing of the times of a route that fails in both runs. */
	bool still_fails =
		digest_route_has_finding(result.run, change->after) &&
		MIN(change->before->timed_cnt, change->after->timed_cnt) >= EXPECTED_ROUTE_MIN_CNT;

	if (change->change != CHANGE_WORSE && !still_fails)
		return;
	result.figure = change->fails_more ? BUDGET_ERRORS : BUDGET_P95;
	result.value = budget_figure_of(change->after, result.figure);
	result.limit = budget_figure_of(change->before, result.figure);
	if (change->fails_more)
		add(results, result, REASON_MORE_ERRORS);
	else if (has_risen(&result, ROUTE_RISE_MIN_MS))
		add(results, result, unless_machine(results->rules, &result, REASON_SLOWER_ROUTE));
}

static void judge_regression(struct rule_results *results, const struct comparison *comparison)
{
	const struct digest *before = comparison->before, *run = comparison->after;
	const struct rule_result result = { RULE_REGRESSION, .run = run };
	enum rule_reason doubt = reason_to_doubt(run);
	size_t earlier_cnt = results->list.cnt;

	if (run->is_all_warm_up || before->is_all_warm_up || before->is_unsure || before->crashed) {
		add(results, result, run->is_all_warm_up ? doubt : REASON_BAD_BASELINE);
		return;
	}
	if (before->threshold_ms != run->threshold_ms ||
	    before->follows_requests != run->follows_requests) {
		add(results, result, REASON_OTHER_SETTINGS);
		return;
	}
	if (!judge_findings(results, comparison, result))
		judge_stall_growth(results, before, result);
	array_for_each(change, &comparison->routes)
		judge_route_change(results, change, result);
	if (results->list.cnt > earlier_cnt)
		return;
	if (doubt == REASON_WITHIN_LIMIT)
		doubt = run->is_unsure || run->missed_requests	 ? REASON_NOT_ALL_SEEN
			: before->routes.cnt && !run->routes.cnt ? REASON_ROUTE_NOT_SEEN
								 : REASON_WITHIN_LIMIT;
	add(results, result, doubt);
}

struct rule_results rules_judge(const struct rules *rules, const struct digest *run,
				const struct comparison *comparison)
{
	struct rule_results results = { .rules = rules };

	if (rules->stall_ms)
		*array_push(&results.list) = rules_judge_stalls(rules, run);
	array_for_each(budget, &rules->budgets)
		judge_budget(&results, budget, run);
	if (rules->fails_on_regression)
		judge_regression(&results, comparison);
	return results;
}
