#include "userspace/cli/stall_limit.h"

#include <stdio.h>

#include "userspace/cli/arguments.h"
#include "userspace/cli/commands.h"

#define STALL_LIMIT_MAX_MS (24 * 3600 * 1000)

int parse_stall_limit(const char *text, double *out_ms, struct diag *d)
{
	return parse_number("--fail-on-stall", text, 1, STALL_LIMIT_MAX_MS, "milliseconds", out_ms,
			    d);
}

int apply_stall_limit(double limit_ms, double worst_ms, int status)
{
	if (!limit_ms || worst_ms < limit_ms || status == EXIT_ERROR)
		return status;
	fflush(stdout);
	fprintf(stderr, "loopscope: the loop was held for %.1f ms, and --fail-on-stall is %g\n",
		worst_ms, limit_ms);
	return EXIT_STALLED;
}
