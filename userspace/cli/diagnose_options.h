/* The command line of `loopscope PID`. */
#pragma once

#include <stdio.h>

#include "userspace/pipeline/live.h"

struct diagnose_options {
	struct live_options live; /* the caller frees its pids */
	uint64_t duration_ns; /* 0: until stopped */
	bool json, watch, help, version;
};

int diagnose_options_parse(int argc, char **argv, struct diagnose_options *out, struct diag *d);
void diagnose_options_help(FILE *out);
