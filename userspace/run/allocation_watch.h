/* Samples a process's allocations on a thread of its own, while the caller does something else. */
#pragma once

#include "userspace/analysis/memory/allocation_report.h"

struct allocation_watch;

/* Fails, saying why, without the rights for eBPF, or for a Node.js that is stripped. */
int allocation_watch_start(pid_t pid, struct allocation_watch **out, struct diag *d);
/* Takes the probes away. The result, and its frames, last until the watch is freed. */
const struct allocation_report *allocation_watch_stop(struct allocation_watch *watch);
void allocation_watch_free(struct allocation_watch *watch); /* accepts NULL */
