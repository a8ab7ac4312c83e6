/* The commands. Each takes its own name as argv[0], and returns the exit status. */
#pragma once

#include "core/diag.h"

enum exit_status {
	EXIT_DONE = 0,
	EXIT_ERROR = 1,
	EXIT_TARGET_GONE = 2,
};

int diagnose_command(int argc, char **argv);
int ps_command(int argc, char **argv);
