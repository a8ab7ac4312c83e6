/* Turns what the user asked for into a window in each of a service's recordings. */
#pragma once

#include "userspace/run/service/members.h"

/* On the service's clock. */
struct service_choice {
	struct time_range asked; /* from 0 and to UINT64_MAX where no edge was given */
	struct time_range range; /* that the chosen members span */
	bool is_range; /* and neither a stall nor a trace */
	size_t cnt;
	size_t left_out_cnt; /* the oldest, where there are more than a report holds */
	uint64_t left_out_until_ns;
};

/* Marks the members that are to be read, and gives each its window. -ENOENT: no such trace. */
int service_choose(struct service *service, const struct replay_options *options,
		   struct service_choice *out, struct diag *d);
/* The part of a chosen member that its window holds. */
struct time_range member_range(const struct member *member);
