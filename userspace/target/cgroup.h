/*
 * The cgroup that limits a process's CPU, of its own and its ancestors: the one that has lately
 * been throttled the most, else the one with the tightest quota, else its own. A looser quota may
 * be the one that throttles, since other groups draw on it too.
 */
#pragma once

#include "core/event.h"
#include "core/process/process.h"

struct cpu_cgroup;

struct cgroup_reading {
	uint64_t time_ns; /* 0: none */
	struct counter_event counters;
};

/* What else the latest reading found. */
struct cgroup_news {
	uint64_t held_ns; /* by any of the quotas, since the reading before */
	uint64_t longest_period_ns; /* 0 with no quota */
	struct cgroup_reading
		baseline; /* if the group has changed: the new one's previous reading */
};

/* NULL if no CPU controller can be seen from here. `process` must outlive the result. */
struct cpu_cgroup *cpu_cgroup_open(const struct process *process);
void cpu_cgroup_free(struct cpu_cgroup *cgroup); /* accepts NULL */
/* Notices a process that was moved, and a quota that changed. The name is borrowed. */
bool cpu_cgroup_read(struct cpu_cgroup *cgroup, struct counter_event *out);
/* Far cheaper: only the counters of the groups that cpu_cgroup_read() last found. */
bool cpu_cgroup_reread(struct cpu_cgroup *cgroup, struct counter_event *out);
const struct cgroup_news *cpu_cgroup_news(const struct cpu_cgroup *cgroup);

/*
 * Visits the folder of the process's group for a controller, and then that of each ancestor that
 * can be seen: on v1 if that has the controller, and else on v2. The descriptor is borrowed.
 */
void cgroup_visit_ancestors(const struct process *process, const char *controller,
			    void (*visit)(void *context, int dir_fd), void *context);

/* Whether the descriptor is of a cgroup file system, v1 or v2. */
bool cgroup_is_at(int fd);

/*
 * Fails unless the folder is a cgroup, or would be one if it were made. Tells whether it is there:
 * systemd removes a unit's group while the unit is stopped.
 */
int cgroup_members_check(const char *path, bool *exists, struct diag *d);
/* Appends those that loopscope's pid namespace sees. One may come twice. */
void cgroup_members_list(const char *path, pid_list *out);
