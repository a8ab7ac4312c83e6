/* Follows the work in one process's libuv thread pool, which all its loops share. */
#pragma once

#include "core/diag.h"
#include "core/text.h"
#include "userspace/requests/calls/operation.h"

enum work_kind {
	WORK_KIND_FILE,
	WORK_KIND_ADDRESS_LOOKUP,
	WORK_KIND_NAME_LOOKUP,
	WORK_KIND_JOB, /* uv_queue_work(): crypto, zlib and addons */
	WORK_KIND_CNT
};

typedef ARRAY_OF(uint64_t) address_list;

struct pool_load {
	uint32_t thread_cnt;
	bool is_full;
	bool lookups_only; /* threads are idle, but lookups have taken their half */
};

#define WORK_NAME_SZ (PACKAGE_NAME_SZ + 16)

struct work_name {
	enum work_class work_class;
	const char *text; /* such as "pbkdf2" or "file read" */
	const char *call; /* of file work, such as "read" */
};

struct pool_memory;
struct work_names;

/* What only the target can tell. pool_memory.h describes each function. */
struct pool_reader {
	struct pool_memory *memory;
	enum work_kind (*kind)(const struct pool_memory *memory, uint64_t done);
	struct pool_load (*load)(const struct pool_memory *memory);
	void (*list_queued)(const struct pool_memory *memory, address_list *out);
	void (*list_running)(struct pool_memory *memory, uint32_t thread_cnt, address_list *out);
	bool (*is_queued)(const struct pool_memory *memory, uint64_t address);
	uint64_t (*describe)(const struct pool_memory *memory, uint64_t address,
			     struct work_facts *out);
	struct work_names *names;
	struct work_name (*name)(struct work_names *names, const struct work_facts *work);
	void (*complete)(struct work_names *names, struct work_facts *work);
	const char *(*error)(enum work_kind kind, const struct work_done_record *record);
	uint64_t (*now_ns)(void);
};

struct pool_options {
	struct loop_outlet outlet;
	struct pool_reader reader;
	const struct warner *warner;
	const struct io_limits *limits;
	uint64_t full_after_ns; /* the pool is full once work has queued for this long */
	uint64_t job_done; /* the `done` of a job, which its record lacks */
};

struct pool_watch;

struct pool_watch *pool_watch_new(struct pool_options options);
void pool_watch_free(struct pool_watch *pool); /* accepts NULL */

/* `origin` must last until it is removed. */
void pool_watch_add_origin(struct pool_watch *pool, const struct io_origin *origin);
void pool_watch_remove_origin(struct pool_watch *pool, const struct io_origin *origin);

/* Ignores any but a RECORD_WORK_*. */
void pool_watch_take(struct pool_watch *pool, const struct io_origin *origin,
		     const struct record_header *record);
/* After each drain, which has brought every record up to `known_ns`. */
void pool_watch_look(struct pool_watch *pool, uint64_t known_ns, bool last);
/* Reports the slow work of this loop that it has not taken up by then. */
void pool_watch_report_open(struct pool_watch *pool, const struct io_origin *origin,
			    uint64_t end_ns);
