/*
 * Outgoing calls, to databases and other services. A loop may make tens of thousands a second, so
 * they come as sums: each second, just before its EVENT_TRAFFIC.
 */
#pragma once

#include "core/facts/database.h"
#include "core/fingerprint.h"
#include "core/frame.h"
#include "core/histogram.h"
#include "core/memory.h"

/* Stand for the statements, and the targets, beyond a bound. */
#define STATEMENT_OTHERS "(other statements)"
#define TARGET_OTHERS "(other targets)"
/* A request that makes this many round trips with one statement is summed apart from the rest. */
#define REPEATED_TRIPS_MIN 10

/* A statement, where it goes, and who sends it. */
struct call_name {
	const char *protocol; /* "postgresql", "http" */
	const char *target; /* the peer: "127.0.0.1:5432" */
	const char *statement; /* its shape; of HTTP, as "GET host/users/:id" */
	enum call_role role;
	bool is_database;
	bool is_vague; /* other statements may have this shape too */
	struct stack caller; /* the real stack, then the async callers; may be empty */
};

/* The same for all calls of one statement. Of a vague one, only its line tells which it is. */
static inline uint64_t call_shape_key(const struct call_name *name)
{
	uint64_t key = fingerprint_text(fingerprint_text(name->role, name->protocol), name->target);
	const struct frame *caller = name->is_vague ? stack_caller(name->caller) : NULL;

	key = fingerprint_text(key, name->statement);
	/* One line has two frames: that of the call, and that of its `await`. */
	return caller ? fingerprint_word(fingerprint_text(key, caller->url), caller->at.line) : key;
}

/* The calls that have ended since the last such event, whoever they were for. */
struct calls_event {
	struct call_name name;
	uint64_t cnt, failed_cnt, total_ns, longest_ns, reply_bytes;
	const struct histogram *lengths; /* without the calls that could not be timed */
	uint64_t open_cnt, oldest_ns; /* of those that have long been out now */
	uint64_t slow_ns; /* --io-threshold; 0 with --no-io */
};

/*
 * What requests did with one statement. EVENT_REQUEST_CALLS has one kept request's, and comes just
 * before it. EVENT_ROUTE_CALLS has the sums of a route's requests that have ended.
 */
struct call_use_event {
	struct call_name name;
	const char *method, *route; /* NULL for one request */
	uint64_t request_cnt, request_ns; /* the requests, and their lengths */
	uint64_t cnt, failed_cnt, unanswered_cnt, total_ns;
	uint64_t trip_cnt, most_trip_cnt; /* calls that share a write are one round trip */
	uint64_t sent_bytes, reply_bytes;
	uint64_t start_ns; /* of one request's first call */
	uint64_t span_ns, longest_span_ns; /* from a request's first call to the end of its last */
	uint64_t pool_wait_cnt, pool_wait_ns; /* for a connection, before the calls */
};

/* Adds all but the names and the start. */
static inline void call_use_add(struct call_use_event *sum, const struct call_use_event *more)
{
	sum->request_cnt += more->request_cnt;
	sum->request_ns += more->request_ns;
	sum->cnt += more->cnt;
	sum->failed_cnt += more->failed_cnt;
	sum->unanswered_cnt += more->unanswered_cnt;
	sum->total_ns += more->total_ns;
	sum->trip_cnt += more->trip_cnt;
	sum->most_trip_cnt = MAX(sum->most_trip_cnt, more->most_trip_cnt);
	sum->sent_bytes += more->sent_bytes;
	sum->reply_bytes += more->reply_bytes;
	sum->span_ns += more->span_ns;
	sum->longest_span_ns = MAX(sum->longest_span_ns, more->longest_span_ns);
	sum->pool_wait_cnt += more->pool_wait_cnt;
	sum->pool_wait_ns += more->pool_wait_ns;
}

/* Connections that have had no call out for a second or more, by their last call. */
struct idle_links_event {
	struct call_name last; /* its protocol and statement are empty if none was seen */
	uint64_t cnt;
	uint64_t new_cnt; /* that were not yet idle at the last such event */
	uint64_t silent_cnt; /* with no byte since the attach: an older call may still be out */
	uint64_t in_transaction_cnt;
	uint64_t least_idle_ns;
};
