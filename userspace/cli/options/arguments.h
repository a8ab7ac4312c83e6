/* Reads the values on a command line, as docs/reference/values.md describes them. */
#pragma once

#include "core/process/process.h"
#include "core/typed/typed.h"

/* Each returns 0 or -EINVAL. */
int parse_pid(const char *text, pid_t *out, struct diag *d);
/* Adds one, or a list as pgrep and pidof print it. */
int parse_pids(const char *text, pid_list *out, struct diag *d);
/* The `unit` may follow the number, and for "percent" so may %. */
int parse_number(const char *flag, const char *text, double least, double most, const char *unit,
		 double *out, struct diag *d);
int parse_whole_number(const char *flag, const char *text, unsigned long least, unsigned long most,
		       unsigned long *out, struct diag *d);

struct time_limits {
	uint64_t bare_ns; /* what a number without a unit counts: NS_PER_MS, NS_PER_S, or 0 for none
			   */
	uint64_t least_ns, most_ns;
};

int parse_time_length(const char *flag, const char *text, struct time_limits limits,
		      uint64_t *out_ns, struct diag *d);
/* Whole milliseconds, as Node's timers count them: from 1 to an hour. */
int parse_milliseconds(const char *flag, const char *text, uint64_t *out_ns, struct diag *d);
int parse_size(const char *flag, const char *text, uint64_t least_sz, uint64_t most_sz,
	       uint64_t *out_sz, struct diag *d);
int parse_rate(const char *flag, const char *text, uint64_t least_hz, uint64_t most_hz,
	       uint64_t *out_hz, struct diag *d);
/* Gives the index of one of the names, which are in lower case. */
int parse_choice(const char *flag, const char *text, const char *const *names, size_t cnt,
		 size_t *out, struct diag *d);
