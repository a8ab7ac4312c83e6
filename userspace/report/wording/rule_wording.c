#include "userspace/report/wording/rule_wording.h"

#include <math.h>

#include "core/text.h"
#include "userspace/report/wording/format.h"

#define ROUTES_NAMED_MAX 5

/* The reasons that need no figure. */
static const char *const sentences[RULE_REASON_CNT] = {
	[REASON_CRASH] = "A process crashed, so the run does not pass.",
	[REASON_ALL_WARM_UP] = "The run ended within its warm-up, or in a stall that began there, "
			       "so nothing was judged. Run for longer, or shorten --warm-up.",
	[REASON_NOT_ALL_SEEN] = "A fault may have been missed: a part of the run was not seen, or "
				"a loop was still stuck at its end. The report says which.",
	[REASON_TURN_NOT_SPLIT] = "A turn reached the limit, but the machine's part is known only "
				  "of stalls. Give a --threshold no higher than the limit.",
	[REASON_TURNS_NOT_TIMED] = "This engine times no turn under the threshold. Give a "
				   "--threshold no higher than the limit.",
	[REASON_STALLS_OMITTED] =
		"More stalls reached the limit than a report lists, and the "
		"machine's part of the others is not known. Use a quieter machine.",
	[REASON_NO_REQUESTS] = "The run did not follow requests. Record it with --requests.",
	[REASON_BAD_BASELINE] = "The baseline crashed, was all warm-up, or has a part that was not "
				"seen. Make a new one.",
	[REASON_OTHER_SETTINGS] = "The runs differ in --threshold or --requests, so not all could "
				  "be compared. Make both with the same options.",
};

char *wording_rule(const struct rule_result *result)
{
	char *text = must_format("--%s", rule_kind_names[result->kind]);

	if (result->kind == RULE_STALL)
		format_append(&text, " %g", result->limit);
	else if (result->kind == RULE_BUDGET)
		format_append(&text, " '%s'", result->budget->text);
	return text;
}

static struct figure format_budgeted(enum budget_figure figure, double value)
{
	return figure == BUDGET_ERRORS ? format_percent(value) : format_ms(value);
}

static struct figure format_requests(const struct digest_route *route)
{
	return format_counted((uint64_t)(route->cnt + route->unanswered_cnt), "request");
}

static void put_route(char **out, const struct digest_route *route)
{
	format_append(out, "%s%s%s", route->method, route->method[0] ? " " : "", route->route);
}

static void put_fault(char **out, const char *cause, const struct digest_frame *culprit)
{
	format_append(out, "%s", cause);
	if (culprit->name[0])
		format_append(out, " in %s", culprit->name);
	if (culprit->url[0])
		format_append(out, " (%s:%u)", text_basename(culprit->url), culprit->line);
}

static void put_pattern(char **out, const struct digest_pattern *pattern)
{
	put_fault(out, pattern->type, &pattern->culprit);
	if (pattern->route[0]) {
		format_append(out, " of ");
		put_route(out, &(struct digest_route){ pattern->method, .route = pattern->route });
	}
	if (pattern->worst_ms)
		format_append(out, ", at worst %s", format_ms(pattern->worst_ms).text);
	format_append(out, ".");
}

/* Names the option for a failure that may be none of the code's. */
static void put_hint(char **out, const struct rules *rules, const char *cause, bool began_early)
{
	if (cause_name_is_machine(cause) && !rules->ignores_machine)
		format_append(out,
			      " That is not the code's fault; --ignore-machine leaves it out.");
	else if (began_early)
		format_append(out, " If that is the start-up, --warm-up leaves it out.");
}

static void put_long_turn(char **out, const struct rules *rules, const struct rule_result *result)
{
	const struct digest_stall *stall = result->stall;

	format_append(out, "The loop was held for %s%s", format_ms(result->value).text,
		      rules->ignores_machine ? ", without the machine's part" : "");
	if (!stall || !stall->cause[0]) {
		format_append(out, ".");
		if (result->value < result->run->threshold_ms)
			format_append(out, " For its cause, lower --threshold.");
		return;
	}
	format_append(out, ": ");
	put_fault(out, stall->cause, &stall->culprit);
	format_append(out, ".");
	put_hint(out, rules, stall->cause,
		 !result->run->has_warm_up &&
			 text_equals(stall->cause, cause_names[CAUSE_MODULE_LOAD]));
}

static void put_stalls_passed(char **out, const struct rules *rules,
			      const struct rule_result *result)
{
	const struct digest *run = result->run;

	format_append(out, "In %s, ", format_ms(run->duration_ms).text);
	if (run->longest_turn.ms >= result->limit)
		format_append(
			out,
			"a turn took %s, but none reached the limit without the machine's part.",
			format_ms(run->longest_turn.ms).text);
	else if (run->longest_turn.ms)
		format_append(out, "the longest turn took %s.",
			      format_ms(run->longest_turn.ms).text);
	else
		format_append(out, "no turn took %s or more.",
			      format_ms(fmax(run->threshold_ms, rules->stall_ms)).text);
}

static void put_budget_passed(char **out, const struct rule_result *result)
{
	const char *separator = " had ";

	if (!result->route) {
		format_append(out, "All %zu routes kept it.", result->route_cnt);
		return;
	}
	put_route(out, result->route);
	for (enum budget_figure i = 0; i < BUDGET_FIGURE_CNT; i++) {
		if (isnan(result->budget->limits[i]))
			continue;
		format_append(out, "%s%s %s", separator, budget_figure_names[i],
			      format_budgeted(i, budget_figure_of(result->route, i)).text);
		separator = ", ";
	}
	format_append(out, " in %s.", format_requests(result->route).text);
}

static void put_route_figure(char **out, const struct rule_result *result)
{
	put_route(out, result->route);
	format_append(out, " had %s %s in %s, %s %s.", budget_figure_names[result->figure],
		      format_budgeted(result->figure, result->value).text,
		      format_requests(result->route).text,
		      result->budget ? "over its budget of" : "against the baseline's",
		      format_budgeted(result->figure, result->limit).text);
	if (result->reason == REASON_MAY_BE_MACHINE)
		format_append(
			out,
			" The machine held the loop for up to %s, which may explain that; run "
			"it again.",
			format_ms(result->run->machine_hold_ms).text);
}

static void put_route_not_seen(char **out, const struct rule_result *result)
{
	const struct digest *run = result->run;

	if (result->route) {
		put_route(out, result->route);
		format_append(out, " had %s in the baseline, and none now. Send the same load.",
			      format_requests(result->route).text);
		return;
	}
	if (!run->routes.cnt) {
		format_append(out,
			      "No request was seen%s. Check that the load reaches the process.",
			      run->has_warm_up ? " after the warm-up" : "");
		return;
	}
	format_append(out, "No request to that route was seen. The run has ");
	for (size_t i = 0; i < MIN(run->routes.cnt, ROUTES_NAMED_MAX); i++) {
		format_append(out, "%s", i ? ", " : "");
		put_route(out, &run->routes.items[i]);
	}
	if (run->routes.cnt > ROUTES_NAMED_MAX)
		format_append(out, " and %zu more", run->routes.cnt - ROUTES_NAMED_MAX);
	format_append(out, ".");
}

char *wording_rule_reason(const struct rules *rules, const struct rule_result *result)
{
	char *text = NULL;

	switch (result->reason) {
	case REASON_WITHIN_LIMIT:
		if (result->kind == RULE_STALL)
			put_stalls_passed(&text, rules, result);
		else if (result->kind == RULE_BUDGET)
			put_budget_passed(&text, result);
		else
			format_append(&text, "No finding is new, and neither stalls nor routes are "
					     "clearly worse than in the baseline.");
		break;
	case REASON_LONG_TURN:
		put_long_turn(&text, rules, result);
		break;
	case REASON_OVER_BUDGET:
	case REASON_SLOWER_ROUTE:
	case REASON_MORE_ERRORS:
	case REASON_MAY_BE_MACHINE:
		put_route_figure(&text, result);
		break;
	case REASON_ROUTE_NOT_SEEN:
		put_route_not_seen(&text, result);
		break;
	case REASON_NO_ANSWER:
		put_route(&text, result->route);
		format_append(&text, " answered no request, so it has no times.");
		break;
	case REASON_ROUTE_FAILS:
		put_route(&text, result->route);
		format_append(&text, " failed or hung in %s of %s. To allow some, add errors=N%%.",
			      format_percent(budget_figure_of(result->route, BUDGET_ERRORS)).text,
			      format_requests(result->route).text);
		break;
	case REASON_NEW_FINDING:
		format_append(&text, "The baseline does not have ");
		put_pattern(&text, result->pattern);
		put_hint(&text, rules, result->pattern->type, false);
		break;
	case REASON_FINDING_MAY_BE_NEW:
		format_append(&text, "The baseline's stalls with no culprit may or may not be ");
		put_pattern(&text, result->pattern);
		break;
	case REASON_LONGER_STALL:
		format_append(&text, "The longest stall took %s, against the baseline's %s: ",
			      format_ms(result->value).text, format_ms(result->limit).text);
		put_fault(&text, result->stall->cause, &result->stall->culprit);
		format_append(&text, ".");
		put_hint(&text, rules, result->stall->cause, false);
		break;
	case REASON_MORE_STALLED:
		format_append(&text, "Stalls took %s of the time, against the baseline's %s.",
			      format_percent(result->value).text,
			      format_percent(result->limit).text);
		break;
	default:
		text = must_strdup(sentences[result->reason]);
	}
	return text;
}
