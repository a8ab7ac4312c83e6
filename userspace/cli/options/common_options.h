/* The options that several commands share. */
#pragma once

#include "userspace/cli/options/options.h"
#include "userspace/run/live.h"
#include "userspace/server/metrics/metrics.h"

/* Its settings are a bool. */
extern const struct option_group json_option, details_option;

/* The part of a recording to read. Its settings are a struct replay_options. */
extern const struct option_group range_options;
/* Only the --service of those. */
extern const struct option_group recorded_service_option;
/* For the commands that read recordings. It has no settings. */
extern const struct option_group unmasked_option;

/* What to watch, and how. The settings are a struct live_options, whose pids the caller frees. */
extern const struct option_group target_options;
/* The same, but its help leaves out what the agent always does, or cannot do. */
extern const struct option_group agent_target_options;
/* Only the pids, the threshold and the engine. */
extern const struct option_group top_target_options;
struct live_options target_options_default(void);
/* Adds the operands, from `optind`, to the pids. */
int target_options_take_pids(int argc, char **argv, struct live_options *out, struct diag *d);

/* The value of -d: seconds, or a length with units as --retain takes it. */
int parse_duration(const char *text, uint64_t *out_ns, struct diag *d);

/* The command line of a command that looks at one process. */
struct one_process_command {
	const char *usage; /* whole lines, before the options */
	struct option_use own, more; /* zeroed if it has only the common ones */
	bool pid_is_optional;

	/* What was given. */
	pid_t pid;
	bool json;
};

/* Takes the pid as an operand or as -p. Returns as options_parse(). */
int one_process_parse(int argc, char **argv, struct one_process_command *command, struct diag *d);

/* --metrics, of `agent` and `--watch`. */
struct metrics_request {
	bool wanted;
	struct listen_address address;
};

/* Its settings are a struct metrics_request. */
extern const struct option_group metrics_option;

/* As metrics_open(), and says where they are. Gives NULL if none are wanted. */
int metrics_request_open(const struct metrics_request *request, struct live_options *options,
			 struct metrics **out, struct diag *d);
