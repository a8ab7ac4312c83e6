/*
 * Sets each thread's sampling rate. The kernel's own tick is enough for ordinary turns. A long one
 * gets a faster timer on its CPU, which a BPF program cannot start, so it asks user space. A
 * separate thread answers, because naming stacks can outlast a stall.
 */
#pragma once

#include "userspace/capture/ebpf/program.h"
#include "userspace/capture/engine.h"

struct pacer;

/* `program` must outlive the result. */
int pacer_start(struct program *program, const struct engine_options *options, struct pacer **out,
		struct diag *d);
void pacer_stop(struct pacer *pacer); /* accepts NULL; after its threads have been removed */

/* For the thread that has this slot. */
int pacer_add(struct pacer *pacer, uint32_t index, pid_t tid, struct diag *d);
void pacer_remove(struct pacer *pacer, uint32_t index);

/* Returns 0, or the errno with which the kernel refuses a timer. */
int pacer_try_timer(void);
