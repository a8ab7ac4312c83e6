/* Lists the Node.js processes. It reads /proc, and no process's memory. */
#pragma once

#include "core/facts/process_listing.h"

/*
 * Those at or under `root`, or with 0 all that /proc shows. Takes half a second if there are any,
 * to measure their CPU. Fails only for a `root` that is no running process.
 */
int process_list_take(pid_t root, struct process_listing *out, struct diag *d);
void process_list_release(struct process_listing *listing);

void container_identify(const struct process *process, struct container *out);
/* Leaves `out` alone unless it has an /etc/hostname. */
void container_read_hostname(const struct process *process, char out[CONTAINER_HOSTNAME_SZ]);
/* The innermost container id in the text of /proc/PID/cgroup. False if there is none. */
bool container_id_in(const char *cgroups, char out[CONTAINER_ID_SZ]);
