/* The inspector's part in a live run: one connection for each target, beside an engine or as it. */
#pragma once

#include <poll.h>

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
	struct warner
		on_inspector_opened; /* hears of each inspector that is opened, if it is set */
};

#define LAG_INTERVAL_DEFAULT_MS 100

/* What the run lends. It must outlive them. */
struct inspectors_setting {
	const pid_list *pids; /* empty: only the port is known */
	uint64_t threshold_ns;
	uint64_t io_threshold_ns; /* 0: the probe leaves I/O alone */
	bool is_engine;
	struct elf_cache *cache;
	struct catalog *catalog;
	struct event_sink sink;
	const struct warner *warner, *alarm;
};

struct inspectors;

/* As the engine, it needs every target. Beside another, one that is not to be had is a warning. */
int inspectors_open(const struct inspection_options *options,
		    const struct inspectors_setting *setting, struct inspectors **out,
		    struct diag *d);
/* Once the engine has the loops, which it began to see at `from_ns`. */
int inspectors_begin(struct inspectors *inspectors, uint64_t from_ns, struct diag *d);
/* The targets that are connected. */
size_t inspectors_cnt(const struct inspectors *inspectors);

typedef ARRAY_OF(struct pollfd) poll_list;

/* Appends what is readable when a step should not wait. */
void inspectors_add_inputs(const struct inspectors *inspectors, poll_list *inputs);
void inspectors_step(struct inspectors *inspectors);
/* Why the engine lost a target that lives on; empty if it has not. */
struct diag inspectors_failure(const struct inspectors *inspectors);

/* Sends the last events. */
void inspectors_end(struct inspectors *inspectors, uint64_t until_ns);
/* Of the first target. */
int inspectors_take_snapshot(struct inspectors *inspectors, int fd,
			     struct snapshot_listener listener, struct diag *d);
void inspectors_free(struct inspectors *inspectors); /* accepts NULL */
