/* --fail-on-stall. A limit of 0 is none. */
#pragma once

#include "core/diag.h"

int parse_stall_limit(const char *text, double *out_ms, struct diag *d);
/* `status`, unless the stall reaches the limit: then it says so, and gives EXIT_STALLED. */
int apply_stall_limit(double limit_ms, double worst_ms, int status);
