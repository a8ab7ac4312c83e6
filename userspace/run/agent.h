/* Follows Node processes as they come and go, with one engine, and records each by itself. */
#pragma once

#include "userspace/recording/record.h"
#include "userspace/run/live.h"

struct agent_options {
	/* Its listener, tap and warner get the events of every process. Its pids are ignored. */
	const struct live_options *live;
	const struct record_options *record;
	struct family_scope scope;
	struct warner log; /* hears of each process that comes or goes */
};

struct agent;

/* What `options` points to must outlive the result. The first steps adopt the processes. */
int agent_start(const struct agent_options *options, struct agent **out, struct diag *d);
/* Watches as run_loop_run() does. A write that has failed ends the run too. */
bool agent_run(struct agent *agent, const struct run_plan *plan);
/* Lets go of every process, and ends its recording. */
void agent_stop(struct agent *agent);
/* After that: waits until all is on disk, and frees the agent. Returns any write's error. */
int agent_finish(struct agent *agent, struct diag *d);

struct agent_status {
	bool is_adopting; /* processes that it has found are still waiting for their turn */
	uint64_t process_cnt, refused_cnt;
	uint64_t used_sz, max_sz; /* of the disk budget */
	uint64_t unrecorded_cnt; /* events that came while the disk was behind */
};

struct agent_status agent_status(const struct agent *agent);
