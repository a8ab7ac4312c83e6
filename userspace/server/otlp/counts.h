/* What has become of the records of one signal. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "core/diag.h"

/* Each with its label in the metrics. */
#define DROP_REASONS(X)                                                             \
	X(DROP_QUEUE_FULL, "queue-full")                                            \
	X(DROP_REJECTED, "rejected") /* by the collector, or its certificate was */ \
	X(DROP_UNDELIVERED, "undelivered") /* the time for retries, or for the exit, ran out */

enum drop_reason {
	DROP_REASONS(AS_ENUM) DROP_REASON_CNT
};

struct otlp_counts {
	bool is_used; /* else the signal is not sent */
	uint64_t sent_cnt, queued_cnt;
	uint64_t dropped_cnt[DROP_REASON_CNT];
};

static inline uint64_t otlp_dropped_cnt(const struct otlp_counts *counts)
{
	uint64_t cnt = 0;

	for (size_t i = 0; i < DROP_REASON_CNT; i++)
		cnt += counts->dropped_cnt[i];
	return cnt;
}
