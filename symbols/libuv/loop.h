/* Reads the handles and poll times of a libuv loop, from a process that keeps running. */
#pragma once

#include "bpf/libuv/abi.h"
#include "core/facts/pending.h"
#include "core/process/process.h"

/* A uv_handle_t, and what follows it in a uv_signal_t, a uv_process_t or a uv_stream_t. */
struct uv_handle_image {
	uint64_t data, loop;
	uint32_t type, padding;
	uint64_t close_callback, next, previous;
	uint64_t reserved[5];
	uint32_t flags, more_padding;
	union {
		struct {
			uint64_t callback;
			int32_t signal_number;
		};
		struct {
			uint64_t exit_callback;
			int32_t pid;
		} child;
		struct {
			uint64_t write_queue_sz, callbacks[2], connect_request, reserved[7];
			int32_t fd;
			uint64_t queues[4], connection_callback;
		} stream;
	};
};

_Static_assert(offsetof(struct uv_handle_image, stream.fd) == STREAM_FD,
	       "as the kernel side has it");

static inline bool handle_is_stream(const struct uv_handle_image *handle)
{
	return handle->type == UV_TCP_HANDLE || handle->type == UV_PIPE_HANDLE;
}

/* What a handle that keeps its loop alive stands for; PENDING_NONE for any other. */
enum pending_kind handle_pending_kind(const struct uv_handle_image *handle);
/* Writes, connects and work in the thread pool. Each keeps the loop alive. */
uint32_t loop_request_cnt(const struct process *process, uint64_t loop_address);

/*
 * The time of the loop from which JavaScript's timers count. It is known by lying within these
 * bounds, since its offset differs by release. 0 unless there is just one such.
 */
uint64_t loop_timer_base_ms(const struct process *process, uint64_t loop_address, uint64_t from_ms,
			    uint64_t until_ms);

/* Oldest first. Returns 1 once a handle matches, 0 if none does, -1 if the list kept moving. */
int loop_handles_find(const struct process *process, uint64_t loop_address,
		      bool (*matches)(void *context, const struct uv_handle_image *handle),
		      void *context);

/*
 * For eventLoopUtilization(), Node has libuv note when it enters a poll that may sleep, and add up
 * the time spent there. `fields` is the address of the loop's uv__loop_internal_fields_t.
 */
struct poll_times {
	uint64_t entry_ns, idle_ns;
};

bool loop_times_its_polls(const struct process *process, uint64_t fields);
/* For libuv 1.45 and later, which counts iterations. */
uint64_t loop_iteration_count_address(uint64_t fields);
/* `iteration_cnt` must be NULL if, and only if, this libuv has no such count. */
bool loop_read_poll_times(const struct process *process, uint64_t fields, struct poll_times *out,
			  uint64_t *iteration_cnt);
