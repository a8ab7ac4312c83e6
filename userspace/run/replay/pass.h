/* Reads the shards of a window, and tells of those that are missing or damaged. */
#pragma once

#include "userspace/run/replay/filters.h"
#include "userspace/run/replay/window.h"

struct replay_pass {
	const struct recording *recording;
	const struct replay_window *window;
	struct catalog *catalog;
	struct request_filter *filter;
	const char *service; /* only the processes of this service; NULL: all */
	struct stored_sink sink;
	bool by_summaries;
	bool checks_events; /* of the shards whose summaries are read */
	bool is_one_of_many; /* then the caller says, once, that recordings are still going on */

	hole_list *holes; /* they are added to it, unless it is NULL */
	bool is_damaged;
	uint64_t dropped_before_ns; /* by the recording's budget; 0 if nothing was */
};

/* Fills in the last three members. */
void replay_pass_run(struct replay_pass *pass);
