/* The inspector's flags that do one thing and exit. Each returns the exit status. */
#pragma once

#include "userspace/run/live.h"

int list_targets(const struct live_options *options, bool json);
int close_inspectors(const pid_list *pids);
