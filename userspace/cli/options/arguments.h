/* Reads the values on a command line. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "core/diag.h"

/* Each returns 0 or -EINVAL. */
int parse_pid(const char *text, pid_t *out, struct diag *d);
int parse_number(const char *flag, const char *text, double least, double most, const char *unit,
		 double *out, struct diag *d);
int parse_whole_number(const char *flag, const char *text, unsigned long least, unsigned long most,
		       unsigned long *out, struct diag *d);
/* Whole milliseconds, as Node's timers count them: from 1 to an hour. */
int parse_milliseconds(const char *flag, const char *text, uint64_t *out_ns, struct diag *d);
