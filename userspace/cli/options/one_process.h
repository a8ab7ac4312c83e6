/* The command line of a command that looks at one process. */
#pragma once

#include "userspace/cli/options/common_options.h"

struct one_process_command {
	const char *usage; /* whole lines, before the options */
	struct option_use own; /* zeroed if it has only the common ones */
	bool pid_is_optional;

	/* What was given. */
	pid_t pid;
	bool json;
};

/* Takes the pid as an operand or as -p. Returns as options_parse(). */
int one_process_parse(int argc, char **argv, struct one_process_command *command, struct diag *d);
