/* The container that a process runs in, as far as /proc tells. No runtime is asked. */
#pragma once

#include "core/facts/process_listing.h"

void container_identify(const struct process *process, struct container *out);
/* The innermost container id in the text of /proc/PID/cgroup. False if there is none. */
bool container_id_in(const char *cgroups, char out[CONTAINER_ID_SZ]);
