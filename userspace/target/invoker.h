/* The user who started loopscope, through sudo or not. */
#pragma once

#include "core/diag.h"

/*
 * Takes on that user's ids, groups and names in the environment, and lets no capability of
 * loopscope's pass an exec. For a child that is about to run a program.
 */
int invoker_become(struct diag *d);
