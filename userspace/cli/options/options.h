/* Options come in groups, so that a flag means the same in every command that has it. */
#pragma once

#include <getopt.h>
#include <stdio.h>

#include "core/diag.h"

/* The first `val` for an option that has no letter. Each group counts from here. */
#define OPTION_LONG_ONLY 256

struct option_group {
	const struct option *options; /* up to a zeroed one; a `val` that is a letter is also -X */
	const char *help; /* whole lines */
	/* Returns 0 or -EINVAL. */
	int (*take)(void *settings, int option, const char *value, struct diag *d);
};

struct option_use {
	const struct option_group *group;
	void *settings;
};

/* The help or the version was printed, so the command has nothing left to do. */
#define OPTIONS_ANSWERED 1

/*
 * Takes -h too, for which it prints `usage` and the options. A use with no group is skipped.
 * Returns 0 with `optind` at the first operand, OPTIONS_ANSWERED or -EINVAL.
 */
int options_parse(int argc, char **argv, const char *usage, const struct option_use *uses,
		  size_t cnt, struct diag *d);

/* The `take` of a group that is one flag. Its settings are a bool. */
int take_switch(void *settings, int option, const char *value, struct diag *d);
