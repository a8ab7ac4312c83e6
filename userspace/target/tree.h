/* The processes under a process. */
#pragma once

#include "core/process/process.h"

/* Appends every process that /proc shows. */
void tree_all(pid_list *out);
/* The id that the newest process or thread got; 0 if unknown. */
pid_t tree_newest_id(void);
/* False if there is no such process. */
bool tree_read_stat(pid_t pid, struct task_stat *out);
/*
 * Appends the children that one thread has started, oldest first. A kernel built without
 * CONFIG_PROC_CHILDREN gives those of the whole process.
 */
void tree_children_of_thread(pid_t pid, pid_t tid, pid_list *out);
/* Appends all descendants, parents before their children; `pid` itself is left out. */
void tree_descendants(pid_t pid, pid_list *out);

struct kin {
	pid_t pid, parent;
	uint64_t start_ticks;
};

typedef ARRAY_OF(struct kin) kin_list;

/* For looking again and again. Starts zeroed. */
struct tree_watch {
	kin_list known; /* by pid */
	unsigned int look_cnt;
};

void tree_watch_release(struct tree_watch *watch);
/* Appends the roots and all their descendants. Mostly reads only the new processes. */
void tree_watch_look(struct tree_watch *watch, const pid_list *roots, pid_list *out);
