/* Keeps the events of one service's processes, and all that may concern any process. */
#pragma once

#include "core/event.h"

struct service_filter {
	const char *service; /* NULL: everything passes */
	struct other_process *others; /* by pid */
};

/* It must see each process's EVENT_PROCESS before that process's other events. */
bool service_filter_passes(struct service_filter *filter, const struct event *event);
void service_filter_release(struct service_filter *filter);
