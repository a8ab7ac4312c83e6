/* The test of one leader against one follower, over several windows. It is fed block by block. */
#pragma once

#include "userspace/analysis/resonance/resonance_kinds.h"
#include "userspace/analysis/resonance/series.h"

#define TRIAL_WINDOW_CNT 4
/* Copies are shifted by each number of bins up to half of this, either way. */
#define TRIAL_SHIFT_CNT 1024
/* A longer leader is a state, and no event. */
#define TRIAL_LEADER_MAX_NS (2 * NS_PER_S)
#define TRIAL_MARGIN_BIN_CNT (TRIAL_SHIFT_CNT / 2)

/* One pause or burst. Times count from the start of the block. */
struct episode {
	uint64_t start_ns, end_ns;
	unsigned int in_same_callback; /* a bit for each follower that came in the rest of it */
};

/* One block of a series of times, closed into a ring so that it can be shifted. */
struct series_ring {
	const struct binned_series *series;
	size_t bin_cnt;
	uint32_t total_us;
	uint32_t sums_us[SERIES_BLOCK_BIN_CNT + 2 * TRIAL_MARGIN_BIN_CNT + 1]; /* running */
};

/* Borrows `series`. */
void ring_fill(struct series_ring *ring, const struct binned_series *series, size_t bin_cnt);

/* A block of one leader's episodes, in time order, and of what they are compared with. */
struct trial_block {
	const struct episode *episodes;
	size_t episode_cnt;
	size_t stride; /* one in so many is looked at */
	const struct series_ring *follower;
	unsigned int follower_bit;
	const struct series_ring *load; /* the loop's own computing */
};

struct trial;

struct trial *trial_new(void); /* the caller frees it with free() */
void trial_add(struct trial *trial, const struct trial_block *block);

/* Whether it has had enough of both sides to come out either way, and so counts as a test. */
bool trial_is_test(const struct trial *trial);
/* Whether the follower keeps a fixed distance from the leader, as a second timer would. */
bool trial_is_locked(const struct trial *trial);

/* All the chances that a run has of a false report. */
struct trial_family {
	size_t test_cnt;
	size_t locked_cnt; /* of the pairs; two views of one count once */
};

/* Fills in the figures of `out`, whose kinds must be set, if it passes as one of its family. */
bool trial_judge(const struct trial *trial, struct trial_family family, struct resonance *out);
