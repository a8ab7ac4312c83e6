/*
 * Serves a live run's figures to Prometheus. A scrape shares a lock with capture only while it
 * copies them, so no client can hold capture up.
 */
#pragma once

#include "userspace/run/agent.h"
#include "userspace/server/listener.h"
#include "userspace/server/otlp/exporter.h"

struct metrics;

/*
 * Puts itself before the tap of `options`, and so hears every event. Its threads have the caller's
 * capabilities.
 */
int metrics_open(const struct listen_address *address, struct live_options *options,
		 struct metrics **out, struct diag *d);
void metrics_free(struct metrics *metrics); /* accepts NULL */
const struct listen_address *metrics_address(const struct metrics *metrics);

/* Each accepts NULL for the metrics. The first two fit a struct stall_listener. */
void metrics_add_stall(void *metrics, const struct stall *stall);
void metrics_add_wake_delay(void *metrics, const struct wake_delay *delay);
void metrics_note_finding(void *context, const struct finding *finding, uint64_t time_ns);
void metrics_set_agent_status(struct metrics *metrics, struct agent_status status);
/* Until it is called again with NULL. */
void metrics_show_otlp(struct metrics *metrics, struct otlp_exporter *exporter);
