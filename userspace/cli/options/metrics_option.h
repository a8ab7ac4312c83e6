/* --metrics, of `agent` and `--watch`. */
#pragma once

#include "userspace/cli/options/options.h"
#include "userspace/server/metrics/metrics.h"

struct metrics_request {
	bool wanted;
	struct listen_address address;
};

/* Its settings are a struct metrics_request. */
extern const struct option_group metrics_option;

/* As metrics_open(), and says where they are. Gives NULL if none are wanted. */
int metrics_request_open(const struct metrics_request *request, struct live_options *options,
			 struct metrics **out, struct diag *d);
