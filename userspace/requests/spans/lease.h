/*
 * Asks the SDK on one thread to record. The lease is the date of that thread's `statm` in the /proc
 * that the target sees, set a little ahead of its monotonic clock. So nothing is written to its
 * memory or its files, only its own user and root can take a lease, several may hold it at once,
 * and it runs out if we are killed.
 */
#pragma once

#include "userspace/target/node_process.h"

struct lease {
	int fd; /* -1: none. The kernel keeps the date only while the file is open or cached */
	pid_t tid; /* as that /proc numbers the thread */
	int64_t clock_offset_ns;
};

/* Returns 0 or -errno. It is not held until it is renewed. */
int lease_open(const struct node_process *node, pid_t tid, struct lease *out);
/* Holds it for a few seconds more. Likewise. */
int lease_renew(const struct lease *lease);
void lease_close(struct lease *lease);
