/* Connects to one process's inspector, opening it if need be, and restores it afterwards. */
#pragma once

#include "cdp/probe.h"
#include "cdp/targets.h"
#include "userspace/capture/inspector/port.h"

/* What the user asked of the inspector. All zeroes: it is not used, unless the engine is cdp. */
struct inspection_options {
	bool wanted;
	const char *host; /* NULL: loopback */
	uint16_t port; /* 0: each process's own, which SIGUSR1 opens if it is closed */
	size_t target; /* the index of a thread, as --list-targets shows it */
	bool names_target; /* the user chose the thread */
	uint64_t interval_ns; /* of the lag timer; 0: the default */
	bool heap_stats;
	bool forces_snapshot; /* even where the memory may not hold it */
	struct warner alarm; /* hears of a port left open; if unset, that is just a warning */
	struct warner on_inspector_opened; /* may be unset */
};

/* What is pointed to must outlive the access. */
struct access_options {
	const struct inspection_options *asked;
	struct elf_cache *cache;
	const struct warner *warner;
	const struct warner *alarm; /* hears of a port that may have been left open */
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

/* `pid` is 0 if the process is known only by its port. */
int access_open(const struct access_options *options, pid_t pid, struct access **out,
		struct diag *d);
/*
 * Rewords a failure whose cause shows in the process itself, and returns it: -EOWNERDEAD if that
 * has exited. Passes 0 through.
 */
int access_explain(const struct access *access, int err, struct diag *d);
/* Hangs up, and closes the port if we opened it, waiting at most `patience_ns`. Accepts NULL. */
void access_close(struct access *access, uint64_t patience_ns);
