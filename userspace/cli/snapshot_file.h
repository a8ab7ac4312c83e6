/* The file of --heap-snapshot, and the progress that is shown while it is written. */
#pragma once

#include "userspace/cli/output_file.h"
#include "userspace/run/live.h"

/* Open `output` before the run, and abandon it at the end. The rest starts as zeroes. */
struct snapshot_file {
	struct output_file output;
	int stop_fd;
	struct diag failure; /* of beginning it */
	struct snapshot_progress progress;
	uint64_t logged_ns;
};

/* Gives up if `stop_fd` becomes readable. */
int snapshot_file_take(struct snapshot_file *file, struct live *live, int stop_fd, struct diag *d);
