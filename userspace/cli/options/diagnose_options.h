/* The command line of `loopscope PID`. */
#pragma once

#include "userspace/cli/options/common_options.h"
#include "userspace/cli/options/inspector_options.h"
#include "userspace/cli/otlp_option.h"
#include "userspace/cli/outputs.h"

struct diagnose_options {
	struct live_options live;
	struct outputs *outputs;
	struct inspector_request inspector;
	struct metrics_request metrics;
	struct otlp_request otlp;
	uint64_t duration_ns; /* 0: until stopped */
	uint64_t summary_period_ns; /* 0: one summary, at the end */
	bool json, details, watch, version, licences;
};

/* Returns as options_parse(). The caller frees the outputs and the pids, even on failure. */
int diagnose_options_parse(int argc, char **argv, struct diagnose_options *out, struct diag *d);
