/* CPU counters from /proc and the cgroup file system. Each source is read apart. */
#pragma once

#include "core/event.h"
#include "core/process.h"

/* Each returns false if the source cannot be read, as after the process has gone. */
bool resources_read_host(struct counter_event *out);
bool resources_read_process(const struct process *process, struct counter_event *out);
bool resources_read_thread(const struct process *process, pid_t tid, struct counter_event *out);
