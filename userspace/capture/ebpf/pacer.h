/*
 * Sets each thread's sampling rate. A BPF program cannot change a perf event's period, so it asks
 * user space. A separate thread answers, because naming stacks can outlast a stall.
 */
#pragma once

#include "userspace/capture/ebpf/program.h"
#include "userspace/capture/engine.h"

struct pacer;

/* `program` must outlive the result. */
int pacer_start(struct program *program, const struct engine_options *options, struct pacer **out,
		struct diag *d);
void pacer_stop(struct pacer *pacer); /* accepts NULL; after its threads have been removed */

/* Starts the ticks of the thread that has this slot. They come only while it is on a CPU. */
int pacer_add(struct pacer *pacer, uint32_t index, pid_t tid, struct diag *d);
void pacer_remove(struct pacer *pacer, uint32_t index);
