#include "userspace/analysis/resonance/series.h"

#include <string.h>

#include "core/memory.h"

#define BIN_CNT (SERIES_BLOCK_BIN_CNT + SERIES_SLACK_BIN_CNT)

void series_add(struct binned_series *series, uint64_t end_ns, uint64_t length_ns, uint64_t amount)
{
	if (!amount || !length_ns)
		return;
	if (!series->bins)
		series->bins = must_calloc(BIN_CNT, sizeof(series->bins[0]));

	float density = (float)amount / (float)length_ns;
	uint64_t from_ns = saturating_sub(end_ns, length_ns);

	for (size_t bin = from_ns / SERIES_BIN_NS; bin < BIN_CNT && from_ns < end_ns; bin++) {
		uint64_t to_ns = MIN(end_ns, (bin + 1) * SERIES_BIN_NS);

		series->bins[bin] += density * (float)(to_ns - from_ns);
		from_ns = to_ns;
	}
}

double series_total(const struct binned_series *series, size_t bin_cnt)
{
	double total = 0;

	for (size_t bin = 0; series->bins && bin < bin_cnt; bin++)
		total += series->bins[bin];
	return total;
}

void series_advance(struct binned_series *series)
{
	if (!series->bins)
		return;
	memcpy(series->bins, series->bins + SERIES_BLOCK_BIN_CNT,
	       SERIES_SLACK_BIN_CNT * sizeof(series->bins[0]));
	memset(series->bins + SERIES_SLACK_BIN_CNT, 0,
	       SERIES_BLOCK_BIN_CNT * sizeof(series->bins[0]));
}

void series_release(struct binned_series *series)
{
	free(series->bins);
	series->bins = NULL;
}
