/* Finds the Node processes that appear under some processes, in a cgroup, or on the whole host. */
#pragma once

#include "userspace/capture/tracker.h"

/* Where to look. One of the three is set. */
struct family_scope {
	pid_list roots;
	const char *cgroup_path;
	bool whole_host;
};

struct family_setting {
	const struct tracker *tracker;
	struct elf_cache *cache;
	/* Hands the process to that tracker. Takes `node`, and fails, as tracker_add() does. */
	int (*adopt)(void *context, struct node_process *node, struct diag *d);
	void *context;
	const struct warner *warner;
	const char *noun; /* for a warning: "a child" */
};

struct family;

/* What the arguments point to, but for the roots, must outlive the result. */
struct family *family_new(struct family_scope scope, struct family_setting setting);
void family_free(struct family *family); /* accepts NULL */

/*
 * Looks for new ones, unless it has only just done so. Returns false if the deadline has left some
 * for the next call.
 */
bool family_adopt(struct family *family, uint64_t deadline_ns);
/* Sends the remaining time in which some processes were not watched. */
void family_finish(struct family *family);
/* Whether more processes may still appear. */
bool family_lives(const struct family *family);
/* The processes that are there, and could not be examined or watched. */
size_t family_refused_cnt(const struct family *family);
void family_list_refused(const struct family *family,
			 void (*note)(void *context, pid_t pid, const char *why), void *context);

/*
 * A Node.js child of `pid`, perhaps behind a shell, that is not among `watched`; 0 if none is found
 * among the first few.
 */
pid_t family_find_unwatched(pid_t pid, const pid_list *watched, struct elf_cache *cache);
