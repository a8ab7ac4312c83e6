/* Follows the work in one process's libuv thread pool, which all its loops share. */
#pragma once

#include "userspace/requests/calls/landmarks.h"
#include "userspace/requests/calls/operation.h"

struct pool_watch;

/* The pool is full once work has queued for `full_after_ns`. All must outlive the result. */
struct pool_watch *pool_watch_new(const struct watched_process *process,
				  const struct pool_landmarks *landmarks,
				  const struct io_limits *limits, uint64_t full_after_ns);
void pool_watch_free(struct pool_watch *pool); /* accepts NULL */

/* `origin` must last until it is removed. */
void pool_watch_add_origin(struct pool_watch *pool, const struct io_origin *origin);
void pool_watch_remove_origin(struct pool_watch *pool, const struct io_origin *origin);

/* A RECORD_WORK_*. */
void pool_watch_take(struct pool_watch *pool, const struct io_origin *origin,
		     const struct record_header *record);
/* After each drain, which has brought every record up to `known_ns`. */
void pool_watch_look(struct pool_watch *pool, uint64_t known_ns, bool last);
/* Reports the slow work of this loop that it has not taken up by then. */
void pool_watch_report_open(struct pool_watch *pool, const struct io_origin *origin,
			    uint64_t end_ns);
