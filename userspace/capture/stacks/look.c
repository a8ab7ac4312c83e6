#include "userspace/capture/stacks/look.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/file.h"
#include "symbols/libuv/loop.h"
#include "userspace/capture/stacks/poll_counter.h"
#include "userspace/target/thread.h"

/* A reading that took longer cannot be dated, and is repeated. */
#define READING_MAX_NS (300 * NS_PER_US)
#define READING_ATTEMPT_CNT 3

struct loop_reader {
	const struct node_process *node;
	struct node_loop loop;
	pid_t tid;
	int task_fd, schedule_fd;
	struct poll_counter counter;
	struct freezer freezer;
	struct look last;
	char last_letter; /* of its state, as /proc has it */
};

int loop_reader_open(const struct watched_loop *loop, struct loop_reader **out, struct diag *d)
{
	const struct process *process = loop_process(loop);
	char path[32];

	if (!loop_times_its_polls(process, loop->node_loop.fields_address))
		return diag_fail(d, -EAGAIN,
				 "libuv does not time the polls of thread %d, which the ptrace "
				 "engine needs; use --engine ebpf",
				 loop->tid);
	snprintf(path, sizeof(path), "task/%d", loop->tid);

	int task_fd = openat(process_proc_fd(process), path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (task_fd < 0)
		return diag_fail(d, -ESRCH, "thread %d exited during the attach", loop->tid);

	struct loop_reader reader = {
		.node = loop->owner->node,
		.loop = loop->node_loop,
		.tid = loop->tid,
		.task_fd = task_fd,
		.schedule_fd = openat(task_fd, "schedstat", O_RDONLY | O_CLOEXEC),
	};

	*out = must_copy(&reader, sizeof(reader));
	return 0;
}

void loop_reader_free(struct loop_reader *reader)
{
	if (!reader)
		return;
	freezer_release(&reader->freezer);
	file_close(reader->schedule_fd);
	file_close(reader->task_fd);
	free(reader);
}

static uint64_t on_common_clock(const struct loop_reader *reader, uint64_t target_ns)
{
	return target_ns ? target_ns - (uint64_t)reader->node->clock_offset_ns : 0;
}

static bool read_libuv(struct loop_reader *reader, const struct capture_subject *subject,
		       struct look *look)
{
	const struct process *process = reader->node->process;
	bool counts = reader->loop.count_address;
	struct poll_times times;
	uint64_t clock_ms;

	for (int attempt = 0; attempt < READING_ATTEMPT_CNT; attempt++) {
		look->time_ns = clock_now_ns();
		if (!loop_read_poll_times(process, reader->loop.fields_address, &times,
					  counts ? &look->iteration_cnt : NULL) ||
		    !process_read(process, reader->loop.time_address, &clock_ms, sizeof(clock_ms)))
			return false;
		if (clock_now_ns() < look->time_ns + READING_MAX_NS)
			break;
	}
	look->clock_ns = on_common_clock(reader, clock_ms * NS_PER_MS);
	look->poll_entry_ns = on_common_clock(reader, times.entry_ns);
	look->idle_ns = times.idle_ns;
	if (!counts)
		look->iteration_cnt =
			poll_counter_update(&reader->counter, process, subject, clock_ms, look);
	look->is_poll_guessed = reader->counter.has_guessed;
	return true;
}

struct scheduler_totals loop_reader_schedule(const struct loop_reader *reader)
{
	char text[80] = "", *cursor = text;
	struct scheduler_totals schedule = { 0 };

	if (pread(reader->schedule_fd, text, sizeof(text) - 1, 0) > 0) {
		schedule.cpu_ns = strtoull(cursor, &cursor, 10);
		schedule.queued_ns = strtoull(cursor, &cursor, 10);
		schedule.run_cnt = strtoull(cursor, &cursor, 10);
	}
	return schedule;
}

static bool read_state(struct loop_reader *reader, bool has_run, struct look *look)
{
	struct task_stat stat;

	if (!task_stat_read(reader->task_fd, "stat", &stat) || stat.state == 'Z' ||
	    stat.state == 'X' || task_is_dying(&stat))
		return false;
	look->major_faults = stat.major_faults;
	if (stat.state == 'R')
		look->state = RUN_ACTIVE;
	else if (stat.state == 'T')
		look->state = RUN_STOPPED_BY_SIGNAL;
	else if (stat.state == 't')
		look->state = RUN_STOPPED_BY_DEBUGGER;
	else if (has_run || stat.state != reader->last_letter
			 ? thread_is_frozen(reader->node->process, reader->tid, stat.state,
					    &reader->freezer)
			 : reader->last.state == RUN_FROZEN)
		look->state = RUN_FROZEN;
	else
		look->state = stat.state == 'S' ? RUN_ASLEEP : RUN_UNINTERRUPTIBLE;
	reader->last_letter = stat.state;
	return true;
}

bool loop_reader_look(struct loop_reader *reader, const struct capture_subject *subject,
		      struct look *out)
{
	const struct look *last = &reader->last;

	*out = *last;
	if (!read_libuv(reader, subject, out))
		return false;
	out->schedule = loop_reader_schedule(reader);

	bool has_run = !out->schedule.run_cnt || out->schedule.run_cnt != last->schedule.run_cnt;
	bool still_idle = !has_run && out->poll_entry_ns && last->state == RUN_ASLEEP;

	if (!still_idle && !read_state(reader, has_run, out))
		return false;
	reader->last = *out;
	return true;
}
