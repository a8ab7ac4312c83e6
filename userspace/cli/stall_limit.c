#include "userspace/cli/stall_limit.h"

#include <stdio.h>

#include "userspace/cli/commands.h"
#include "userspace/cli/options/arguments.h"

#define STALL_LIMIT_MAX_MS (24 * 3600 * 1000)

int parse_stall_limit(const char *text, double *out_ms, struct diag *d)
{
	return parse_number("--fail-on-stall", text, 1, STALL_LIMIT_MAX_MS, "milliseconds", out_ms,
			    d);
}

int gate_status(double limit_ms, struct longest_turn longest, int status)
{
	if (!limit_ms || status == EXIT_ERROR || (longest.ms < limit_ms && !longest.may_be_longer))
		return status;
	fflush(stdout);
	if (longest.ms < limit_ms) {
		fprintf(stderr,
			"loopscope: --fail-on-stall is %g, and a longer stall may have been "
			"missed; "
			"the report says why\n",
			limit_ms);
		return EXIT_UNSURE;
	}
	fprintf(stderr, "loopscope: the loop was held for %.1f ms, and --fail-on-stall is %g\n",
		longest.ms, limit_ms);
	return EXIT_STALLED;
}
