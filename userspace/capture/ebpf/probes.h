/* The entry probes in one process: on its polls, and around its collections. */
#pragma once

#include "userspace/capture/ebpf/program.h"
#include "userspace/target/node_process.h"

#define POLL_FUNCTION_CNT 2
#define GC_PROBE_CNT 3

/* All zeroes is none. */
struct probes {
	struct hook polls[POLL_FUNCTION_CNT];
	struct hook gc[GC_PROBE_CNT];
};

int probes_attach_polls(struct probes *probes, struct program *program,
			const struct node_process *node, struct diag *d);
void probes_detach_polls(struct probes *probes, struct program *program);
/* False if this build's collections cannot be probed. */
bool probes_attach_gc(struct probes *probes, struct program *program,
		      const struct node_process *node);
void probes_detach_gc(struct probes *probes, struct program *program);
