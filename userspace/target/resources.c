#include "userspace/target/resources.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/file.h"
#include "core/text.h"

#define HOST_STAT_MAX_SZ MIB
#define TASK_FILE_MAX_SZ (2 * KIB)
/* Faults and I/O take CPU time, so in less than this a thread has had next to none. */
#define ACTIVITY_STEP_NS (250 * NS_PER_US)

/* The columns of a "cpu" line in /proc/stat. Later ones are stolen time, or are counted twice. */
enum {
	COLUMN_IDLE = 3,
	COLUMN_IO_WAIT,
	COLUMN_CNT = 7
};

enum task_file {
	FILE_SCHEDSTAT,
	FILE_STAT,
	FILE_IO,
	FILE_CNT
};

struct task_meter {
	const struct process *process;
	pid_t tid;
	int fds[FILE_CNT];
	struct counter_event last;
};

bool resources_read_host(struct counter_event *out)
{
	char *text = file_read_at(AT_FDCWD, "/proc/stat", HOST_STAT_MAX_SZ, NULL);
	char *cursor = (char *)file_field(text, "cpu ");

	*out = (struct counter_event){ .source = SOURCE_HOST, .has_cpu = cursor != NULL };
	for (int column = 0; cursor && column < COLUMN_CNT; column++) {
		uint64_t ns = clock_ticks_to_ns(strtoull(cursor, &cursor, 10));

		if (column == COLUMN_IO_WAIT)
			out->io_wait_ns = ns;
		else if (column != COLUMN_IDLE)
			out->cpu_ns += ns;
	}
	while (cursor && (cursor = strstr(cursor + 1, "\ncpu")))
		out->cpu_cnt++;
	free(text);
	return out->has_cpu;
}

struct task_meter *task_meter_new(const struct process *process, pid_t tid)
{
	return must_new(struct task_meter, .process = process, .tid = tid, .fds = { -1, -1, -1 });
}

void task_meter_free(struct task_meter *meter)
{
	for (size_t i = 0; meter && i < FILE_CNT; i++)
		file_close(meter->fds[i]);
	free(meter);
}

static bool read_file(struct task_meter *meter, enum task_file file, char text[TASK_FILE_MAX_SZ])
{
	static const char *const names[FILE_CNT] = { "schedstat", "stat", "io" };
	int fd = meter->fds[file];

	if (fd < 0) {
		char path[48];

		snprintf(path, sizeof(path), "task/%d/%s", meter->tid, names[file]);
		fd = openat(process_proc_fd(meter->process), meter->tid ? path : names[file],
			    O_RDONLY | O_CLOEXEC);
		if (fd < 0)
			return false;
		/* Most descriptors are left for the uses that need one. */
		if (fd < sysconf(_SC_OPEN_MAX) / 8)
			meter->fds[file] = fd;
	}

	ssize_t sz = pread(fd, text, TASK_FILE_MAX_SZ - 1, 0);

	if (meter->fds[file] < 0)
		file_close(fd);
	text[MAX(sz, 0)] = '\0';
	return sz > 0;
}

static bool read_stat(struct task_meter *meter, struct counter_event *out)
{
	char text[TASK_FILE_MAX_SZ];
	struct task_stat stat;

	if (!read_file(meter, FILE_STAT, text) || !task_stat_parse(text, &stat) ||
	    stat.state == 'Z')
		return false;
	out->minor_faults = stat.minor_faults;
	out->major_faults = stat.major_faults;
	if (!out->cpu_ns)
		out->cpu_ns = stat.user_ns + stat.system_ns;
	/* A thread's file has the RSS of the process, and the process's the delay of one thread. */
	if (meter->tid)
		out->io_wait_ns = stat.io_wait_ns;
	else
		out->rss_bytes = stat.rss_bytes;
	return true;
}

bool task_meter_read(struct task_meter *meter, struct counter_event *out)
{
	struct counter_event now = { .source = meter->tid ? SOURCE_THREAD : SOURCE_PROCESS,
				     .has_cpu = true };
	char text[TASK_FILE_MAX_SZ], *cursor;

	if (meter->tid && read_file(meter, FILE_SCHEDSTAT, text)) {
		now.cpu_ns = strtoull(text, &cursor, 10);
		now.run_queue_ns = strtoull(cursor, NULL, 10);
	}
	if (!now.cpu_ns || !meter->last.has_cpu ||
	    now.cpu_ns + now.run_queue_ns >=
		    meter->last.cpu_ns + meter->last.run_queue_ns + ACTIVITY_STEP_NS) {
		if (!read_stat(meter, &now))
			return false;
		if (read_file(meter, FILE_IO, text)) {
			now.read_bytes = file_number(text, "read_bytes:");
			now.written_bytes = file_number(text, "write_bytes:");
		}
		meter->last = now;
	}
	*out = meter->last;
	return true;
}

bool resources_read_process(const struct process *process, struct counter_event *out)
{
	struct task_meter *meter = task_meter_new(process, 0);
	bool found = task_meter_read(meter, out);

	task_meter_free(meter);
	return found;
}
