/*
 * What each loop did and when, gathered from events for the page and the exports.
 *
 * Memory is bounded by thinning. The slices of one loop and kind that fall into one grain of time
 * become a single slice: one of them, drawn by weight, which stands for the time of all. So totals
 * stay exact, and stacks become a sparser sample. The worst stalls keep a finer grain of their own.
 */
#pragma once

#include "userspace/analysis/report.h"
#include "userspace/analysis/stalls/signs.h"
#include "userspace/analysis/stalls/tally.h"
#include "userspace/analysis/timeline/call_tree.h"
#include "userspace/analysis/timeline/lanes.h"

#define TIMELINE_SLICES_MAX 131072
#define TIMELINE_NODES_MAX 262144

/* A sample or a wait. The stack of a wait ends in a frame that says what kind it was. */
struct timeline_slice {
	uint64_t end_ns, duration_ns;
	uint64_t turn;
	uint64_t stall_ns; /* the length of its stall, if that is among the worst; else 0 */
	uint32_t node;
	uint16_t loop; /* an index into `loops` */
	uint8_t part; /* an enum breakdown_part */
	bool off_cpu;
};

struct timeline_loop {
	struct loop_id id;
	uint64_t turn; /* the latest */
	uint64_t start_ns, end_ns; /* of the time that it was watched; the end is 0 while it is */
	bool is_sampled; /* a sample or an interval has come */
};

/* Time in which a loop may have worked unseen. */
struct timeline_gap {
	uint64_t start_ns, end_ns;
	pid_t tid; /* 0: any loop */
};

struct timeline {
	ARRAY_OF(struct timeline_loop) loops;
	uint64_t omitted_loop_cnt;
	ARRAY_OF(struct timeline_slice) slices; /* once settled: by loop, then in time order */
	ARRAY_OF(struct timeline_gap) gaps; /* the first few hundred */
	struct call_tree tree;
	struct lanes lanes;
	uint64_t grain_ns; /* 0: nothing was thinned */

	uint64_t grains_per_stall;
	struct weight_tally stalls;
	struct sign_cache signs;
	unsigned short random[3];
};

struct timeline *timeline_new(void);
void timeline_free(struct timeline *timeline); /* accepts NULL */

/* The events' frames must outlive the timeline's use. */
struct event_sink timeline_sink(struct timeline *timeline);
/* Makes it ready to be read, with at most about that many slices. May be repeated with fewer. */
void timeline_settle(struct timeline *timeline, size_t slices_max);

/*
 * Where a slice starts if those of a loop are laid end to end, after one that ended at `free_ns`.
 * A sample stands for time that may lie in several pieces, so its own start can be taken.
 */
uint64_t slice_start_ns(const struct timeline_slice *slice, uint64_t free_ns);
