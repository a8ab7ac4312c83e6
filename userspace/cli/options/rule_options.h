/* The options that fail a CI job, and the exit status that follows from them. */
#pragma once

#include "userspace/analysis/rules/rules.h"
#include "userspace/cli/options/options.h"

/* Its settings are a struct rules, which the caller releases. */
extern const struct option_group rule_options;

/* "GET /items/:id p95=100ms errors=1%". The caller releases `out`, also after a failure. */
int budget_parse(const char *text, struct budget *out, struct diag *d);
/* Refuses options that would do nothing. */
int rules_check(const struct rules *rules, bool has_baseline, struct diag *d);
/* Returns `status` if the rules pass. Else prints why, and returns another. */
int rules_status(const struct rule_results *results, int status);
