/* The memory cgroup of a process: the limit that it would reach first, and the OOM kills in it. */
#pragma once

#include "core/process/process.h"

struct cgroup_memory {
	uint64_t limit_bytes; /* 0: none */
	uint64_t used_bytes; /* without the cached files that the kernel would drop sooner than kill
			      */
};

/* Of the group whose folder this is, v1 or v2. */
struct cgroup_memory cgroup_memory_at(int dir_fd);
/* UINT64_MAX if there is no limit. */
uint64_t cgroup_memory_room(struct cgroup_memory memory);

/* Where the kernel has counted an OOM kill in the last seconds. */
enum recent_kill {
	KILL_NONE,
	KILL_IN_CGROUP,
	KILL_ON_HOST, /* the group's count could not be read */
};

struct memory_cgroup;

/* `process` must outlive the result. */
struct memory_cgroup *memory_cgroup_new(const struct process *process);
void memory_cgroup_free(struct memory_cgroup *cgroup); /* accepts NULL */
/* Notices a process that was moved, and in time a new limit. Returns whether it was moved. */
bool memory_cgroup_follow(struct memory_cgroup *cgroup);
struct cgroup_memory memory_cgroup_read(const struct memory_cgroup *cgroup);
/* How many processes of its group the kernel has killed. False if that cannot be read. */
bool memory_cgroup_kill_cnt(const struct memory_cgroup *cgroup, uint64_t *out);
bool host_oom_kill_cnt(uint64_t *out);
