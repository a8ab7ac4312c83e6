/* The result of `threads`. Renderers read it and decide nothing. */
#pragma once

#include "core/facts/pending.h"
#include "core/facts/threads.h"
#include "userspace/analysis/report.h"

/* Why CPU is high, each with its JSON name. Findings come in this order. */
#define LOAD_TYPES(X)                                \
	X(LOAD_TOO_MANY_THREADS, "too-many-threads") \
	X(LOAD_LOCK_CONTENTION, "lock-contention")   \
	X(LOAD_GC, "gc")                             \
	X(LOAD_EXCEPTIONS, "exceptions")             \
	X(LOAD_INFINITE_LOOP, "infinite-loop")       \
	X(LOAD_REAL, "real-load")

enum load_type {
	LOAD_TYPES(AS_ENUM) LOAD_TYPE_CNT
};

/* In what way there are too many threads. */
enum crowding {
	CROWDING_NONE,
	CROWDING_RUNNABLE, /* far more want a CPU than there are CPUs */
	CROWDING_SWITCHES, /* they wake each other for next to no work */
	CROWDING_CHURN, /* they come and go */
};

#define THREAD_REGEX_SZ 256

struct thread_summary {
	struct thread_facts facts; /* as last read */
	enum thread_role role;
	struct thread_usage used; /* within the window, less the switches of our own stops */
	size_t sample_cnt;
	struct stack stack; /* its commonest; empty if none was taken */
	struct stack async_stack; /* of that, in a dump */
	struct guilty_request request; /* likewise */
	const char *call; /* the system call at the top of that; NULL if none, or unknown */
	bool asleep, idle; /* at that stack; idle is in its event loop's poll */
	bool in_atomics_wait;
	struct evidence input; /* only the terms and the length of an input, at that stack */
	char regex[THREAD_REGEX_SZ]; /* the pattern that ran at that stack; else empty */
	uint64_t turn_age_ns; /* it has been away from that poll for at least this long; or 0 */
};

struct load_finding {
	enum load_type type;
	enum crowding crowding;
	pid_t tid; /* the thread that `blame` is of */
	enum thread_role role;
	ARRAY_OF(pid_t) tids; /* all that have a part in it, hottest first */
	uint64_t cpu_ns, run_queue_ns, switch_cnt; /* of them all, within the window */
	size_t sample_cnt, matching_cnt; /* their samples, and those that show this */
	struct blame blame; /* the culprit may be a native frame; it has no evidence */
	uint64_t turn_age_ns; /* where the thread is stuck; else 0 */
	struct heap_event heap;
};

struct thread_report {
	pid_t pid;
	char *title;
	char *node_version; /* NULL if it is not Node, or not known */
	unsigned int cpu_cnt; /* that it may run on; 0 if unknown */
	uint64_t start_wall_ns, duration_ns;
	uint64_t cpu_ns; /* of the whole process */
	uint64_t ended_cnt; /* threads that were seen, and had gone by the end */
	bool cpu_is_high, exited;
	ARRAY_OF(struct thread_summary) threads; /* hottest first */
	ARRAY_OF(struct load_finding) findings;
	ARRAY_OF(struct loop_pending) pending; /* of a dump */
	ARRAY_OF(char *) warnings;
	struct catalog *catalog; /* owns the frames */
};

/* A count within the window, as a rate. */
uint64_t thread_per_second(const struct thread_report *report, uint64_t cnt);

/* Keeps the first few that differ. */
void thread_report_warn(struct thread_report *report, const char *message);
void thread_report_release(struct thread_report *report);
