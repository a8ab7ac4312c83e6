/* The file of --heap-snapshot, and the progress that is shown while it is written. */
#pragma once

#include "userspace/run/live.h"

struct snapshot_file;

/* Checks the file early. An existing one keeps its contents until the snapshot begins. */
int snapshot_file_open(const char *path, struct snapshot_file **out, struct diag *d);
/* Gives up if `stop_fd` becomes readable. */
int snapshot_file_take(struct snapshot_file *file, struct live *live, int stop_fd, struct diag *d);
/* Removes a file that would be left empty or cut short. Accepts NULL. */
void snapshot_file_free(struct snapshot_file *file);
