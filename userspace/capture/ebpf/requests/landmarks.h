/* Where a build of Node has the functions and variables by which its operations are followed. */
#pragma once

#include "bpf/records.h"
#include "userspace/capture/ebpf/requests/http2_landmarks.h"
#include "userspace/requests/calls/pool.h"
#include "userspace/target/node_process.h"

#define QUERY_CALLBACKS_MAX 32

/* Addresses in the running process; 0 for what was not found. */
struct pool_landmarks {
	uint64_t submit, submit_job, hand_back, done[WORK_KIND_CNT];
	uint64_t queue, lookup_queue, thread_cnt, idle_cnt, running_lookup_cnt;
	struct address_range file_job_vtables[FILE_JOB_CNT]; /* from Node 26 on */
};

struct resolver_landmarks {
	uint64_t query, reverse_query;
	uint64_t callbacks[QUERY_CALLBACKS_MAX]; /* Node has one for each type of record */
	size_t callback_cnt;
};

struct handle_landmarks {
	uint64_t open, connect, reuse;
	uint64_t deliver; /* hands what a stream has read to JavaScript */
	uint64_t parse_url;
};

struct landmarks {
	bool has_pool; /* all of it; a stripped build has no names for it */
	uint64_t run_jobs; /* V8 runs its queue of microtasks, which is not empty */
	bool has_http2;
	struct pool_landmarks pool;
	struct http2_layout http2;
	struct resolver_landmarks resolver;
	struct handle_landmarks handles;
};

struct landmarks landmarks_find(const struct node_process *node);
