/*
 * Boils the events of a shard down to a few, from which analysis still gets the same stalls and
 * totals. It holds events rather than verdicts, so a later version judges old recordings anew.
 */
#pragma once

#include "userspace/recording/format/schema.h"

struct summary;

struct summary *summary_new(struct stored_sink sink);
void summary_accept(struct summary *summary, const struct stored_event *stored);
/* Sends what it still holds, and frees it. */
void summary_finish(struct summary *summary);
