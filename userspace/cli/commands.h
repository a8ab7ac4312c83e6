/* The commands. Each takes its own name as argv[0], and returns the exit status. */
#pragma once

#include "core/diag.h"

enum exit_status {
	EXIT_DONE = 0,
	EXIT_ERROR = 1,
	EXIT_TARGET_GONE = 2,
	EXIT_STALLED = 3, /* a CI rule failed */
	EXIT_UNSURE = 4, /* none did, but one could not be judged */
};

struct command {
	const char *name, *purpose;
	int (*run)(int argc, char **argv);
	unsigned int needs; /* a set of enum need; it may drop more once it knows its options */
};

/* Ends with a zeroed entry. `loopscope PID` has no name, and is not listed. */
extern const struct command commands[];

int diagnose_command(int argc, char **argv);
int dump_command(int argc, char **argv);
int threads_command(int argc, char **argv);
int heap_command(int argc, char **argv);
int doctor_command(int argc, char **argv);
int record_command(int argc, char **argv);
int agent_command(int argc, char **argv);
int report_command(int argc, char **argv);
int requests_command(int argc, char **argv);
int trace_command(int argc, char **argv);
int compare_command(int argc, char **argv);
int serve_command(int argc, char **argv);
int ps_command(int argc, char **argv);
int top_command(int argc, char **argv);

/* The licences of the works that are built into this binary. */
extern const char licences_text[];

/*
 * Holds back Ctrl-C and SIGTERM, so that a command can first leave its targets as it found them.
 * Call before any thread starts. Returns a descriptor that is readable once one has come.
 */
int stops_hold(void);
/* Holds back SIGHUP too, unless it is ignored, as under nohup. */
int stops_hold_with_hangup(void);
/* Discards the signals that have come. Returns whether there was one. */
bool stops_forget(int stop_fd);
/* Closes the descriptor. The next signal ends loopscope. */
void stops_release(int stop_fd);
