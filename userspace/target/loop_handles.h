/* The handles of a libuv loop, read from a process that runs on. */
#pragma once

#include "core/process/process.h"

#define HANDLE_TYPE_ASYNC 1
#define HANDLE_TYPE_SIGNAL 16

/* libuv's ABI on x86-64. The last two members are those of a uv_signal_t. */
struct uv_handle_image {
	uint64_t data, loop;
	uint32_t type, padding;
	uint64_t close_callback, next, previous;
	uint64_t reserved[6];
	uint64_t callback;
	int32_t signal_number;
};

/* Oldest first. Returns 1 once a handle matches, 0 if none does, -1 if the list kept moving. */
int loop_handles_find(const struct process *process, uint64_t loop_address,
		      bool (*matches)(void *context, const struct uv_handle_image *handle),
		      void *context);
