/* Sends the samples of one stretch of a profile, each with what can be told from it and no more. */
#pragma once

#include "core/clock.h"
#include "core/event.h"
#include "userspace/capture/inspector/sources.h"

#define SAMPLING_INTERVAL_NS (4 * NS_PER_MS)

/* A part of a stall, or of the time between two. */
struct stretch {
	const struct v8_profile *profile;
	size_t first, end; /* indexes of its samples */
	uint64_t start_ns;
	bool in_stall;
	bool off_cpu; /* the thread used a CPU for less than half of the stall */
	bool process_off_cpu; /* and so did all threads together */
	bool may_page; /* major faults can account for half of the stall, on a CPU or off it */
};

/* Where the events go. */
struct stretch_output {
	struct sources *sources;
	struct event_sink sink;
	pid_t pid, tid;
	uint64_t turn;
};

/* Returns the time for which the loop was seen busy. */
uint64_t stretch_send(const struct stretch *stretch, const struct stretch_output *output);
