/* Finds the requests with a trace id in a recording, through the index of each shard. */
#pragma once

#include "userspace/recording/replay/replay_window.h"

/*
 * The stretch that holds them and the stalls that they met. `id` is as the user gave it: in any
 * letter case, or a whole traceparent header. Fails with -ENOENT if no such request was kept.
 * To get their report, give replay_run() the id as `trace_id`.
 */
int trace_lookup(const struct recording *recording, const char *id, struct window *out,
		 struct diag *d);
