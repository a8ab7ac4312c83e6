/* The results of CI rules in words. The caller frees each result. */
#pragma once

#include "userspace/analysis/rules/rules.h"

/* "--fail-on-stall 200" */
char *wording_rule(const struct rule_result *result);
/* Why it has its outcome, and what to do, as whole sentences. It holds the target's text. */
char *wording_rule_reason(const struct rules *rules, const struct rule_result *result);
