/* Opens the engine that was asked for, or the best one that the rights allow. */
#pragma once

#include "userspace/capture/engine.h"

/* `name` is "auto", or that of an engine that watches a process on this host. */
int engine_choose(const char *name, const struct engine_options *options, struct engine **out,
		  struct diag *d);
