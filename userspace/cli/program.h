/* `-- PROGRAM ARGUMENT...` on a command line: the program that loopscope starts and watches. */
#pragma once

#include "userspace/analysis/report.h"
#include "userspace/run/live.h"

/*
 * Takes the program, if there is one, off the command line, and forks for it. Call before anything
 * that it should not inherit.
 */
int program_take(int *argc, char **argv, struct diag *d);
/* Where the "--" before a program stands; 0 if there is none. */
int program_dashes(int argc, char *const *argv);
/* Fails if these operands are a program without its "--". `command` would go before that. */
int program_refuse_bare(const char *command, int cnt, char *const *words, struct diag *d);
/* Makes it the target, if there is one. With `json`, standard output is kept for the report. */
int program_aim_at(struct live_options *options, bool json, struct diag *d);
/* Takes the signals that have come on this signalfd, and sends it those that it did not get. */
void program_pass_signals(int stop_fd);
/* Fails if there is a program, and it had no Node.js to report on. */
int program_check_report(const struct report *report, struct diag *d);
/* Before a text report, whose verdict says nothing of it: tells if the program has failed. */
void program_lead_report(void);
/* Waits for its end, if it was run. Returns loopscope's exit status, given the command's. */
int program_finish(int status);
