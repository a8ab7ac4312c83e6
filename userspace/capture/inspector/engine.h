/* What the inspector needs beyond struct engine_options, and the heap snapshot that only it takes.
 */
#pragma once

#include "userspace/capture/engine.h"
#include "userspace/capture/inspector/inspector.h"

/* All zeroes: the inspector is not used, unless the engine is cdp. */
struct inspection_options {
	bool wanted;
	const char *host; /* NULL: loopback */
	uint16_t port; /* 0: each process's own */
	size_t target;
	bool names_target;
	uint64_t interval_ns; /* 0: the default */
	bool heap_stats, forces_snapshot;
	struct warner alarm; /* hears of a port left open; if unset, that is just a warning */
	struct warner on_inspector_opened; /* may be unset */
};

/* What it points to must outlive the engine. */
struct inspector_setting {
	const struct inspection_options *options;
	const pid_list *pids; /* empty: only the port is known */
	/* If not, it runs beside another engine, and a target that it cannot reach is a warning. */
	bool finds_stalls;
	struct elf_cache *cache;
	struct catalog *catalog;
	struct event_sink sink;
	const struct warner *alarm;
	struct diag *failure; /* gets the reason, if it finds stalls and loses a living target */
};

/* Of the first target. */
int inspector_engine_take_snapshot(struct engine *engine, int fd, struct snapshot_listener listener,
				   struct diag *d);
