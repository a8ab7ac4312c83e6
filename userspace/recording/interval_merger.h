/*
 * Passes events on, but of a loop that does next to nothing only one interval a second, which is
 * the sum of those that came. Ten a second would be most of what such a process costs to record.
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
