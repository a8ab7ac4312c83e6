/*
 * Finds out whether a kernel that loads the program would refuse its hooks, or hang in them. It
 * places none. It runs beside the load, since it may have to read the kernel's symbols.
 */
#pragma once

#include <pthread.h>
#include <stdbool.h>

#include "core/diag.h"

struct hook_trial {
	bool links_uprobes, has_thread;
	pthread_t thread;
	int err;
	struct diag failure;
};

void hook_trial_begin(struct hook_trial *trial, bool links_uprobes);
/* Waits for it. Fails with -EPERM for missing rights, and else with -ENOTSUP. */
int hook_trial_end(struct hook_trial *trial, struct diag *d);
