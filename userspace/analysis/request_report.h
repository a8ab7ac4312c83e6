/* What a report holds under --requests. */
#pragma once

#include "userspace/analysis/cause.h"
#include "userspace/analysis/span_tree.h"

#define TRACE_ID_SZ 132
#define METHOD_SZ 16
#define REQUEST_PATH_SZ 256
#define BLAMES_MAX 8
#define FINDING_ROUTES_MAX 3

struct route_name {
	char method[METHOD_SZ]; /* empty for a trace of the SDK's that is no HTTP request */
	char route[REQUEST_PATH_SZ];
};

struct request_label {
	char trace_id[TRACE_ID_SZ], path[REQUEST_PATH_SZ];
	struct route_name name;
};

/* The request whose work a stall mostly was. */
struct guilty_request {
	uint64_t own_ns; /* 0: none is known */
	bool inferred;
	struct request_label label;
};

/* How many of a finding's stalls one route has caused. */
struct guilty_route {
	uint64_t stall_cnt, inferred_cnt; /* 0 stalls: unused */
	struct route_name name;
};

/* A stall, as requests know it. They share it, and it is filled in when it has been judged. */
struct known_stall {
	unsigned int holder_cnt;
	pid_t tid;
	uint64_t turn, news_ns;
	uint64_t id, duration_ns; /* id 0: it has not been judged */
	enum cause cause;
	char operation[32]; /* empty if unknown */
	const struct frame *culprit;
	uint64_t held_up_cnt;
	uint64_t blamed_ns; /* when `blames` came */
	struct {
		uint64_t request_id, own_ns;
	} blames[BLAMES_MAX];
	size_t blame_cnt;
	struct guilty_request most_blamed;
	bool has_guilty; /* else the blames are no more than work done in its turn */
};

struct met_stall {
	struct known_stall *stall;
	uint64_t id; /* 0: unknown */
	uint64_t behind_ns;
	bool caused;
};

struct kept_request {
	pid_t pid, tid;
	uint64_t number; /* within its run */
	struct request_label label;
	char *sdk_trace_id, *request_id; /* NULL unless they differ from the trace id */
	uint64_t start_ns, duration_ns;
	uint32_t status;
	enum request_outcome outcome;
	bool failed, is_tls, inferred, arrival_unknown;
	uint64_t breakdown_ns[REQUEST_PART_KIND_CNT];
	ARRAY_OF(struct request_part_event) parts; /* in order; it owns their targets */
	ARRAY_OF(struct met_stall) stalls;
	struct span_tree spans;
};

struct route_summary {
	struct route_name name;
	uint64_t cnt, failed_cnt, total_ns, longest_ns;
	uint64_t p50_ns, p95_ns, p99_ns;
	uint64_t stall_cnt, stalled_ns; /* that its requests caused */
};

typedef ARRAY_OF(struct kept_request) kept_requests;

/* All zeroes where requests were not followed. */
struct request_report {
	bool followed;
	bool of_one_stall; /* only those that met it count; there are no routes or percentiles */
	const char *only_route; /* borrowed: the lists, but not the totals, are narrowed to this */
	struct traffic_event counts;
	struct span_counts_event span_counts;
	uint64_t cnt, failed_cnt, held_up_cnt;
	uint64_t p50_ns, p95_ns, p99_ns;
	kept_requests kept; /* the slowest and the failed, slowest first */
	ARRAY_OF(struct route_summary) routes; /* by total time, largest first */
	uint64_t omitted_cnt;
};

/* The stall that a part waited behind; NULL for another kind of part, or if it is unknown. */
const struct met_stall *request_stall_of(const struct kept_request *request,
					 const struct request_part_event *part);

void known_stall_release(struct known_stall *stall);
void kept_request_release(struct kept_request *request);
void request_report_release(struct request_report *report);
