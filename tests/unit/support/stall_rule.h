/* The exit status that --fail-on-stall gives a report. */
#pragma once

#include "userspace/cli/commands.h"
#include "userspace/cli/outputs.h"

static inline int stall_rule_status(const struct report *report, double limit_ms)
{
	struct outputs *outputs = outputs_new();
	struct report judged = *report;

	outputs_rules(outputs)->stall_ms = limit_ms;

	int status = outputs_judge(outputs, &judged, EXIT_DONE);

	status = outputs_write(outputs, &judged, false, status);
	outputs_free(outputs);
	return status;
}
