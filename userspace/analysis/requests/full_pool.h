/* Sums the looks at a full thread pool, and makes one finding of them for each process. */
#pragma once

#include "userspace/analysis/report.h"

/* All zeroes is none. */
typedef ARRAY_OF(struct full_pool *) full_pools;

void full_pools_add(full_pools *pools, const struct event *event);
/* Adds the findings to a report that has its duration, and starts afresh. */
void full_pools_finish(full_pools *pools, struct report *report);
