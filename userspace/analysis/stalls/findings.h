/* Keeps the worst stalls and wake delays, and groups all of them into findings. */
#pragma once

#include "userspace/analysis/report.h"

#define STALLS_KEPT_MAX 1000
#define FINDINGS_KEPT_MAX 200

/* Each takes the verdict that it is handed. */
void findings_add_stall(struct report *report, struct stall *stall);
void findings_add_wake_delay(struct report *report, struct wake_delay *delay);
/* Grades and orders them, once the report has its duration. */
void findings_finish(struct report *report);
