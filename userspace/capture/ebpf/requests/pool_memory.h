/*
 * Reads libuv's thread pool out of a running process. No lock is held, so each piece of work is
 * checked by its own fields, and every walk is bounded.
 */
#pragma once

#include "bpf/libuv/abi.h"
#include "userspace/capture/ebpf/requests/landmarks.h"

struct pool_memory {
	const struct node_process *node;
	const struct pool_landmarks *landmarks;
	address_list stack_tops; /* of its threads, once they have been needed */
};

void pool_memory_release(struct pool_memory *memory);

/* WORK_KIND_CNT if that is no function that ends work. */
enum work_kind pool_memory_kind(const struct pool_memory *memory, uint64_t done);
/* Takes a few microseconds. */
struct pool_load pool_memory_load(const struct pool_memory *memory);
/* Each appends addresses of work. Of a very long queue, only the front is listed. */
void pool_memory_list_queued(const struct pool_memory *memory, address_list *out);
void pool_memory_list_running(struct pool_memory *memory, uint32_t thread_cnt, address_list *out);

/* Whether there is work at this address that waits for a thread. */
bool pool_memory_is_queued(const struct pool_memory *memory, uint64_t address);
/* For work that no probe saw begin. Gives the address of its loop, or 0 if it is gone. */
uint64_t pool_memory_describe(const struct pool_memory *memory, uint64_t address,
			      struct work_facts *out);
/* A NUL-ended string, cut to fit; empty if it cannot be read. */
void pool_memory_read_name(const struct pool_memory *memory, uint64_t address,
			   char out[OPERATION_NAME_SZ]);

/* `memory` must outlive the result. */
struct work_names *work_names_new(const struct pool_memory *memory);
void work_names_free(struct work_names *names);

/* Its texts last as long as `names`. Reads nothing of the work itself, which may be gone. */
struct work_name work_names_get(struct work_names *names, const struct work_facts *work);
/* For work that is unfinished: fills in what only its memory and the process's descriptors tell. */
void work_names_complete(struct work_names *names, struct work_facts *work);
/* Such as "ENOENT"; NULL if it succeeded. */
const char *work_names_error(enum work_kind kind, const struct work_done_record *record);
