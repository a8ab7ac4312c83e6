/* The way into one process's inspector: opened if need be, and then left as it was found. */
#pragma once

#include "cdp/probe.h"
#include "cdp/targets.h"
#include "userspace/capture/inspector/port.h"

/* What is pointed to must outlive the access. */
struct access_options {
	pid_t pid; /* 0: the process is known only by its port */
	const char *host; /* NULL: loopback */
	uint16_t port; /* 0: the process's own, which SIGUSR1 opens if it is closed */
	size_t target; /* of those that the port lists; one past them means the first */
	struct elf_cache *cache;
	const struct warner *warner;
	const struct warner *alarm; /* hears of a port that may have been left open */
	struct warner
		on_inspector_opened; /* hears that the inspector has been opened, if it is set */
};

struct access {
	struct node_process *node; /* NULL without a pid */
	struct cdp_address address;
	cdp_targets targets;
	struct cdp_session *session;
	bool exiting; /* the process waits for us to hang up */
	struct opening *opening; /* NULL unless we sent the signal */
	struct probe *guard; /* closes the port if loopscope does not */
};

int access_open(const struct access_options *options, struct access **out, struct diag *d);
/*
 * Rewords a failure whose cause shows in the process itself, and returns it: -EOWNERDEAD if that
 * has exited. Passes 0 through.
 */
int access_explain(const struct access *access, int err, struct diag *d);
/* Hangs up, and closes the port if we opened it, waiting at most `patience_ns`. Accepts NULL. */
void access_close(struct access *access, uint64_t patience_ns);
