/* Judges what `doctor` has found: each check, each engine, and how to fix what is missing. */
#pragma once

#include "core/facts/checkup.h"
#include "core/memory.h"

enum remedy {
	REMEDY_NONE,
	REMEDY_GVISOR,
	REMEDY_FARGATE,
	REMEDY_OLD_KERNEL,
	REMEDY_KERNEL,
	REMEDY_BTF,
	REMEDY_BPF_RIGHTS,
	REMEDY_TRACE_RIGHTS,
	REMEDY_SIGNAL_RIGHTS,
	REMEDY_NETWORK,
	REMEDY_USER_NAMESPACE,
	REMEDY_LOCKDOWN,
	REMEDY_SECCOMP,
	REMEDY_PARANOID,
	REMEDY_YAMA,
	REMEDY_YAMA_LOCKED,
	REMEDY_SECURITY_MODULE,
	REMEDY_DEBUGGER,
	REMEDY_PID_NAMESPACE,
	REMEDY_NOT_NODE,
	REMEDY_PERF_MAP,
	REMEDY_LOCKED_MEMORY,
	REMEDY_CNT,
};

struct check {
	const char *key, *label;
	char *found;
	enum remedy remedy; /* REMEDY_NONE if nothing is lacking */
};

enum checked_engine {
	CHECKED_EBPF,
	CHECKED_PTRACE,
	CHECKED_CDP,
	CHECKED_ENGINE_CNT
};

struct engine_check {
	const char *name;
	bool works;
	char *remark; /* why not; or else its limits, or NULL */
	enum remedy remedy;
};

struct checkup {
	pid_t pid, tracer; /* 0 for none */
	bool in_pid_namespace; /* so these are not the host's pids */
	ARRAY_OF(struct check) checks;
	struct engine_check engines[CHECKED_ENGINE_CNT];
	const char *automatic; /* what --engine auto would take; NULL if nothing */
};

/* `target` may be NULL. */
struct checkup checkup_judge(const struct host_facts *host, const struct target_facts *target);
/* Whether a check or an engine calls for it. */
bool checkup_needs(const struct checkup *checkup, enum remedy remedy);
void checkup_release(struct checkup *checkup);
