/* Tries what each engine needs, on loopscope itself. A target is only ever read. */
#pragma once

#include "userspace/analysis/checkup.h"

/* `pid` may be 0. Fails only if there is no such process. The caller releases `out`. */
int examine(pid_t pid, struct checkup *out, struct diag *d);
