/*
 * The events that are still in force at some moment: the run, the live processes and loops, their
 * probes, ongoing stalls and warnings. Each shard repeats them, so reading can start at any shard.
 */
#pragma once

#include "core/memory.h"
#include "userspace/recording/format/schema.h"

/* All zeroes is empty. */
struct roster {
	ARRAY_OF(struct stored_event *) events; /* in the order in which they came */
};

/* Returns false for a run, process or loop that is already listed or does not fit. */
bool roster_note(struct roster *roster, const struct stored_event *stored);
void roster_clear(struct roster *roster);

/* The one of the same kind about the same process, loop or turn; NULL if there is none. */
const struct stored_event *roster_find(const struct roster *roster, const struct event *event);
/* Sends, as of `time_ns`, the end of each stall, loop and process that `later` does not have. */
void roster_send_ends(const struct roster *roster, const struct roster *later, uint64_t time_ns,
		      const struct stored_sink *sink);
