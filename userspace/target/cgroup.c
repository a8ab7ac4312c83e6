#include "userspace/target/cgroup.h"

struct cpu_cgroup *cpu_cgroup_open(const struct process *process)
{
	(void)process;
	return NULL;
}

void cpu_cgroup_free(struct cpu_cgroup *cgroup)
{
	free(cgroup);
}

bool cpu_cgroup_read(struct cpu_cgroup *cgroup, struct counter_event *out)
{
	(void)cgroup, (void)out;
	return false;
}
