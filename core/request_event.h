/*
 * The request that a sample shows, and the events of --requests. Each of those has the request's
 * number as its context, but for the sums.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <strings.h>

#include "core/histogram.h"

#define FIRST_ERROR_STATUS 400
#define FIRST_FAILED_STATUS 500
/* Stands in the place of a gRPC call's POST. */
#define GRPC_METHOD "gRPC"
/* A status from this on is HTTP's 200 with a grpc-status other than 0, which has been added. */
#define GRPC_STATUS_BASE 1000

static inline uint32_t http_status_of(uint32_t status)
{
	return status >= GRPC_STATUS_BASE ? 200 : status;
}

/* 0 unless it is an error of gRPC. */
static inline uint32_t grpc_status_of(uint32_t status)
{
	return status >= GRPC_STATUS_BASE ? status - GRPC_STATUS_BASE : 0;
}

/*
 * Some codes of gRPC are the server's answer to a wrong request, as HTTP's 4xx are: CANCELLED,
 * INVALID_ARGUMENT, NOT_FOUND, ALREADY_EXISTS, PERMISSION_DENIED, FAILED_PRECONDITION, ABORTED,
 * OUT_OF_RANGE and UNAUTHENTICATED.
 */
static inline bool status_is_failure(uint32_t status)
{
	uint32_t code = grpc_status_of(status);
	bool is_refusal = code == 1 || code == 3 || (code >= 5 && code <= 7) ||
			  (code >= 9 && code <= 11) || code == 16;

	return status >= FIRST_FAILED_STATUS && !is_refusal;
}

/* A unit of work that is no route. */
enum unit_kind {
	UNIT_NONE,
	UNIT_GRAPHQL,
	UNIT_GRPC,
	UNIT_SOCKET_IO,
	UNIT_BULLMQ,
};

/* What the running code is working for, as read from the heap. A text that is unknown is NULL. */
struct work {
	bool was_read; /* else nothing is known, not even that it works for nobody */
	const char *method; /* of an HTTP request */
	const char *route; /* the framework's own */
	const char *path; /* NULL where several requests of one route share the work */
	uint32_t socket_fd; /* of the request's connection; 0: unknown */
	enum unit_kind unit;
	const char *unit_name; /* "query Orders", "/shop.Orders/List", an event, "queue/job" */
	const char *unit_field; /* of GraphQL: "Query.orders" */
	bool is_shared; /* by requests of several routes, so that none is named */
};

struct request_name {
	const char *trace_id;
	const char *method; /* NULL for a trace of the SDK's that no HTTP request belongs to */
	const char *path; /* for such a trace, its name */
	const char *route;
};

/* The flag of W3C Trace Context that says that the caller records its own span. */
#define TRACE_SAMPLED 1

/* The rest of a request's traceparent. All zeroes if it had none, and in older recordings. */
struct trace_parent {
	uint64_t span_id;
	uint8_t flags;
};

enum request_outcome {
	REQUEST_ANSWERED,
	REQUEST_ABORTED, /* its connection closed first, or its stream was reset */
	REQUEST_THREW, /* of a trace */
	REQUEST_UNFINISHED, /* when the watching ended */
};

static inline bool request_has_failed(enum request_outcome outcome, uint32_t status)
{
	return outcome == REQUEST_ABORTED || outcome == REQUEST_THREW || status_is_failure(status);
}

enum request_part_kind {
	REQUEST_QUEUE,
	REQUEST_OWN,
	REQUEST_GC,
	REQUEST_BEHIND, /* a stall that was not its own work */
	REQUEST_IO,
	REQUEST_OTHER_WAIT, /* a timer, or I/O that is not known to be its own */
};

#define REQUEST_PART_KIND_CNT (REQUEST_OTHER_WAIT + 1)

/* Comes just before its request. Of one that is not kept, only the waits behind stalls come. */
struct request_part_event {
	enum request_part_kind kind;
	uint64_t start_ns, duration_ns;
	uint64_t turn; /* of a stall: that it was behind, or that lay within an unseen wait */
	const char *target; /* for REQUEST_IO */
	bool inferred;
};

/* One that is kept in full. It comes after the stalls that it met, or news that they go on. */
struct request_event {
	struct request_name name;
	const char *sdk_trace_id; /* NULL unless the application gave it another */
	const char *request_id; /* its x-request-id; NULL if that is the trace id */
	uint64_t start_ns, duration_ns;
	uint64_t stalls_from_ns, stalls_until_ns; /* its life, and that of those stalls */
	uint32_t status; /* 0: none */
	enum request_outcome outcome;
	bool is_tls, inferred;
	bool arrival_unknown; /* it is counted from its first read */
	uint64_t breakdown_ns[REQUEST_PART_KIND_CNT];
	/*
	 * The part of its life in which it did not wait for a free loop to begin the response:
	 * stalls, its upload, the requests before it on its connection, and the response itself.
	 */
	uint64_t excused_ns;
	bool dropped_by_server; /* it was aborted, and not by its client */
	struct trace_parent parent;
};

static inline bool request_has_id(const struct request_event *request, const char *trace_id)
{
	return strcasecmp(request->name.trace_id, trace_id) == 0 ||
	       (request->request_id && strcasecmp(request->request_id, trace_id) == 0) ||
	       (request->sdk_trace_id && strcasecmp(request->sdk_trace_id, trace_id) == 0);
}

/* A request's work in a stall so far. It comes just before each news of that stall.
 * With no context and no trace id, it is that of a route's requests together. */
struct blame_event {
	uint64_t turn, own_ns;
	bool inferred;
	struct request_name name;
};

/* A request that has waited this long for a response is overdue, on a route with that usual wait.
 */
static inline uint64_t overdue_wait_ns(uint64_t usual_wait_ns)
{
	return 2 * usual_wait_ns;
}

/*
 * The requests of one route that have ended since the last such event, and those that are overdue.
 * A loop's come together, before its EVENT_TRAFFIC. A wait leaves out what `excused_ns` does.
 */
struct route_event {
	const char *method, *route;
	uint64_t cnt, failed_cnt, total_ns, longest_ns;
	const struct histogram *lengths;
	uint64_t usual_wait_ns; /* the longest of the last minutes that a good response ended */
	uint64_t overdue_cnt, oldest_wait_ns; /* of those that are waiting now */
};

/* What was not followed to an answer, since the last such event. */
struct traffic_event {
	uint64_t slow_ns; /* requests from this length on are kept */
	uint64_t malformed_cnt, upgrade_cnt, http2_cnt; /* connections */
	uint64_t aborted_cnt, unfinished_cnt, lost_cnt; /* requests */
};
