/* The commands. Each takes its own name as argv[0], and returns the exit status. */
#pragma once

#include "core/diag.h"

enum exit_status {
	EXIT_DONE = 0,
	EXIT_ERROR = 1,
	EXIT_TARGET_GONE = 2,
	EXIT_STALLED = 3, /* by --fail-on-stall */
	EXIT_UNSURE = 4, /* nothing tripped a gate, but not all was seen */
};

struct command {
	const char *name, *purpose;
	int (*run)(int argc, char **argv);
	unsigned int needs; /* at most: once it knows its options, it may keep less */
};

/* Up to a zeroed one. The main job has no name. */
extern const struct command commands[];

int diagnose_command(int argc, char **argv);
int dump_command(int argc, char **argv);
int threads_command(int argc, char **argv);
int doctor_command(int argc, char **argv);
int record_command(int argc, char **argv);
int agent_command(int argc, char **argv);
int report_command(int argc, char **argv);
int requests_command(int argc, char **argv);
int trace_command(int argc, char **argv);
int compare_command(int argc, char **argv);
int serve_command(int argc, char **argv);
int ps_command(int argc, char **argv);
