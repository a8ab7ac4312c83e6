/*
 * Passes events on in order, but of the samples away from stalls only some, each with the weight
 * of those left out. To know what lies just before a stall, it holds all events back for a moment.
 */
#pragma once

#include "userspace/recording/format/schema.h"

struct thinner;

struct thinner *thinner_new(struct stored_sink sink);
/* Passes on what it still holds. */
void thinner_finish(struct thinner *thinner);

/* One sample is kept for this much CPU time. At 0, as at first, events pass at once. */
void thinner_set_period(struct thinner *thinner, uint64_t period_ns);
void thinner_accept(struct thinner *thinner, const struct stored_event *stored);
/* Passes on what has been held long enough. */
void thinner_advance(struct thinner *thinner, uint64_t now_ns);
