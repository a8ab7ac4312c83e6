/* The entry probes by which one process's asynchronous operations are followed. */
#pragma once

#include "userspace/capture/ebpf/program.h"
#include "userspace/capture/ebpf/requests/landmarks.h"

/* All zeroes is none. */
typedef ARRAY_OF(struct hook) io_probes;

/*
 * Warns of what this build does not let be followed, and gives the landmarks of the rest. Fails
 * only for a shortage.
 */
int io_probes_attach(io_probes *probes, struct program *program,
		     const struct watched_process *process, struct landmarks *out);
void io_probes_detach(io_probes *probes, struct program *program);
