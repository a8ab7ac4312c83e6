/* The events of a made-up web service, for runs far longer than a test could watch. */
#pragma once

#include "core/catalog.h"
#include "core/event.h"

#define BUSY_SERVICE_PID 4242

/* It is sampled 100 times a second, and 1000 times in a stall. It stalls once a second. */
struct busy_service {
	unsigned int seconds;
	unsigned int function_cnt;
	unsigned int stack_cnt; /* the distinct ones, of which some are far commoner than others */
};

/* Its frames belong to `catalog`. The same settings give the same events. */
void busy_service_run(const struct busy_service *service, struct catalog *catalog,
		      struct event_sink sink);
