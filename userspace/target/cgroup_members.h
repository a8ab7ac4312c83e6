/* The processes of a cgroup and of the groups below it, v1 or v2, by its folder. */
#pragma once

#include "core/process/process.h"

/*
 * Fails unless the folder is a cgroup, or would be one if it were made. Tells whether it is there:
 * systemd removes a unit's group while the unit is stopped.
 */
int cgroup_members_check(const char *path, bool *exists, struct diag *d);
/* Appends those that loopscope's pid namespace sees. One may come twice. */
void cgroup_members_list(const char *path, pid_list *out);
