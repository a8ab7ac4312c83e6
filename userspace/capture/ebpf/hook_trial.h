/*
 * A kernel that loads the program may still refuse its hooks, or deadlock in them. This finds out,
 * and places none.
 */
#pragma once

#include <stdbool.h>

#include "core/diag.h"

/* Fails with -EPERM for missing rights, and -ENOTSUP for any other refusal. */
int hook_trial(bool links_uprobes, struct diag *d);
