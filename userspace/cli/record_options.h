/* What `record` and `agent` share on the command line. */
#pragma once

#include "userspace/cli/common_options.h"
#include "userspace/pipeline/record.h"

struct record_request {
	struct live_options target;
	struct record_options record;
	uint64_t duration_ns; /* 0: until it is stopped */
};

/* The settings are a struct record_request. */
extern const struct option_group record_option_group;

struct record_request record_request_default(void);
/* Once the options have been parsed. */
int record_request_check(const struct record_request *request, struct diag *d);
/* For a run that starts now. */
uint64_t record_request_deadline_ns(const struct record_request *request);
/* Ends the line on standard error that has said what is watched. */
void record_request_announce(const struct record_request *request);
