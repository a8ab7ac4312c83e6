/* Gives up every capability that the run does not need; see docs/reference/security.md. */
#pragma once

#include "userspace/run/live.h"

enum need {
	NEED_READ_FILES = 1 << 0,
	NEED_READ_PROCESSES = 1 << 1,
	NEED_BPF = 1 << 2,
	NEED_INSPECTOR = 1 << 3,
	NEED_WRITE_FILES = 1 << 4,
	NEED_GIVE_FILES = 1 << 5, /* to the user behind sudo */
	NEED_PROGRAM = 1 << 6, /* it may start one, given after `--` */
	NEEDS_OUTPUT = NEED_WRITE_FILES | NEED_GIVE_FILES,
	NEEDS_ANY_ENGINE = NEED_READ_FILES | NEED_READ_PROCESSES | NEED_BPF | NEED_INSPECTOR,
};

/*
 * `needs` is a set of enum need. Nothing that is given up can be had back, so a later call can only
 * narrow it. Capabilities belong to a thread: call this before any other has been started.
 */
void privileges_keep(unsigned int needs);
unsigned int needs_of_live_run(const struct live_options *options);
