/*
 * Resource figures over time, for drawing. All lanes share one grid of steps, which grows coarser
 * as the run goes on, so that memory stays bounded.
 */
#pragma once

#include "core/event.h"
#include "core/memory.h"

enum lane_metric {
	LANE_BUSY,
	LANE_LONGEST_TURN,
	LANE_GC,
	LANE_HEAP,
	LANE_ALLOCATION,
	LANE_CPU,
	LANE_RUN_QUEUE,
	LANE_THROTTLED,
	LANE_IO_WAIT,
	LANE_IO_SLEEP,
	LANE_LOCK_SLEEP,
	LANE_MINOR_FAULTS,
	LANE_MAJOR_FAULTS,
	LANE_READ,
	LANE_WRITTEN,
	LANE_RSS,
	LANE_METRIC_CNT,
};

struct lane_kind {
	const char *title;
	const char *unit; /* "%", "ms", "B", "B/s" or "/s" */
	double scale; /* from the raw figure, or from that per nanosecond, to the unit */
	bool is_peak; /* a step holds its highest reading; else the sum, which is shown as a rate */
	bool from_v8; /* which is then its source */
};

extern const struct lane_kind lane_kinds[LANE_METRIC_CNT];

/* Whose figure it is. Threads that have no loop are summed by role, and have no `tid`. */
struct lane_owner {
	enum resource_source source;
	pid_t pid, tid;
	enum thread_role role;
};

struct resource_lane {
	enum lane_metric metric;
	struct lane_owner owner;
	uint64_t since_ns, until_ns; /* the time that was measured */
	ARRAY_OF(float) steps;
};

/* Set `start_ns` in one that is all zeroes. A figure that stays at zero gets no lane. */
struct lanes {
	uint64_t start_ns;
	unsigned int doublings; /* of the step */
	ARRAY_OF(struct resource_lane) list;
	bool is_full; /* some lanes were left out */
	struct lane_meter *meters;
};

void lanes_release(struct lanes *lanes);

/* Takes a counter, heap or interval event. `of_loop`: its thread has an event loop. */
void lanes_add_reading(struct lanes *lanes, const struct event *event, bool of_loop);
/* Time that a loop spent on one thing, up to the event's time. */
void lanes_add_time(struct lanes *lanes, enum lane_metric metric, const struct event *event,
		    uint64_t duration_ns);

uint64_t lanes_step_ns(const struct lanes *lanes);
/* In the unit of its kind; NAN for a step in which it was not measured. */
double lanes_value(const struct lanes *lanes, const struct resource_lane *lane, size_t step);
