/* Sends what analysis finds to an OpenTelemetry collector; see docs/guide/otlp.md. */
#pragma once

#include "userspace/analysis/analysis.h"
#include "userspace/report/otlp/message.h"
#include "userspace/server/otlp/counts.h"

struct otlp_options {
	const char *url; /* or "env" */
	bool is_live; /* else a recording is being read, and may wait for the collector */
	bool has_own_service; /* the user has named it, so the OTEL_* variables do not */
	struct warner warner; /* is called on the listener's thread, and by the finish */
};

struct otlp_exporter;

/*
 * Puts itself before `listener`, which several analyses may share if they take turns. Its threads
 * have the caller's capabilities.
 */
int otlp_exporter_open(const struct otlp_options *options, struct stall_listener *listener,
		       struct otlp_exporter **out, struct diag *d);
/* Any thread may ask. */
struct otlp_counts otlp_exporter_counts(struct otlp_exporter *exporter, enum otlp_signal signal);
/*
 * Sends the rest, after a live run for two seconds at most. Puts what has become of all records
 * into `summary`, and returns false if any was dropped.
 */
bool otlp_exporter_finish(struct otlp_exporter *exporter, struct diag *summary);
/* After the finish. */
void otlp_exporter_free(struct otlp_exporter *exporter);
