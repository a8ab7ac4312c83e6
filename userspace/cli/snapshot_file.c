#include "userspace/cli/snapshot_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/file.h"
#include "userspace/cli/stops.h"
#include "userspace/report/render.h"

/* A snapshot holds every secret that the process has. */
#define SNAPSHOT_MODE 0600
/* Where each call is a line of a log. */
#define LOGGED_PROGRESS_INTERVAL_NS (5 * NS_PER_S)

struct snapshot_file {
	const char *path;
	int fd, stop_fd;
	bool worthless; /* we have made or emptied it, and it is not whole */
	struct snapshot_progress progress;
	uint64_t logged_ns;
};

int snapshot_file_open(const char *path, struct snapshot_file **out, struct diag *d)
{
	struct snapshot_file file = { .path = path };

	file.fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, SNAPSHOT_MODE);
	file.worthless = file.fd >= 0;
	if (file.fd < 0 && errno == EEXIST)
		file.fd = open(path, O_WRONLY | O_CLOEXEC);
	if (file.fd < 0)
		return diag_fail(
			d, -errno,
			"cannot write the heap snapshot to '%.200s': %s; give another file", path,
			strerror(errno));
	*out = must_copy(&file, sizeof(file));
	return 0;
}

static double in_mb(uint64_t bytes)
{
	return (double)bytes / (double)MIB;
}

static void begin(struct snapshot_file *file)
{
	struct stat status;

	/* A pipe or a device can be neither emptied nor removed. */
	if (!ftruncate(file->fd, 0) && !lstat(file->path, &status))
		file->worthless = S_ISREG(status.st_mode);
	fprintf(stderr,
		"Taking a snapshot of a heap of %.0f MB. The process is paused until it is "
		"written, "
		"and may need several times that memory.\n",
		in_mb(file->progress.heap_bytes));
}

static void show_progress(struct snapshot_file *file)
{
	const struct snapshot_progress *progress = &file->progress;
	bool on_terminal = isatty(STDERR_FILENO);

	if (!on_terminal && progress->elapsed_ns < file->logged_ns + LOGGED_PROGRESS_INTERVAL_NS)
		return;
	file->logged_ns = progress->elapsed_ns;
	fprintf(stderr, "  %.0f s: %.0f%% of the heap walked, %.0f MB written%c",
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
	(progress->elapsed_ns ? show_progress : begin)(file);
	return true;
}

int snapshot_file_take(struct snapshot_file *file, struct live *live, int stop_fd, struct diag *d)
{
	file->stop_fd = stop_fd;

	int err = live_take_snapshot(live, file->fd,
				     (struct snapshot_listener){ hear_progress, file }, d);

	if (isatty(STDERR_FILENO))
		fprintf(stderr, "%60s\r", "");
	if (err)
		return err;
	file->worthless = false;
	fputs("Heap snapshot saved to ", stderr);
	terminal_put(stderr, file->path);
	fprintf(stderr, " (%.1f MB); loopscope paused the process for up to %.1f s.\n",
		in_mb(file->progress.written_bytes), ns_to_ms(file->progress.elapsed_ns) / 1000);
	return 0;
}

void snapshot_file_free(struct snapshot_file *file)
{
	if (!file)
		return;
	if (file->worthless)
		unlink(file->path);
	file_close(file->fd);
	free(file);
}
