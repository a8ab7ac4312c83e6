/* Lengths in buckets: exact below 8 µs, then eight to each doubling, so within 7% of the truth. */
#pragma once

#include <stdint.h>

#define HISTOGRAM_BUCKET_CNT 224

struct histogram {
	uint64_t counts[HISTOGRAM_BUCKET_CNT];
};

/* The least length that falls into a bucket. */
uint64_t histogram_bucket_floor_ns(unsigned int bucket);
void histogram_add(struct histogram *histogram, uint64_t length_ns, uint64_t cnt);
void histogram_merge(struct histogram *into, const struct histogram *from);
/* The middle of the bucket that holds this quantile (0 to 1); 0 if the histogram is empty. */
uint64_t histogram_quantile_ns(const struct histogram *histogram, double quantile);
