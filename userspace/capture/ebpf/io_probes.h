/* The entry probes by which one process's asynchronous operations are followed. */
#pragma once

#include "userspace/capture/ebpf/program.h"
#include "userspace/capture/ebpf/requests/landmarks.h"

/* All zeroes is none. */
typedef ARRAY_OF(struct hook) io_probes;

/*
 * Warns of operations that cannot be followed in this build, and gives the addresses for the rest.
 * Fails only for lack of descriptors or memory.
 */
int io_probes_attach(io_probes *probes, struct program *program,
		     const struct watched_process *process, struct landmarks *out);
void io_probes_detach(io_probes *probes, struct program *program);
