/* What a verdict means and what to do about it, in words. The caller frees each result. */
#pragma once

#include "userspace/analysis/report.h"

/* The evidence, as whole sentences. It holds the target's text, unescaped. */
char *wording_explain(const struct verdict *verdict);
char *wording_advise(const struct verdict *verdict, enum loop_role role);
/* For a cause that takes much time in short turns, and so never blocks for long. */
char *wording_advise_advisory(const struct advisory *advisory);

/* "14 stalls, 4.31 s in total, worst 355 ms" */
char *wording_finding_size(const struct finding *finding);
/* "22% of the time (2.25 s), 61% of its ordinary work" */
char *wording_advisory_size(const struct advisory *advisory);
/* "No stall of 50 ms or more in 10.0 s" */
char *wording_no_stall(const struct report *report);
