#include "userspace/target/resources.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/file.h"
#include "core/text.h"

#define HOST_STAT_MAX_SZ MIB

/* The columns of a "cpu" line in /proc/stat. Later ones are stolen time, or are counted twice. */
enum {
	COLUMN_IDLE = 3,
	COLUMN_IO_WAIT,
	COLUMN_CNT = 7
};

bool resources_read_host(struct counter_event *out)
{
	char *text = file_read_at(AT_FDCWD, "/proc/stat", HOST_STAT_MAX_SZ, NULL);
	char *cursor = (char *)file_field(text, "cpu ");

	*out = (struct counter_event){ .source = SOURCE_HOST, .has_cpu = cursor != NULL };
	for (int column = 0; cursor && column < COLUMN_CNT; column++) {
		uint64_t ticks = strtoull(cursor, &cursor, 10);

		if (column != COLUMN_IDLE && column != COLUMN_IO_WAIT)
			out->cpu_ns += ticks * (NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK));
	}
	while (cursor && (cursor = strstr(cursor + 1, "\ncpu")))
		out->cpu_cnt++;
	free(text);
	return out->has_cpu;
}

static bool read_task(const struct process *process, const char *path, enum resource_source source,
		      struct counter_event *out)
{
	struct task_stat stat;

	if (!task_stat_read(process_proc_fd(process), path, &stat) || stat.state == 'Z')
		return false;
	*out = (struct counter_event){ .source = source,
				       .has_cpu = true,
				       .cpu_ns = stat.user_ns + stat.system_ns,
				       .rss_bytes = source == SOURCE_PROCESS ? stat.rss_bytes : 0 };
	return true;
}

bool resources_read_process(const struct process *process, struct counter_event *out)
{
	return read_task(process, "stat", SOURCE_PROCESS, out);
}

bool resources_read_thread(const struct process *process, pid_t tid, struct counter_event *out)
{
	char path[32];

	snprintf(path, sizeof(path), "task/%d/stat", tid);
	return read_task(process, path, SOURCE_THREAD, out);
}
