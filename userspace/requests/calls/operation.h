/* Tracks any asynchronous operation: who began it, which request waits for it, and if it is slow.
 */
#pragma once

#include "userspace/requests/attribution.h"
#include "userspace/requests/calls/call_book.h"

struct caller {
	struct stack stack; /* frames of the application and its packages; may be empty */
	bool through_undici; /* which is behind fetch() */
	/* A pool was given a connection back, and serves the next in line. `stack` ends there. */
	bool hands_on;
};

struct caller_source {
	/* Empty for a site whose stack never came. Borrowed until the next record is taken. */
	struct caller (*name)(void *context, uint64_t site);
	void *context;
};

/* Of one process. */
struct io_limits {
	uint64_t slow_ns; /* 0: nothing is reported as slow */
	/* Records were lost before this time, so older operations may have ended unseen. */
	uint64_t trusted_since_ns;
	/* The plaintext of reads under TLS is seen from this time on, which may be UINT64_MAX. */
	uint64_t deliveries_since_ns;
};

/* What outgoing calls have shown of the probes that they need. */
struct probe_needs {
	uint64_t jobs_ns; /* when one was last written whose caller only RECORD_JOBS can tell */
	uint64_t database_read_cnt;
	bool has_tls, has_other_calls; /* than to a database */
};

/* A loop, as the origin of operations. */
struct io_origin {
	const struct loop_outlet *outlet;
	struct attribution *attribution;
	struct caller_source callers;
	const struct io_limits *limits;
	uint64_t loop_address; /* of its uv_loop_t */
	struct call_book *calls;
};

/* A look at what is open, after a drain. */
struct call_look {
	uint64_t now_ns;
	uint64_t unready_ns; /* the loop has read whatever had come by then */
	bool sums_are_due, is_last;
};

struct operation {
	uint64_t start_ns;
	uint64_t site;
	uint64_t opener_site; /* of its socket or file; used if `site` is not the application's */
	struct io_owner owner;
};

/* How an operation ended. */
struct ending {
	uint64_t ready_ns; /* the earliest time at which its result may have been there */
	uint64_t resumed_ns; /* when the loop took it up; 0: it has not */
	uint64_t running_ns; /* when a thread of the pool began it; 0: unknown, or no such work */
};

static inline struct caller caller_at(const struct io_origin *origin, uint64_t site)
{
	return origin->callers.name(origin->callers.context, site);
}

bool caller_is_of_application(struct caller caller);

struct operation operation_begin(const struct io_origin *origin, uint64_t time_ns,
				 struct beginning beginning);
struct caller operation_caller(const struct io_origin *origin, const struct operation *operation);
/*
 * Names the caller of an open operation once it is old, since the code or the process may be gone
 * by its end. Returns whether it is old.
 */
bool operation_name_if_old(const struct io_origin *origin, const struct operation *operation,
			   uint64_t now_ns);

/* Tells the request that began it, slow or not. `awaited` completes "waiting for". */
void operation_resume(const struct io_origin *origin, const struct operation *operation,
		      struct ending ending, const char *awaited);
/* The same where no callback follows. */
void operation_give_up(const struct io_origin *origin, const struct operation *operation,
		       uint64_t time_ns, const char *awaited);
/* For one that is open. Returns whether its request has ended, and has now been told. */
bool operation_outlives_request(const struct io_origin *origin, const struct operation *operation,
				const char *awaited);
bool operation_is_slow(const struct io_origin *origin, const struct operation *operation,
		       struct ending ending);
/* Sends `draft` with its times and its caller. Its texts may be any bytes. */
void operation_report(const struct io_origin *origin, const struct operation *operation,
		      struct ending ending, struct slow_io_event draft);
/* Shows a call that is out in the sums, if it is old and those are due. */
void operation_show_if_open(const struct io_origin *origin, struct ended_call call,
			    struct call_look look);

/* Such as "ECONNREFUSED", for a positive errno. */
const char *operation_errno_name(int error);
