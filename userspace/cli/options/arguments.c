#include "userspace/cli/options/arguments.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>

#include "core/clock.h"
#include "core/text.h"

#define TIME_MAX_MS (3600 * 1000)

int parse_pid(const char *text, pid_t *out, struct diag *d)
{
	long pid = text[strspn(text, "0123456789")] ? 0 : strtol(text, NULL, 10);

	if (pid < 1 || pid > INT_MAX)
		return diag_fail(d, -EINVAL,
				 "'%.60s' is neither a pid nor a command; `loopscope ps` lists the "
				 "Node.js processes, and `loopscope --help` the commands",
				 text);
	*out = (pid_t)pid;
	return 0;
}

int parse_number(const char *flag, const char *text, double least, double most, const char *unit,
		 double *out, struct diag *d)
{
	char *rest;
	double value = strtod(text, &rest);

	if (rest == text || *rest || !(value >= least && value <= most))
		return diag_fail(d, -EINVAL,
				 "%s cannot be '%.60s'; give a number of %s from %g to %.0f", flag,
				 text, unit, least, most);
	*out = value;
	return 0;
}

int parse_whole_number(const char *flag, const char *text, unsigned long least, unsigned long most,
		       unsigned long *out, struct diag *d)
{
	*out = strtoul(text, NULL, 10);
	if (!*text || text[strspn(text, "0123456789")] || *out < least || *out > most)
		return diag_fail(d, -EINVAL,
				 "%s cannot be '%.60s'; give a whole number from %lu to %lu", flag,
				 text, least, most);
	return 0;
}

int parse_milliseconds(const char *flag, const char *text, uint64_t *out_ns, struct diag *d)
{
	double ms = 0;
	int err = parse_number(flag, text, 1, TIME_MAX_MS, "milliseconds", &ms, d);

	*out_ns = (uint64_t)ms * NS_PER_MS;
	return err;
}
