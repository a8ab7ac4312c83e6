/* The cgroup that limits a process's CPU: the ancestor with the tightest quota, else its own. */
#pragma once

#include "core/event.h"
#include "core/process.h"

struct cpu_cgroup;

/* NULL if no CPU controller can be seen from here. `process` must outlive the result. */
struct cpu_cgroup *cpu_cgroup_open(const struct process *process);
void cpu_cgroup_free(struct cpu_cgroup *cgroup); /* accepts NULL */
/* Notices a process that was moved, and a quota that changed. The name is borrowed. */
bool cpu_cgroup_read(struct cpu_cgroup *cgroup, struct counter_event *out);
/* Far cheaper: only the counters of the group that cpu_cgroup_read() last found. */
bool cpu_cgroup_reread(struct cpu_cgroup *cgroup, struct counter_event *out);

/* Whether the descriptor is of a cgroup file system, v1 or v2. */
bool cgroup_is_at(int fd);
