/* The one interface to the sources of events, which users know as engines: eBPF, ptrace and cdp. */
#pragma once

#include <poll.h>

#include "userspace/capture/watched.h"

enum engine_flag {
	/*
	 * A tracker hands it processes of this host, at any time. An engine without this flag
	 * connects to all its targets as it opens.
	 */
	ENGINE_TAKES_PROCESSES = 1 << 0,
	ENGINE_FOLLOWS_REQUESTS = 1 << 1,
	ENGINE_HAS_SAMPLE_RATE = 1 << 2,
	ENGINE_USES_BPF = 1 << 3,
	ENGINE_USES_PTRACE = 1 << 4, /* a process can have only one tracer */
	ENGINE_USES_INSPECTOR = 1 << 5,
};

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
	const char *fallback_warning; /* for ptrace to give once it has a target; may be NULL */
	const struct inspector_setting *inspector; /* for ENGINE_USES_INSPECTOR */
};

typedef ARRAY_OF(struct pollfd) poll_list;

/* An engine's own state starts with this. */
struct engine {
	const struct engine_kind *kind;
	uint64_t threshold_ns;
	uint64_t resolution_ns; /* of a stall's start and end; 0: exact */
	uint64_t early_drain_ns; /* when the last drain wants the next; 0: at the usual time */
};

struct engine_kind {
	const char *name; /* as --engine takes it */
	unsigned int flags; /* a set of enum engine_flag */
	const char *limits; /* what it cannot see; NULL if nothing */

	/* Fails with -EPERM or -ENOTSUP where another engine might still work. */
	int (*open)(const struct engine_options *options, struct engine **out, struct diag *d);
	void (*free)(struct engine *engine);
	/* Appends the descriptors that become readable when an early drain is needed. */
	void (*add_inputs)(const struct engine *engine, poll_list *inputs);
	/* Sends all that has happened so far. The last drain also ends the waits that are open. */
	void (*drain)(struct engine *engine, bool last);

	/* With ENGINE_TAKES_PROCESSES. A process is added before its loops, removed after them. */
	int (*add_process)(struct engine *engine, struct watched_process *process, struct diag *d);
	void (*remove_process)(struct engine *engine,
			       struct watched_process *process); /* or NULL */
	int (*add_loop)(struct engine *engine, struct watched_loop *loop, struct diag *d);
	void (*remove_loop)(struct engine *engine, struct watched_loop *loop);
	/* The loop's Isolate has become readable. */
	void (*update_loop)(struct engine *engine, struct watched_loop *loop);

	/* Without that flag. It sends the events from `from_ns` to `until_ns`. */
	int (*begin)(struct engine *engine, uint64_t from_ns, struct diag *d);
	void (*end)(struct engine *engine, uint64_t until_ns);
	size_t (*process_cnt)(const struct engine *engine); /* those still connected */
};

extern const struct engine_kind ebpf_engine, ptrace_engine, inspector_engine;

static inline bool engine_has(const struct engine_kind *kind, enum engine_flag flag)
{
	return kind->flags & flag;
}

/* Accepts NULL. */
static inline void engine_free(struct engine *engine)
{
	if (engine)
		engine->kind->free(engine);
}

static inline void poll_list_add(poll_list *inputs, int fd)
{
	*array_push(inputs) = (struct pollfd){ fd, POLLIN, 0 };
}
