/* An amount over time, in bins, for one block of time. What is older has been used and dropped. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "core/clock.h"

#define SERIES_BIN_NS (5 * NS_PER_MS)
#define SERIES_BLOCK_BIN_CNT 4096
#define SERIES_BLOCK_NS (SERIES_BLOCK_BIN_CNT * SERIES_BIN_NS)
/* Events come late and out of order, so a block stays open while this much of the next fills. */
#define SERIES_SLACK_BIN_CNT 512
#define SERIES_SLACK_NS (SERIES_SLACK_BIN_CNT * SERIES_BIN_NS)

/* All zeroes is empty. */
struct binned_series {
	float *bins; /* NULL until there is an amount */
};

/*
 * Spreads `amount` evenly over the `length_ns` that end `end_ns` after the start of the block. What
 * falls before the block, or after its slack, is dropped.
 */
void series_add(struct binned_series *series, uint64_t end_ns, uint64_t length_ns, uint64_t amount);
/* Of the first `bin_cnt` bins. */
double series_total(const struct binned_series *series, size_t bin_cnt);
/* Drops the block; the slack becomes the start of the next. */
void series_advance(struct binned_series *series);
void series_release(struct binned_series *series);
