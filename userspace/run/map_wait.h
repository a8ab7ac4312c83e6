/*
 * Holds events back, in order, while a source map that their frames need is loading, and then gives
 * them the mapped frames. Capture goes on meanwhile, and analysis sees no difference.
 */
#pragma once

#include "core/diag.h"
#include "symbols/late_frames.h"
#include "userspace/recording/format/schema.h"

/* Its owner sets the first two members, and zeroes the rest. */
struct map_wait {
	struct event_sink next;
	const struct warner *warner;
	struct late_frames late; /* for the namers */
	ARRAY_OF(struct stored_event *) held;
	size_t held_sz;
	uint64_t since_ns; /* of the first event that is held */
	bool is_overdue; /* events pass, though the map is still loading */
};

void map_wait_accept(struct map_wait *wait, const struct event *event);
/* Sends what is held, without waiting any longer. */
void map_wait_flush(struct map_wait *wait);
void map_wait_release(struct map_wait *wait);
