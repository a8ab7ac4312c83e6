/*
 * Passes events on in order, but drops most samples far from stalls and gives their weight to those
 * that it keeps. It delays all events briefly, so as to keep the samples just before a stall.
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
