#pragma once

#include "core/event.h"

/* A process that has none is named after the script or program in its title. The caller frees it.
 */
char *service_of(const struct process_event *process);
