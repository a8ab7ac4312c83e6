#include "userspace/target/thread_facts.h"

#include <sched.h>

#include "core/clock.h"
#include "core/file.h"
#include "core/mask/mask.h"

/* A kernel without CONFIG_SCHED_INFO has only the ticks. */
static void read_times(const struct process *process, pid_t tid, struct thread_usage *usage)
{
	char *text = process_thread_file(process, tid, "schedstat"), *cursor = text;

	if (text) {
		usage->cpu_ns = strtoull(cursor, &cursor, 10);
		usage->run_queue_ns = strtoull(cursor, NULL, 10);
	}
	if (!usage->cpu_ns)
		usage->cpu_ns = usage->user_ns + usage->system_ns;
	free(text);
}

bool thread_facts_read(const struct process *process, pid_t tid, struct thread_facts *out)
{
	struct task_stat stat;

	if (!process_thread_stat(process, tid, &stat) || stat.state == 'Z')
		return false;
	*out = (struct thread_facts){
		.tid = tid,
		.state = stat.state,
		.start_ticks = stat.start_ticks,
		.start_wall_ns = clock_wall_of_ticks(stat.start_ticks),
		.usage = { .user_ns = stat.user_ns, .system_ns = stat.system_ns },
	};
	mask_copy(MASK_NAME, out->name, sizeof(out->name), stat.name);
	read_times(process, tid, &out->usage);

	char *status = process_thread_file(process, tid, "status");
	bool is_there = status != NULL;

	out->usage.voluntary_switches = file_number(status, "voluntary_ctxt_switches:");
	out->usage.involuntary_switches = file_number(status, "nonvoluntary_ctxt_switches:");
	free(status);
	return is_there;
}

unsigned int process_cpu_cnt(const struct process *process)
{
	cpu_set_t allowed;

	if (sched_getaffinity(process_pid(process), sizeof(allowed), &allowed))
		return 0;
	return (unsigned int)CPU_COUNT(&allowed);
}
