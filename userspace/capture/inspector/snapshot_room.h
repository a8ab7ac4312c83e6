/* Whether there is memory for a heap snapshot. Without it, the kernel kills the process or another.
 */
#pragma once

#include "cdp/session.h"
#include "core/process/process.h"

/* Fails with -ENOMEM if it may not fit. `process` is NULL if only the port is known. */
int snapshot_room_check(struct cdp_session *session, const struct process *process, struct diag *d);
/* What the group of this folder, v1 or v2, can still be charged; UINT64_MAX if it has no limit. */
uint64_t snapshot_room_in_cgroup(int dir_fd);
