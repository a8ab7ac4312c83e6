#include "userspace/cli/options/rule_options.h"

#include <errno.h>
#include <math.h>
#include <strings.h>

#include "core/text.h"
#include "userspace/cli/commands.h"
#include "userspace/cli/console.h"
#include "userspace/cli/options/arguments.h"
#include "userspace/report/wording/format.h"
#include "userspace/report/wording/rule_wording.h"

#define LIMIT_MAX_NS (NS_PER_S * 24 * 3600)
#define SPACES " \t\r\n"
#define SEPARATORS SPACES ",;"
#define RELATION_SIGNS "<=:"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define NOTICES_MAX 10

static int parse_limit(const char *flag, const char *text, double *out_ms, struct diag *d)
{
	uint64_t ns = 0;
	int err = parse_time_length(flag, text,
				    (struct time_limits){ .bare_ns = NS_PER_MS,
							  .least_ns = NS_PER_MS,
							  .most_ns = LIMIT_MAX_NS },
				    &ns, d);

	*out_ms = ns_to_ms(ns);
	return err;
}

/* Where a limit's name stands in a budget, and where its value starts. */
struct limit_place {
	const char *name, *value;
	enum budget_figure figure;
};

/* The first in `text`; if there is none, its name is at the end of the text. */
static struct limit_place find_limit(const char *text)
{
	for (; *text; text += strcspn(text, SEPARATORS)) {
		text += strspn(text, SEPARATORS);
		for (enum budget_figure i = 0; i < BUDGET_FIGURE_CNT; i++) {
			size_t sz = strlen(budget_figure_names[i]);

			if (strncasecmp(text, budget_figure_names[i], sz) != 0)
				continue;

			const char *sign = text + sz + strspn(text + sz, SPACES);

			if (strspn(sign, RELATION_SIGNS))
				return (struct limit_place){ text,
							     sign + strspn(sign, RELATION_SIGNS),
							     i };
		}
	}
	return (struct limit_place){ .name = text };
}

static char *copy_trimmed(const char *start, const char *end)
{
	while (start < end && strchr(SEPARATORS, *start))
		start++;
	while (end > start && strchr(SEPARATORS, end[-1]))
		end--;
	return must_format("%.*s", (int)(end - start), start);
}

/* A first word of letters is a method if a path follows it. Other names are those of jobs. */
static void take_route(const char *text, const char *end, struct budget *out)
{
	const char *start = text + strspn(text, SPACES);
	const char *method_end = start + strspn(start, LETTERS);
	const char *path = method_end + strspn(method_end, SPACES);

	if (path >= end || path == method_end || (*path != '/' && *path != '*'))
		path = method_end = start;
	out->method = copy_trimmed(start, method_end);
	out->route = copy_trimmed(path, end);
	if (text_equals(out->route, "*"))
		out->route[0] = '\0';
}

static int take_limit(struct limit_place place, const char *end, struct budget *out, struct diag *d)
{
	char *flag = must_format("--budget's %s", budget_figure_names[place.figure]);
	char *value = copy_trimmed(place.value, end);
	double *limit = &out->limits[place.figure];
	int err;

	if (!isnan(*limit))
		err = diag_fail(d, -EINVAL, "%s is given twice; give each route its own --budget",
				flag);
	else if (place.figure == BUDGET_ERRORS)
		err = parse_number(flag, value, 0, 100, "percent", limit, d);
	else
		err = parse_limit(flag, value, limit, d);
	/* "errors=5" may as well be meant as a count. */
	if (!err && place.figure == BUDGET_ERRORS && *limit && !strchr(value, '%'))
		err = diag_fail(d, -EINVAL,
				"%s is a share of the requests; write it as in errors=1%%", flag);
	free(value);
	free(flag);
	return err;
}

int budget_parse(const char *text, struct budget *out, struct diag *d)
{
	struct limit_place place = find_limit(text);
	int err = 0;

	*out = (struct budget){ .text = copy_trimmed(text, strchr(text, '\0')) };
	for (enum budget_figure i = 0; i < BUDGET_FIGURE_CNT; i++)
		out->limits[i] = NAN;
	take_route(text, place.name, out);
	if (!place.value || strpbrk(out->route, "<=>"))
		return diag_fail(
			d, -EINVAL,
			"--budget cannot be '%.100s'; give a route and limits for p50, p95, "
			"p99, max or errors, quoted, as in 'GET /items/:id p95=100ms "
			"errors=1%%'",
			text);
	while (!err && place.value) {
		struct limit_place next = find_limit(place.value);

		err = take_limit(place, next.name, out, d);
		place = next;
	}
	return err;
}

enum {
	OPTION_FAIL_ON_STALL = OPTION_LONG_ONLY,
	OPTION_BUDGET,
	OPTION_FAIL_ON_REGRESSION,
	OPTION_WARM_UP,
	OPTION_IGNORE_MACHINE,
};

static int take_option(void *settings, int option, const char *value, struct diag *d)
{
	struct rules *out = settings;

	switch (option) {
	case OPTION_FAIL_ON_STALL:
		return parse_limit("--fail-on-stall", value, &out->stall_ms, d);
	case OPTION_BUDGET:
		return budget_parse(value, array_push(&out->budgets), d);
	case OPTION_WARM_UP:
		return parse_time_length(
			"--warm-up", value,
			(struct time_limits){ .bare_ns = NS_PER_S, .most_ns = LIMIT_MAX_NS },
			&out->warm_up_ns, d);
	case OPTION_FAIL_ON_REGRESSION:
		out->fails_on_regression = true;
		return 0;
	default:
		out->ignores_machine = true;
		return 0;
	}
}

const struct option_group rule_options = {
	(const struct option[]){
		{ "fail-on-stall", required_argument, NULL, OPTION_FAIL_ON_STALL },
		{ "budget", required_argument, NULL, OPTION_BUDGET },
		{ "fail-on-regression", no_argument, NULL, OPTION_FAIL_ON_REGRESSION },
		{ "warm-up", required_argument, NULL, OPTION_WARM_UP },
		{ "ignore-machine", no_argument, NULL, OPTION_IGNORE_MACHINE },
		{ 0 },
	},
	"      --fail-on-stall MS  a rule: fail if a turn took this long. The exit status\n"
	"                          is 3 if a rule fails, and 4 if it cannot be judged\n"
	"      --budget LIMITS     a rule for routes, as 'GET /items/:id p95=100ms errors=1%';\n"
	"                          also p50, p99 and max. May be repeated\n"
	"      --fail-on-regression  a rule: fail if the run is clearly worse than the earlier\n"
	"      --warm-up TIME      leave out this much of the start, and a stall that began in it\n"
	"      --ignore-machine    rules leave out CPU throttling, starvation, paging and stops\n",
	take_option,
};

int rules_check(const struct rules *rules, bool has_baseline, struct diag *d)
{
	if (rules->fails_on_regression && !has_baseline)
		return diag_fail(
			d, -EINVAL,
			"--fail-on-regression has no baseline; add --compare FILE, with the "
			"JSON report or the recording of a good run");
	if (rules->ignores_machine && !rules_are_given(rules))
		return diag_fail(d, -EINVAL,
				 "--ignore-machine changes only what fails a run; add "
				 "--fail-on-stall, --budget or --fail-on-regression");
	return 0;
}

int rules_status(const struct rule_results *results, int status)
{
	static const int statuses[RULE_OUTCOME_CNT] = { [RULE_CRASHED] = EXIT_TARGET_GONE,
							[RULE_UNSURE] = EXIT_UNSURE,
							[RULE_FAILED] = EXIT_STALLED };
	enum rule_outcome outcome = rules_outcome(results);
	size_t cnt = 0;

	if (outcome == RULE_PASSED || status == EXIT_ERROR)
		return status;
	fflush(stdout);
	array_for_each(result, &results->list) {
		if (rule_result_outcome(result) != outcome || cnt++ >= NOTICES_MAX)
			continue;

		char *text = format_join(wording_rule(result),
					 outcome == RULE_UNSURE ? " is unsure: " : " failed: ",
					 wording_rule_reason(results->rules, result));

		print_notice("", text);
		free(text);
	}
	return statuses[outcome];
}
