/* The processes under a process. */
#pragma once

#include "core/process.h"

/* Appends every process that /proc shows. */
void tree_all(pid_list *out);
/* False if there is no such process. */
bool tree_read_stat(pid_t pid, struct task_stat *out);
/*
 * Appends the children that one thread has started, oldest first. A kernel built without
 * CONFIG_PROC_CHILDREN gives those of the whole process.
 */
void tree_children_of_thread(pid_t pid, pid_t tid, pid_list *out);
/* Appends all descendants, parents before their children; `pid` itself is left out. */
void tree_descendants(pid_t pid, pid_list *out);

/* For looking again and again. Starts zeroed; the caller frees `strangers`. */
struct tree_watch {
	pid_list strangers; /* sorted; known to be under none of the roots */
	unsigned int look_cnt;
};

/* Appends the roots and all their descendants. Reads little more than the processes that are new.
 */
void tree_watch_look(struct tree_watch *watch, const pid_list *roots, pid_list *out);
