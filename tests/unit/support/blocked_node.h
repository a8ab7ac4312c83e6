/* A real Node that prints a line, and then sleeps in a read until it is let go: see block.js. */
#pragma once

#include "tests/unit/support/official_node.h"
#include "userspace/capture/stacks/thread_stacks.h"

struct blocked_node {
	struct node_child child;
	char *line; /* the last that it printed */
	size_t line_sz;
	struct naming naming;
	struct warner warner;
	warning_list warnings;
	struct thread_stacks *stacks;
	const struct watched_loop *loop;
};

/* `args` ends with NULL. `out` must stay where it is. */
void blocked_node_start(const char *version, const char *const args[], struct blocked_node *out);
/* Lets it go on to its next stop. False once it has ended. */
bool blocked_node_next(struct blocked_node *node);
void blocked_node_stop(struct blocked_node *node);

/* As a dump sees it. Valid until the next call. */
struct activity blocked_node_look(struct blocked_node *node);
void blocked_node_copy_job(struct blocked_node *node, struct job_copy *out);
