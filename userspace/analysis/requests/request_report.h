/* What a report holds of requests. Without --requests, that is only whose work a stall was. */
#pragma once

#include <string.h>

#include "userspace/analysis/cause.h"
#include "userspace/analysis/requests/span_tree.h"

#define TRACE_ID_SZ 132
#define METHOD_SZ 16
#define REQUEST_PATH_SZ 256
#define UNIT_NAME_SZ 96
#define BLAMES_MAX 8
#define FINDING_ROUTES_MAX 3

struct route_name {
	char method[METHOD_SZ]; /* empty for a trace or a unit of work that is no HTTP request */
	char route[REQUEST_PATH_SZ];
};

struct request_label {
	char trace_id[TRACE_ID_SZ], path[REQUEST_PATH_SZ];
	struct route_name name;
};

/* See struct work. A text that is not known is empty. */
struct unit_label {
	enum unit_kind kind;
	char name[UNIT_NAME_SZ], field[UNIT_NAME_SZ];
};

/* Whatever their fields. */
static inline bool unit_labels_match(const struct unit_label *a, const struct unit_label *b)
{
	return a->kind == b->kind && strcmp(a->name, b->name) == 0;
}

/* The request whose work a stall mostly was. */
struct guilty_request {
	uint64_t own_ns; /* 0: none is known */
	bool inferred;
	bool has_own_route; /* its framework's, and not a guess from its path */
	struct request_label label;
	struct unit_label unit;
};

/* How many of a finding's stalls one route has caused. */
struct guilty_route {
	uint64_t stall_cnt, inferred_cnt; /* 0 stalls: unused */
	struct route_name name;
	struct unit_label unit;
};

/* A stall, as requests know it. They share it, and it is filled in when it has been judged. */
struct known_stall {
	unsigned int holder_cnt;
	pid_t tid;
	uint64_t turn, news_ns, start_ns;
	bool has_ended;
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
	uint64_t most_blamed_number; /* of that request; 0 for a route's requests together */
	bool is_of_code; /* and not of the machine or a full heap */
	bool has_guilty; /* else the blames are no more than work done in its turn */
};

struct met_stall {
	struct known_stall *stall;
	uint64_t id; /* 0: unknown */
	uint64_t behind_ns;
	uint64_t unseen_ns; /* of the stall, in which it is not known what the request did */
	bool caused;
	bool may_have_caused; /* it is not known whose work the stall was */
};

struct kept_request {
	pid_t pid, tid;
	uint64_t number; /* within its run */
	struct request_label label;
	char *sdk_trace_id, *request_id; /* NULL unless they differ from the trace id */
	struct trace_parent parent;
	uint64_t start_ns, duration_ns;
	uint32_t status;
	enum request_outcome outcome;
	bool failed, is_tls, inferred, arrival_unknown;
	uint64_t breakdown_ns[REQUEST_PART_KIND_CNT];
	ARRAY_OF(struct request_part_event) parts; /* in order; it owns their targets */
	ARRAY_OF(struct met_stall) stalls;
	struct span_tree spans;
	ARRAY_OF(struct call_use_event) calls; /* in order; it owns their names */
	bool gave_up_on_pool; /* it ended while it waited for a connection */
};

/* All calls of one statement in one loop. */
struct call_summary {
	pid_t pid, tid;
	struct call_name name; /* with its commonest caller */
	uint64_t cnt, failed_cnt, total_ns, longest_ns, reply_bytes;
};

struct route_summary {
	struct route_name name;
	uint64_t cnt, failed_cnt, total_ns, longest_ns;
	uint64_t p50_ns, p95_ns, p99_ns;
	uint64_t stall_cnt, stalled_ns; /* that its requests caused */
	uint64_t unanswered_cnt; /* that hung; `cnt` has those of them whose clients left */
	uint64_t abandoned_cnt; /* of `cnt`: their clients left before any response */
	bool has_finding;
};

/* Else its percentiles mean nothing. */
static inline bool route_has_answers(const struct route_summary *route)
{
	return route->cnt > route->abandoned_cnt;
}

enum route_finding_kind {
	ROUTE_HANGING,
	ROUTE_FAILING,
	ROUTE_FINDING_KIND_CNT,
};

extern const char *const route_finding_names[ROUTE_FINDING_KIND_CNT];

/* One of a finding's requests. A text that is not known is empty. */
struct route_example {
	char trace_id[TRACE_ID_SZ];
	char waited_for[REQUEST_PATH_SZ]; /* the peer or file that took most of its time */
};

struct route_finding {
	enum route_finding_kind kind;
	struct route_name name; /* ROUTE_OTHERS for failures that are spread over many routes */
	uint64_t cnt, all_cnt; /* the requests that failed or hung, and all of the route's */
	uint32_t status; /* of failing ones; 0: they were dropped, or threw */
	bool statuses_differ;
	uint64_t oldest_ns; /* the longest wait of hanging ones */
	uint64_t abandoned_cnt; /* of those: their clients left */
	uint64_t answered_cnt; /* well, beside the hanging ones */
	struct route_example example;
	/* Where most of the hanging ones are suspended, and on what. NULL and empty if unknown. */
	const struct frame *culprit;
	char awaits[UNIT_NAME_SZ];
};

static inline bool route_finding_is_severe(const struct route_finding *finding)
{
	return finding->cnt * 4 >= finding->all_cnt;
}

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
	ARRAY_OF(struct route_finding) findings; /* worst first */
	uint64_t omitted_cnt;
	ARRAY_OF(struct call_summary) calls; /* by total time, largest first */
	uint64_t call_cnt, omitted_call_cnt; /* all calls; the statements that are not listed */
};

/* Whether there was traffic of which nobody knows if it failed or hung. */
static inline bool requests_were_missed(const struct request_report *report)
{
	return report->counts.http2_cnt || report->counts.lost_cnt;
}

/* The stall that a part waited behind, or that may be its work; NULL if none is known. */
const struct met_stall *request_stall_of(const struct kept_request *request,
					 const struct request_part_event *part);

/* For a part and its stall. A request that was known to be ready did wait. */
static inline bool request_part_may_be_own(const struct met_stall *met,
					   const struct request_part_event *part)
{
	return met->may_have_caused && (part->inferred || part->kind != REQUEST_BEHIND);
}

struct call_name call_name_copy(const struct call_name *name);
void call_name_release(struct call_name *name);
void known_stall_release(struct known_stall *stall);
void kept_request_release(struct kept_request *request);
void request_report_release(struct request_report *report);
