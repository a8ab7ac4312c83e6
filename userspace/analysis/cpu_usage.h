/* CPU time by source, from the first and the last reading of each. Sources are never mixed. */
#pragma once

#include "userspace/analysis/report.h"

/* All zeroes is empty. */
struct cpu_meters {
	ARRAY_OF(struct cpu_meter) list;
	size_t latest; /* the index of the one that was read last */
};

void cpu_meters_add(struct cpu_meters *meters, const struct event *counter);
/* Adds the usage to the report, and empties the meters. */
void cpu_meters_finish(struct cpu_meters *meters, struct report *report);
