/*
 * The scheduler hooks run for every task of the host, so they are attached only while a loop waits
 * notably within its turns. Meanwhile this thread looks for such waits from outside, three times in
 * each threshold.
 */
#pragma once

#include "userspace/capture/ebpf/job_thread.h"

struct watcher;

/* Both must outlive the result. */
int watcher_start(struct program *program, struct job_thread *jobs, uint64_t threshold_ns,
		  struct watcher **out, struct diag *d);
void watcher_stop(struct watcher *watcher); /* accepts NULL */

/* The slot must have its settings, and must not be followed yet. Returns 0 or -errno. */
int watcher_add(struct watcher *watcher, const struct watched_loop *loop, uint32_t index);
void watcher_remove(struct watcher *watcher, uint32_t index);
/* Brings the slots up to date, if the watcher's own thread is late. */
void watcher_catch_up(struct watcher *watcher);
