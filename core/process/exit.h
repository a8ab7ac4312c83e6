/* How a process that is no child of ours has ended. */
#pragma once

#include "core/event.h"
#include "core/process/process.h"

/* From a status as waitpid() gives it. */
struct exit_event exit_of_wait_status(int status);
/*
 * Unknown while it lives. Before Linux 6.15 it is also unknown once its parent has reaped it, so
 * ask as soon as it is dying.
 */
struct exit_event process_exit_read(const struct process *process);
