/* Names and figures on which every format must agree. */
#pragma once

#include "userspace/analysis/timeline/lanes.h"
#include "userspace/report/render.h"

extern const char *const severity_names[];
extern const char *const source_names[];
extern const char *const slow_io_names[];
extern const char *const change_names[CHANGE_CNT];
extern const char *const route_percentile_keys[ROUTE_PERCENTILE_CNT];
extern const char *const gap_names[]; /* NULL for none */

/* Never empty. */
const char *view_function_name(const struct frame *frame);
/* The executing position, or where the function starts if that is all that is known. */
struct position view_position(const struct frame *frame);

const char *lane_source_name(const struct resource_lane *lane);
/* Its source, and which one: "v8 4242", "pool threads", "cgroup". The caller frees it. */
char *lane_owner_name(const struct resource_lane *lane);

struct share {
	enum cause cause;
	uint64_t ns;
	double percentage;
};

/* Fills in the causes that have any time, largest first, and returns how many they are. */
size_t view_shares(const struct blame *blame, struct share out[CAUSE_CNT]);

/* From 0 to 1. */
double view_utilization(const struct loop_summary *loop);

struct wall_anchor view_anchor(const struct report *report);
/* Also for a time before the anchor. */
uint64_t view_wall_ns(const struct wall_anchor *anchor, uint64_t time_ns);

static inline bool has_several_loops(const struct report *report)
{
	return report->loops.cnt + report->omitted.loops > 1;
}
