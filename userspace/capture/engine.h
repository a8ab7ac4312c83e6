/* The one interface behind which each engine turns what loops do into events. */
#pragma once

#include "userspace/capture/watched.h"

/* Only the eBPF engine follows requests. */
struct request_options {
	bool wanted;
	uint64_t slow_ns; /* a request this long is kept in full */
	uint64_t slow_io_ns; /* an asynchronous operation this long is reported; 0: none is */
};

struct engine_options {
	uint64_t threshold_ns;
	const struct warner *warner;
	uint64_t fixed_period_ns; /* between samples; 0: the engine adapts it */
	struct request_options requests;
};

/* An engine's own state starts with this. */
struct engine {
	const struct engine_kind *kind;
	int wake_fd; /* readable when a drain should not wait for its turn */
	uint64_t threshold_ns;
};

struct engine_kind {
	const char *name;
	uint64_t resolution_ns; /* of a stall's start and end; 0: exact */
	const char *limits; /* what it cannot see; NULL if nothing */

	/* Fails with -EPERM or -ENOTSUP where another engine might still work. */
	int (*open)(const struct engine_options *options, struct engine **out, struct diag *d);
	void (*free)(struct engine *engine);

	/* A process is added before its loops, and removed after them. */
	int (*add_process)(struct engine *engine, struct watched_process *process, struct diag *d);
	void (*remove_process)(struct engine *engine, struct watched_process *process);
	int (*add_loop)(struct engine *engine, struct watched_loop *loop, struct diag *d);
	void (*remove_loop)(struct engine *engine, struct watched_loop *loop);
	/* The loop's Isolate has become readable. */
	void (*update_loop)(struct engine *engine, struct watched_loop *loop);

	/* Sends all that has happened so far. The last drain also ends the waits that are open. */
	void (*drain)(struct engine *engine, bool last);
};

extern const struct engine_kind ebpf_engine, ptrace_engine;

/* Has an open ptrace engine give this warning, once a target has shown that the engine works. */
void ptrace_engine_advise(struct engine *engine, const char *advice);
