/* Opens the engine that was asked for, or the best one that the rights allow. */
#pragma once

#include "userspace/capture/engine.h"
#include "userspace/run/live.h"

/* Refuses what the engine that was asked for cannot do. */
int engine_check_options(const struct live_options *options, struct diag *d);
/* For "auto", or an engine that watches a process on this host. */
int engine_choose(const struct live_options *live, const struct warner *warner, struct engine **out,
		  struct diag *d);
