/* A process that has been shown to be Node.js: by its symbols, whatever it is called. */
#pragma once

#include "symbols/elf/modules.h"

#define NODE_TITLE_SZ 160

struct node_process {
	struct process *process;
	struct modules *modules;
	const struct module *node; /* holds Node and V8: the executable, or libnode.so */
	const struct module *libuv;
	char version[24]; /* empty if unknown */
	char title[NODE_TITLE_SZ];
	int64_t clock_offset_ns; /* its CLOCK_MONOTONIC minus the host's */
	uint64_t stack_start; /* of the main thread; an exec changes it */
	bool is_at_first_line; /* it was held there for the attach: no turn is older than that */
};

/*
 * A cheap first test: Node always has helper threads. It also rules out a child between fork and
 * exec, which is a copy of its parent but never runs the loop.
 */
static inline bool node_process_possible(const struct task_stat *stat)
{
	return stat->thread_cnt > 1 && !stat->exiting;
}

/*
 * Only reads /proc. Fails with -ENOEXEC for a process that is not Node, and -EACCES without the
 * right to look. `cache` must outlive the result.
 */
int node_process_open(pid_t pid, struct elf_cache *cache, struct node_process **out,
		      struct diag *d);
void node_process_free(struct node_process *node); /* accepts NULL */

/* 0, or -ENOEXEC for loopscope's own pid: pid 1 of a container that shares no processes. */
int node_process_fail_if_self(pid_t pid, struct diag *d);
/* Says that no Node is at or under `root`, and returns -ENOEXEC. */
int node_process_fail_tree(pid_t root, struct diag *d);

/* Its command line, or else its name, as one line of valid UTF-8. */
void process_title(const struct process *process, char out[NODE_TITLE_SZ]);
