/* Writes the figures of docs/reference/metrics.md in Prometheus's text format, version 0.0.4. */
#pragma once

#include <stdio.h>

#include "core/host.h"
#include "userspace/run/agent.h"
#include "userspace/server/metrics/metrics_tally.h"
#include "userspace/server/otlp/exporter.h"

struct metrics_reading {
	char host[HOST_NAME_SZ];
	const char *engine; /* NULL before the first run has begun */
	uint64_t threshold_ns;
	service_figures_list services;
	uint64_t own_cpu_ns, own_rss_bytes;
	struct agent_status agent; /* all zeroes unless this is one */
	struct otlp_counts otlp[OTLP_SIGNAL_CNT];
};

void metrics_text(FILE *out, const struct metrics_reading *reading);
