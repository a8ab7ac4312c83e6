/* Resource counters from /proc. Each source is read apart. */
#pragma once

#include "core/event.h"
#include "core/process/process.h"

/* Every read returns false if the source cannot be read, as after the process has gone. */
bool resources_read_host(struct counter_event *out);
bool resources_read_process(const struct process *process, struct counter_event *out);

/* Reads one thread or process again and again, through descriptors that it keeps open. */
struct task_meter;

/* A `tid` of 0 is the whole process, which must outlive the result. */
struct task_meter *task_meter_new(const struct process *process, pid_t tid);
void task_meter_free(struct task_meter *meter); /* accepts NULL */
/* A thread that has hardly run costs one short read, and gives its last reading. Sets no role. */
bool task_meter_read(struct task_meter *meter, struct counter_event *out);
