/* The options that several commands share. */
#pragma once

#include "userspace/cli/options.h"
#include "userspace/pipeline/live.h"

/* -h and -j. The settings of each are a bool. */
extern const struct option_group help_option, json_option;

/* What to watch, and how. The settings are a struct live_options, whose pids the caller frees. */
extern const struct option_group target_options;
struct live_options target_options_default(void);
/* Adds the operands, from `optind`, to the pids. */
int target_options_take_pids(int argc, char **argv, struct live_options *out, struct diag *d);

/* The value of -d. */
int parse_duration(const char *text, uint64_t *out_ns, struct diag *d);
