/* `-- PROGRAM ARGUMENT...` on a command line: the program that loopscope starts and watches. */
#pragma once

#include "userspace/analysis/report.h"
#include "userspace/cli/options/options.h"
#include "userspace/run/live.h"

/* --stop. It has no settings. */
extern const struct option_group program_option;

/*
 * Takes the program, if there is one, off the command line, and forks for it. Call before anything
 * that it should not inherit.
 */
int program_take(int *argc, char **argv, struct diag *d);
/* Where the "--" before a program stands; 0 if there is none. */
int program_dashes(int argc, char *const *argv);
/* Fails if these operands are a program without its "--". `command` would go before that. */
int program_refuse_bare(const char *command, int cnt, char *const *words, struct diag *d);
/* Makes it the target, if there is one. It may be kept from writing to standard output. */
int program_aim_at(struct live_options *options, bool diverts_output, struct diag *d);
/* Takes the signals that have come on this signalfd, and sends it those that it did not get. */
void program_pass_signals(int stop_fd);
/* Fails if there is a program, and it had no Node.js to report on. */
int program_check_report(const struct report *report, struct diag *d);
/* Whether it has ended badly by now. `lead` then gets the words that go before a report. */
bool program_has_failed(struct diag *lead);
/* Prints those before a text report, whose verdict says nothing of it. */
void program_lead_report(void);
/* Stops it, or waits for its end, if it was run. Returns the exit status, given the command's. */
int program_finish(int status);
