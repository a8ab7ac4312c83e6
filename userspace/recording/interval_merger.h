/*
 * Passes events on, but merges the intervals of a nearly idle loop into one a second. At ten a
 * second they would be most of such a process's recording.
 */
#pragma once

#include "core/event.h"

struct interval_merger;

/* `sink` must outlive the result. */
struct interval_merger *interval_merger_new(const struct event_sink *sink);
/* Passes on what it still holds. */
void interval_merger_finish(struct interval_merger *merger);
void interval_merger_accept(struct interval_merger *merger, const struct event *event);

/* Adds an interval to a sum, whose histogram becomes `lengths`. */
void interval_add(struct interval_event *sum, struct histogram *lengths,
		  const struct interval_event *interval);
