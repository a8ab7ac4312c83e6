/*
 * Enables and disables a perf event, and disables it too if loopscope is suspended in between.
 * Left enabled, a fast event would slow the target for as long as loopscope stays suspended.
 */
#pragma once

#include <stdbool.h>

struct tick_guard;

/* NULL if no process can be started. `perf_fd` must outlive the result. */
struct tick_guard *tick_guard_start(int perf_fd);
void tick_guard_stop(struct tick_guard *guard); /* accepts NULL */

bool tick_guard_enable(struct tick_guard *guard);
void tick_guard_disable(struct tick_guard *guard);
