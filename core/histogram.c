#include "core/histogram.h"

#include <math.h>

#include "core/clock.h"
#include "core/memory.h"

#define STEP_BITS 3
#define STEPS (1U << STEP_BITS)

uint64_t histogram_bucket_floor_ns(unsigned int bucket)
{
	if (bucket < STEPS)
		return bucket * NS_PER_US;
	return ((uint64_t)(STEPS + bucket % STEPS) << (bucket / STEPS - 1)) * NS_PER_US;
}

void histogram_add(struct histogram *histogram, uint64_t length_ns, uint64_t cnt)
{
	uint64_t us = length_ns / NS_PER_US, bucket = us;

	if (us >= STEPS) {
		uint64_t shift = 63 - (uint64_t)__builtin_clzll(us) - STEP_BITS;

		bucket = shift * STEPS + (us >> shift);
	}
	histogram->counts[MIN(bucket, HISTOGRAM_BUCKET_CNT - 1)] += cnt;
}

void histogram_merge(struct histogram *into, const struct histogram *from)
{
	for (size_t i = 0; i < HISTOGRAM_BUCKET_CNT; i++)
		into->counts[i] += from->counts[i];
}

uint64_t histogram_quantile_ns(const struct histogram *histogram, double quantile)
{
	uint64_t total = 0, seen = 0;

	for (size_t i = 0; i < HISTOGRAM_BUCKET_CNT; i++)
		total += histogram->counts[i];

	uint64_t rank = MAX((uint64_t)ceil(quantile * (double)total), 1);

	for (unsigned int i = 0; i < HISTOGRAM_BUCKET_CNT; i++) {
		seen += histogram->counts[i];
		if (seen >= rank)
			return (histogram_bucket_floor_ns(i) + histogram_bucket_floor_ns(i + 1)) /
			       2;
	}
	return 0;
}
