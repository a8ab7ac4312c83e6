/* What a survey of a process's threads is made from: the kernel's figures, and looks at stacks. */
#pragma once

#include "core/event.h"

/* Since the thread started. */
struct thread_usage {
	uint64_t cpu_ns, run_queue_ns;
	uint64_t user_ns, system_ns; /* only as fine as the kernel's tick */
	uint64_t voluntary_switches, involuntary_switches;
};

struct thread_facts {
	pid_t tid;
	char name[64]; /* valid UTF-8 */
	char state; /* as in proc(5) */
	uint64_t start_ticks, start_wall_ns;
	struct thread_usage usage;
};

/* The arguments of a call of Atomics.wait: it sleeps while the word at `index` is `value`. */
struct awaited_word {
	int32_t index, value; /* both 0 if unknown */
};

/* One thread at one moment. Pointers are borrowed for the call. */
struct thread_look {
	uint64_t time_ns;
	bool was_stopped; /* it was running or runnable, so it was stopped to be read */
	bool has_timeout; /* on the futex that it sleeps on */
	bool is_hidden; /* it sleeps, and /proc does not show its registers */
	struct awaited_word awaited;
	struct activity activity;

	/* The rest is for a thread that has an event loop. */
	bool has_loop;
	bool in_poll; /* its loop's own */
	uint64_t turn; /* has changed whenever the loop has polled */
	uint64_t turn_began_by_ns; /* 0 if unknown */
	struct heap_event heap;
};
