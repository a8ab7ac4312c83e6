/* --otlp, of `agent`, `report` and a live run. */
#pragma once

#include "userspace/cli/options/options.h"
#include "userspace/run/live.h"
#include "userspace/run/replay.h"
#include "userspace/server/metrics/metrics.h"

/* All zeroes until the option is given. Each function then does nothing. */
struct otlp_request {
	const char *url;
	bool is_live;
	struct otlp_exporter *exporter;
	struct metrics *metrics; /* that show its counts */
};

/* Its settings are a struct otlp_request. */
extern const struct option_group otlp_option;

/* Call them after privileges_keep(), and once the options have their listener. */
int otlp_request_open_live(struct otlp_request *request, struct live_options *options,
			   struct metrics *metrics, struct diag *d);
int otlp_request_open_replay(struct otlp_request *request, struct replay_options *options,
			     struct diag *d);
/*
 * Sends the rest and says how it went, before the metrics are freed. Returns `status`, but
 * not EXIT_DONE if a recording was not sent whole.
 */
int otlp_request_close(struct otlp_request *request, int status);
