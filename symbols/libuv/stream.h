/* Finds a libuv stream within the object of Node's that embeds it. */
#pragma once

#include "core/process/process.h"

/* The descriptor of the TCP socket or pipe in the object at `owner`; -1 if it has none. */
int stream_fd_of_owner(const struct process *process, uint64_t owner);
