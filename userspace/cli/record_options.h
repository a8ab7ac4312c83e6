/* What `record` and `agent` share on the command line. */
#pragma once

#include "userspace/cli/common_options.h"
#include "userspace/pipeline/record.h"

struct record_request {
	struct live_options target;
	struct record_options record;
	uint64_t duration_ns; /* 0: until it is stopped */
	bool help;
};

struct record_request record_request_default(void);
/* With the command's own options beside. Prints the help, if asked. The caller frees the pids. */
int record_request_parse(int argc, char **argv, const char *usage, const struct option_use *own,
			 size_t own_cnt, struct record_request *out, struct diag *d);
/* Once the command has checked what it is to watch. */
int record_request_check(const struct record_request *request, struct diag *d);
/* For a run that starts now. */
uint64_t record_request_deadline_ns(const struct record_request *request);
/* Ends the line on standard error that has said what is watched. */
void record_request_announce(const struct record_request *request);
