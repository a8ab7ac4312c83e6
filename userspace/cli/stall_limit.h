/* --fail-on-stall. A limit of 0 is none. */
#pragma once

#include "core/diag.h"
#include "userspace/analysis/report.h"

int parse_stall_limit(const char *text, double *out_ms, struct diag *d);
/* `status` if the run passes. Else it says why, and gives EXIT_STALLED or EXIT_UNSURE. */
int gate_status(double limit_ms, struct longest_turn longest, int status);
