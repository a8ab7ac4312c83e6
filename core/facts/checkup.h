/* What `doctor` has found out, before any of it is judged. Texts are empty where there is none. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "core/diag.h"

#define SETTING_ABSENT (-99)

/* The system calls that a seccomp profile may forbid, each with its name. */
#define GUARDED_CALLS(X)                         \
	X(GUARDED_BPF, bpf)                      \
	X(GUARDED_PERF, perf_event_open)         \
	X(GUARDED_PTRACE, ptrace)                \
	X(GUARDED_READ_MEMORY, process_vm_readv) \
	X(GUARDED_PIDFD, pidfd_open)

enum guarded_call {
#define AS_GUARDED_CALL(id, name) id,
	GUARDED_CALLS(AS_GUARDED_CALL) GUARDED_CALL_CNT
};

static inline const char *guarded_call_name(enum guarded_call call)
{
#define AS_GUARDED_NAME(id, name) [id] = #name,
	static const char *const names[] = { GUARDED_CALLS(AS_GUARDED_NAME) };

	return names[call];
}

/* Where no capability or setting gives what is missing. */
enum platform {
	PLATFORM_LINUX,
	PLATFORM_FARGATE,
	PLATFORM_GVISOR,
};

struct host_facts {
	enum platform platform;
	char kernel[160];
	uid_t uid;
	gid_t gid;
	uint64_t capabilities; /* effective; a bit for each CAP_ number */
	bool in_user_namespace; /* where capabilities do not reach BPF */
	bool in_pid_namespace; /* as in a container, whose pids are not the host's */
	bool has_btf, has_uprobes;
	bool lacks_pidfd; /* the kernel does; a filter may hide that */
	char lockdown[24];
	bool has_seccomp_filter;
	bool forbidden[GUARDED_CALL_CNT];
	int perf_event_paranoid, yama_scope;
	/* 0 or errno, from trying each on loopscope itself. */
	int clock_error; /* sampling by a perf event */
	int bpf_error; /* loading the program, and placing its probe */
	struct diag bpf_failure;
};

struct target_facts {
	pid_t pid, tracer;
	uid_t uid;
	gid_t gid;
	bool is_loopscope; /* the very one that asks */
	bool may_trace; /* the kernel asks the same for reading its memory */
	bool may_signal, in_other_network;

	bool is_visible; /* its program could be looked at; else the rest is unknown */
	bool is_node, is_stripped, has_loop, names_js;
	char version[24];
	char title[160];
	char binary[256]; /* that holds Node */
	struct diag naming_trouble;
	bool inspector_is_open;
	struct diag inspector_trouble; /* why a closed one could not be opened now */
};
