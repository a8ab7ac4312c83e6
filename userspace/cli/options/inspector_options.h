/* The flags that use Node's inspector. Each of them is consent to open it. */
#pragma once

#include "userspace/cli/options/options.h"
#include "userspace/run/live.h"

struct inspector_request {
	struct inspection_options inspection;
	char host[CDP_HOST_SZ];
	const char *snapshot_path; /* NULL: none */
	bool lists_targets, closes;
};

/* Its settings are a zeroed struct inspector_request. */
extern const struct option_group inspector_option_group;

/* Once the pids are known. `request` must outlive `live`. */
int inspector_request_apply(const struct inspector_request *request, struct live_options *live,
			    struct diag *d);

/* The flags that do one thing and exit. Each returns the exit status. */
int list_targets(const struct live_options *options, bool json);
int close_inspectors(const pid_list *pids);
