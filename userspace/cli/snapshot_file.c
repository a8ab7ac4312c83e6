#include "userspace/cli/snapshot_file.h"

#include <stdio.h>
#include <unistd.h>

#include "userspace/cli/commands.h"
#include "userspace/cli/console.h"

/* Where each call is a line of a log. */
#define LOGGED_PROGRESS_INTERVAL_NS (5 * NS_PER_S)

static double in_mb(uint64_t bytes)
{
	return (double)bytes / (double)MIB;
}

static bool begin(struct snapshot_file *file)
{
	if (output_file_begin(&file->output, &file->failure))
		return false;
	fprintf(stderr,
		"Taking a snapshot of a heap of %.0f MB. The process is paused until it is "
		"written, and may need up to 40 times that memory.\n",
		in_mb(file->progress.heap_bytes));
	return true;
}

static void show_progress(struct snapshot_file *file)
{
	const struct snapshot_progress *progress = &file->progress;
	bool on_terminal = isatty(STDERR_FILENO);

	if (!on_terminal && progress->elapsed_ns < file->logged_ns + LOGGED_PROGRESS_INTERVAL_NS)
		return;
	file->logged_ns = progress->elapsed_ns;
	print_progress("  %.0f s: %.0f%% of the heap walked, %.0f MB written%c",
		       ns_to_ms(progress->elapsed_ns) / 1000,
		       100 * (double)progress->walked_cnt / (double)MAX(progress->object_cnt, 1),
		       in_mb(progress->written_bytes), on_terminal ? '\r' : '\n');
}

static bool hear_progress(void *context, const struct snapshot_progress *progress)
{
	struct snapshot_file *file = context;

	file->progress = *progress;
	if (stops_forget(file->stop_fd))
		return false;
	if (!progress->elapsed_ns)
		return begin(file);
	show_progress(file);
	return true;
}

int snapshot_file_take(struct snapshot_file *file, struct live *live, int stop_fd, struct diag *d)
{
	file->stop_fd = stop_fd;

	int err = live_take_snapshot(live, fileno(file->output.stream),
				     (struct snapshot_listener){ hear_progress, file }, d);

	if (isatty(STDERR_FILENO))
		print_progress("%60s\r", "");
	if (*file->failure.message)
		*d = file->failure;
	err = err ?: output_file_finish(&file->output, d);
	if (err)
		return err;
	fputs("Heap snapshot saved to ", stderr);
	terminal_put(stderr, file->output.path);
	fprintf(stderr, " (%.1f MB); loopscope paused the process for up to %.1f s.\n",
		in_mb(file->progress.written_bytes), ns_to_ms(file->progress.elapsed_ns) / 1000);
	return 0;
}
