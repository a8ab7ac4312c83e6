/* The rules that fail a CI job. They judge a digest, so a run and its saved report fare alike. */
#pragma once

#include "userspace/analysis/compare/comparison.h"

/* The percentiles are at the indexes of enum route_percentile. */
#define BUDGET_FIGURES(X)    \
	X(BUDGET_P50, "p50") \
	X(BUDGET_P95, "p95") \
	X(BUDGET_P99, "p99") \
	X(BUDGET_MAX, "max") \
	X(BUDGET_ERRORS, "errors")

enum budget_figure {
	BUDGET_FIGURES(AS_ENUM) BUDGET_FIGURE_CNT
};

extern const char *const budget_figure_names[BUDGET_FIGURE_CNT];

struct budget {
	char *text; /* as it was given */
	char *method, *route; /* empty: any */
	double limits[BUDGET_FIGURE_CNT]; /* in ms, or percent of the requests; NAN: none */
};

/* All zeroes is none. */
struct rules {
	double stall_ms; /* 0: no limit */
	ARRAY_OF(struct budget) budgets;
	bool fails_on_regression, ignores_machine;
	uint64_t warm_up_ns; /* the analysis leaves it out, before any rule is judged */
};

static inline bool rules_are_given(const struct rules *rules)
{
	return rules->stall_ms || rules->budgets.cnt || rules->fails_on_regression;
}

void budget_release(struct budget *budget);
void rules_release(struct rules *rules);

#define RULE_KINDS(X)                  \
	X(RULE_STALL, "fail-on-stall") \
	X(RULE_BUDGET, "budget")       \
	X(RULE_REGRESSION, "fail-on-regression")

enum rule_kind {
	RULE_KINDS(AS_ENUM) RULE_KIND_CNT
};

/* A later one decides the exit status before an earlier. */
#define RULE_OUTCOMES(X)           \
	X(RULE_PASSED, "passed")   \
	X(RULE_CRASHED, "crashed") \
	X(RULE_UNSURE, "unsure")   \
	X(RULE_FAILED, "failed")

enum rule_outcome {
	RULE_OUTCOMES(AS_ENUM) RULE_OUTCOME_CNT
};

#define RULE_REASONS(X)                                                 \
	X(REASON_WITHIN_LIMIT, "within-limit", RULE_PASSED)             \
	X(REASON_CRASH, "crash", RULE_CRASHED)                          \
	X(REASON_ALL_WARM_UP, "all-warm-up", RULE_UNSURE)               \
	X(REASON_NOT_ALL_SEEN, "not-all-seen", RULE_UNSURE)             \
	X(REASON_TURN_NOT_SPLIT, "turn-under-threshold", RULE_UNSURE)   \
	X(REASON_TURNS_NOT_TIMED, "turns-not-timed", RULE_UNSURE)       \
	X(REASON_STALLS_OMITTED, "stalls-omitted", RULE_UNSURE)         \
	X(REASON_NO_REQUESTS, "requests-not-followed", RULE_UNSURE)     \
	X(REASON_ROUTE_NOT_SEEN, "route-not-seen", RULE_UNSURE)         \
	X(REASON_NO_ANSWER, "no-answer", RULE_UNSURE)                   \
	X(REASON_MAY_BE_MACHINE, "may-be-machine", RULE_UNSURE)         \
	X(REASON_BAD_BASELINE, "baseline-incomplete", RULE_UNSURE)      \
	X(REASON_OTHER_SETTINGS, "settings-differ", RULE_UNSURE)        \
	X(REASON_FINDING_MAY_BE_NEW, "finding-may-be-new", RULE_UNSURE) \
	X(REASON_LONG_TURN, "long-turn", RULE_FAILED)                   \
	X(REASON_OVER_BUDGET, "over-budget", RULE_FAILED)               \
	X(REASON_ROUTE_FAILS, "route-fails", RULE_FAILED)               \
	X(REASON_NEW_FINDING, "new-finding", RULE_FAILED)               \
	X(REASON_LONGER_STALL, "longer-stall", RULE_FAILED)             \
	X(REASON_MORE_STALLED, "more-time-stalled", RULE_FAILED)        \
	X(REASON_SLOWER_ROUTE, "slower-route", RULE_FAILED)             \
	X(REASON_MORE_ERRORS, "more-errors", RULE_FAILED)

enum rule_reason {
	RULE_REASONS(AS_FIRST_COLUMN) RULE_REASON_CNT
};

extern const char *const rule_kind_names[RULE_KIND_CNT];
extern const char *const rule_outcome_names[RULE_OUTCOME_CNT];
extern const char *const rule_reason_names[RULE_REASON_CNT];

/* It borrows from the rules and the digests. A pointer is NULL where it does not apply. */
struct rule_result {
	enum rule_kind kind;
	enum rule_reason reason;
	const struct digest *run;
	const struct budget *budget;
	const struct digest_stall *stall;
	const struct digest_pattern *pattern;
	const struct digest_route *route;
	size_t route_cnt; /* that kept their budget */
	enum budget_figure figure;
	double value, limit; /* of a regression, the limit is the baseline's value */
};

/* A rule has one result if it passes, and else one for each reason. */
struct rule_results {
	const struct rules *rules;
	ARRAY_OF(struct rule_result) list;
};

enum rule_outcome rule_result_outcome(const struct rule_result *result);
/* The worst of them. */
enum rule_outcome rules_outcome(const struct rule_results *results);

/* NAN if it is not known. */
double budget_figure_of(const struct digest_route *route, enum budget_figure figure);

struct rule_result rules_judge_stalls(const struct rules *rules, const struct digest *run);
/* `comparison` is of a baseline with `run`, and may be NULL if no rule needs one. */
struct rule_results rules_judge(const struct rules *rules, const struct digest *run,
				const struct comparison *comparison);
