#include "userspace/target/thread_facts.h"

#include <sched.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/file.h"
#include "core/text.h"

#define FUTEX_TIMEOUT_POSITION 4

static char *read_task_file(const struct process *process, pid_t tid, const char *name)
{
	char path[48];

	snprintf(path, sizeof(path), "task/%d/%s", tid, name);
	return file_read_at(process_proc_fd(process), path, MIB, NULL);
}

static uint64_t wall_time_of(uint64_t ticks_after_boot)
{
	uint64_t tick_ns = NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK);
	struct timespec uptime = { 0 };

	clock_gettime(CLOCK_BOOTTIME, &uptime);
	return clock_wall_ns() - (uint64_t)uptime.tv_sec * NS_PER_S - (uint64_t)uptime.tv_nsec +
	       ticks_after_boot * tick_ns;
}

/* A kernel without CONFIG_SCHED_INFO has only the ticks. */
static void read_times(const struct process *process, pid_t tid, struct thread_usage *usage)
{
	char *text = read_task_file(process, tid, "schedstat"), *cursor = text;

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
	char path[32];

	snprintf(path, sizeof(path), "task/%d/stat", tid);
	if (!task_stat_read(process_proc_fd(process), path, &stat) || stat.state == 'Z')
		return false;
	*out = (struct thread_facts){
		.tid = tid,
		.state = stat.state,
		.start_ticks = stat.start_ticks,
		.start_wall_ns = wall_time_of(stat.start_ticks),
		.usage = { .user_ns = stat.user_ns, .system_ns = stat.system_ns },
	};
	text_copy_valid(out->name, sizeof(out->name), stat.name);
	read_times(process, tid, &out->usage);

	char *status = read_task_file(process, tid, "status");
	bool is_there = status != NULL;

	out->usage.voluntary_switches = file_number(status, "voluntary_ctxt_switches:");
	out->usage.involuntary_switches = file_number(status, "nonvoluntary_ctxt_switches:");
	free(status);
	return is_there;
}

bool thread_futex_is_timed(const struct process *process, pid_t tid)
{
	char *text = read_task_file(process, tid, "syscall"), *cursor = text;
	bool is_futex = text && strtol(text, &cursor, 10) == SYS_futex;
	uint64_t argument = 0;

	for (int i = 0; is_futex && i < FUTEX_TIMEOUT_POSITION; i++)
		argument = strtoull(cursor, &cursor, 16);
	free(text);
	return argument != 0;
}

unsigned int process_cpu_cnt(const struct process *process)
{
	cpu_set_t allowed;

	if (sched_getaffinity(process_pid(process), sizeof(allowed), &allowed))
		return 0;
	return (unsigned int)CPU_COUNT(&allowed);
}
