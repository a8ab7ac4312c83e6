/* The entry probes in one process: on its polls, around its collections, and on its plaintext. */
#pragma once

#include "userspace/capture/ebpf/program.h"
#include "userspace/capture/ebpf/requests/landmarks.h"

#define POLL_FUNCTION_CNT 2
#define GC_PROBE_CNT 3
#define PROBE_GROUP_MAX 32

/* All zeroes is none. */
struct probes {
	struct hook polls[POLL_FUNCTION_CNT];
	struct hook gc[GC_PROBE_CNT];
	struct hook parse, encrypt;
	struct hook out_of_memory, worker_full;
};

/* On functions at link-time addresses; see program_groups_probes(). False with errno set. */
bool probe_attach_all(struct program *program, enum probe_handler handler,
		      const struct node_process *node, const struct module *module,
		      const uint64_t *functions, size_t cnt, struct hook *out);

int probes_attach_polls(struct probes *probes, struct program *program,
			const struct node_process *node, struct diag *d);
void probes_detach_polls(struct probes *probes, struct program *program);
/* False, with errno set, if this build's collections cannot be probed. */
bool probes_attach_gc(struct probes *probes, struct program *program,
		      const struct node_process *node);
void probes_detach_gc(struct probes *probes, struct program *program);
/* Likewise if HTTP under TLS cannot be seen in this build. */
bool probes_attach_plaintext(struct probes *probes, struct program *program,
			     const struct node_process *node);
/* The probe on the HTTP parser, which plain HTTP also hits. */
bool probes_attach_parser(struct probes *probes, struct program *program,
			  const struct node_process *node);
void probes_detach_plaintext(struct probes *probes, struct program *program);
/* Places those that this loop needs, once. Returns whether they are there. */
bool probes_attach_exhaustion(struct probes *probes, struct program *program,
			      const struct watched_loop *loop);
void probes_detach_exhaustion(struct probes *probes, struct program *program);

/* The probes that follow its asynchronous operations. All zeroes is none. */
typedef ARRAY_OF(struct hook) io_probes;

/*
 * Warns of operations that cannot be followed in this build, and gives the addresses for the rest.
 * Fails only for lack of descriptors or memory.
 */
int io_probes_attach(io_probes *probes, struct program *program,
		     const struct watched_process *process, struct landmarks *out);
/* Only once the probe on `new URL()` has been hit. */
void io_probes_detach_url(io_probes *probes, struct program *program);
void io_probes_detach(io_probes *probes, struct program *program);
