/*
 * A program that loopscope starts. It is forked at once, so that it inherits none of loopscope's
 * limits, masks and descriptors, and waits to be run until loopscope is ready to watch.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "core/diag.h"

struct launch;

/* `argv` must outlive the result. */
int launch_prepare(char *const *argv, struct launch **out, struct diag *d);
/* A program that was not run never is; one that was is left running. Accepts NULL. */
void launch_free(struct launch *launch);

pid_t launch_pid(const struct launch *launch);
const char *launch_name(const struct launch *launch);
/* Sends its standard output to standard error. Call before it is run. */
void launch_divert_output(struct launch *launch);
/* Returns once the exec has succeeded or failed. */
int launch_run(struct launch *launch, struct diag *d);
bool launch_was_run(const struct launch *launch);

/*
 * Takes on that user's ids, groups and names in the environment, and lets no capability of
 * loopscope's pass an exec. For a child that is about to run a program.
 */
int invoker_become(struct diag *d);
