/* What the list of recordings shows of one, as a JSON object. web/served.js describes it. */
#pragma once

#include <stdio.h>

#include "userspace/analysis/report.h"
#include "userspace/run/replay.h"

void summary_of_report(FILE *out, const struct report *report, const struct replay *replay);
/* `err` is that of opening or replaying it. */
void summary_of_failure(FILE *out, int err, const char *message);
