/*
 * The offsets and constants of libuv that loopscope reads, for the kernel side and for user space.
 * They are its ABI on 64-bit Linux; checked on Node 18 to 26.
 */
#pragma once

#include <linux/types.h>

/* In a uv_loop_t. */
#define LOOP_HANDLE_QUEUE 16
#define LOOP_INTERNAL_FIELDS 40
#define LOOP_BACKEND_FD 64
#define LOOP_WATCHERS 104 /* by descriptor, NULL for one that it does not poll */
#define LOOP_WATCHER_CNT 112 /* the item after them is set while I/O callbacks run */
#define LOOP_LAST_FINISHED 128 /* the last of its finished work */
/* A mutex comes before these. Add the loop's `mutex_extra_sz`, by which that exceeds 40 bytes. */
#define LOOP_WORK_HANDLE 176 /* the handle by which the pool wakes it */
#define LOOP_CHECK_HANDLES 400
#define LOOP_TIMER_COUNTER 536 /* how often a timer has been started */
#define LOOP_TIME 544

/* In its uv__loop_internal_fields_t. Before libuv 1.45 the poll's times replace the count. */
#define FIELDS_POLL_TIMES(counts_iterations) ((counts_iterations) ? 136 : 8)

/* In a uv_handle_t, and in a uv_stream_t. */
#define HANDLE_LOOP 8
#define HANDLE_TYPE 16
#define STREAM_FD 184

/* struct uv__work, which each request of the pool embeds. */
struct uv_work_image {
	__u64 routine; /* NULL once it has run */
	__u64 done, loop;
	__u64 next, previous; /* in a queue; they point at themselves while it runs */
};

#define JOB_WORK 88 /* where a uv_work_t has it; the rest are relative to the uv__work */
#define WORK_LINKS 24
#define FILE_WORK_TYPE (-272)
#define FILE_WORK_RESULT (-248)
#define FILE_WORK_PATH (-232)
#define FILE_WORK_FD (-56)
#define LOOKUP_WORK_TYPE (-64)
#define LOOKUP_WORK_HOST 56
#define LOOKUP_WORK_RESULT 80
#define JOB_WORK_ROUTINE (-16)
#define JOB_WORK_VTABLE (-104) /* if it lies in one of Node's ThreadPoolWork */
#define JOB_WORK_END 40
#define FILE_JOB_PATH 48 /* in a ReadFileJob or a WriteFileJob, as a std::string */

/* uv__work_submit()'s third argument. */
#define FAST_IO_LANE 1
#define SLOW_IO_LANE 2

#define UV_ASYNC_HANDLE 1
#define UV_PIPE_HANDLE 7
#define UV_TCP_HANDLE 12
#define UV_SIGNAL_HANDLE 16
#define UV_GETADDRINFO_REQUEST 8
#define UV_FS_OPEN_TYPE 1
#define UV_FIRST_LOOKUP_ERROR 3000
