/* The BPF program, loaded once for all targets, and its maps. */
#pragma once

#include "bpf/records.h"
#include "core/process/process.h"
#include "userspace/capture/ebpf/disposal.h"
#include "userspace/capture/engine.h"

struct program;

enum probe_handler {
	PROBE_POLL,
	PROBE_GC_START,
	PROBE_GC_END,
	PROBE_FULL_GC,
	PROBE_PARSE,
	PROBE_ENCRYPT,
	PROBE_WORK_QUEUED,
	PROBE_JOB_QUEUED,
	PROBE_WORK_RAN,
	PROBE_WORK_DONE,
	PROBE_QUERY_SENT,
	PROBE_QUERY_ANSWERED,
	PROBE_HANDLE_OPEN,
	PROBE_HANDLE_REUSE,
	PROBE_URL_PARSE,
	PROBE_DELIVER,
	PROBE_RUN_JOBS,
	PROBE_HTTP2,
	PROBE_OUT_OF_MEMORY,
	PROBE_WORKER_FULL,
	PROBE_YOUNG_AREA, /* this and those after it need program_load_allocations() */
	PROBE_OLD_AREA,
	PROBE_LARGE_OBJECT,
	PROBE_BUFFER,
	PROBE_COLLECTED,
	PROBE_HANDLER_CNT
};

/* Fails with -EPERM for missing rights, and -ENOTSUP for a kernel that lacks something. */
int program_load(const struct engine_options *options, struct program **out, struct diag *d);
void program_free(struct program *program); /* accepts NULL */

/* Of bpf/allocations.bpf.c. The descriptors are borrowed. */
struct allocation_maps {
	int indexes_fd, states_fd, samples_fd;
};

/* Call it at most once. */
int program_load_allocations(struct program *program, struct allocation_maps *out, struct diag *d);

int program_records_fd(const struct program *program);
int program_pace_requests_fd(const struct program *program);
int program_jobs_fd(const struct program *program);

/* Mapped from the kernel, which changes a followed thread's slot at any moment. */
struct thread_slot *program_slot(const struct program *program, uint32_t index);
/* Since the attach, and with the poll that it is in. */
uint64_t slot_idle_ns(const volatile struct thread_slot *slot, uint64_t now_ns);
int program_follow(struct program *program, uint32_t kernel_tid, uint32_t index);
void program_unfollow(struct program *program, uint32_t kernel_tid);

/* Under --requests: has the sockets of this slot's thread followed. Returns 0 or -errno. */
int program_follow_sockets(struct program *program, uint32_t index);
void program_unfollow_sockets(struct program *program, uint32_t index);
/* Starts noting arrivals on a target's listening port, before the target next uses it. */
void program_watch_port(struct program *program, uint32_t namespace_inode, uint16_t port);

/* False if the thread has gone. */
bool program_describe(struct program *program, pid_t tid, struct task_facts *out);

/* Whether the scheduler hooks may be removed. The looks are loaded only then. */
bool program_may_unhook(const struct program *program);
/* 0 while they are not attached. Only one thread may attach and remove them at a time. */
uint32_t program_hook_epoch(const struct program *program);
bool program_has_hooked(const struct program *program, const volatile struct thread_slot *slot);
int program_hook_scheduler(struct program *program); /* 0 or -errno */
void program_unhook_scheduler(struct program *program);

/* See bpf/looks.bpf.h. */
enum look_step {
	LOOK_FIND_WAITING,
	LOOK_SIGHT_WAITING,
	LOOK_SEND_SLEEPER,
};

struct look *program_look(const struct program *program);
uint32_t program_run(const struct program *program, enum look_step step); /* 0 on failure */

/* Returns false with errno set. */
bool program_attach_probe(struct program *program, enum probe_handler handler, pid_t pid,
			  int binary_fd, const uint64_t *file_offsets, size_t cnt,
			  struct hook *out);
/* Whether that `cnt` may be more than 1, which saves descriptors. */
bool program_groups_probes(const struct program *program);
/* Keeps errno, and returns at once; the hook may run a few more times. */
void program_detach(struct program *program, struct hook *hook);
