/* What `record` and `agent` share on the command line. */
#pragma once

#include "userspace/cli/options/common_options.h"
#include "userspace/recording/record.h"

struct record_request {
	struct live_options target;
	struct record_options record;
	uint64_t duration_ns; /* 0: until it is stopped */
	bool is_for_agent;
};

struct record_request record_request_default(void);
/* With the command's own options beside. Returns as options_parse(). The caller frees the pids. */
int record_request_parse(int argc, char **argv, const char *usage, const struct option_use *own,
			 size_t own_cnt, struct record_request *out, struct diag *d);
/* Once the command has checked what it is to watch. */
int record_request_check(const struct record_request *request, struct diag *d);