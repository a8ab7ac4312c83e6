/* Attaches to each Node process of a program that loopscope starts, before its first line runs. */
#pragma once

#include "userspace/capture/tracker.h"
#include "userspace/target/launch.h"

struct startup;

struct startup_setting {
	struct tracker *tracker;
	struct elf_cache *cache;
	const struct naming *naming;
	bool engine_traces; /* a process can have only one tracer */
};

/* Runs the program. What the setting points to must outlive the result. */
int startup_begin(struct launch *launch, const struct startup_setting *setting,
		  struct startup **out, struct diag *d);
void startup_free(struct startup *startup); /* accepts NULL */

/* Readable when a step is due; may be -1. Borrowed. */
int startup_fd(const struct startup *startup);
/* Hands the tracker the processes that are ready. Returns false once the start-up is over. */
bool startup_step(struct startup *startup);
/* Whether a Node process is on its way to its first line. Nothing else should attach to it. */
bool startup_awaits_process(const struct startup *startup);
/* Whether a script may be about to end, and to take the names of its frames with it. */
bool startup_needs_quick_drains(const struct startup *startup);
