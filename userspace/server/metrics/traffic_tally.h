/* Sums one service's requests by route, its calls by target, and its pools. Labels are bounded. */
#pragma once

#include "userspace/analysis/report.h"

/* Further ones of each kind share one more series. */
#define METRICS_ROUTES_MAX 100
#define METRICS_TARGETS_MAX 32
#define METRICS_OTHER_LABEL "(other)"
#define LATENCY_BOUND_CNT 9

/* The most that each bucket takes. One more takes the rest. */
extern const uint64_t latency_bounds_ns[LATENCY_BOUND_CNT];

enum traffic_kind {
	TRAFFIC_ROUTE, /* its labels are a method and a route */
	TRAFFIC_TARGET, /* a protocol and a target */
	TRAFFIC_POOL, /* a kind of pool and a target */
};

struct traffic_figures {
	enum traffic_kind kind;
	char class[METHOD_SZ], name[REQUEST_PATH_SZ];
	uint64_t bucket_cnts[LATENCY_BOUND_CNT + 1];
	uint64_t total_ns; /* of a pool: the time in its queue */
	uint64_t failed_cnt;
	uint64_t waiting_cnt; /* now: the requests that hang, or the calls in a pool's queue */
};

typedef ARRAY_OF(struct traffic_figures) traffic_figures_list;

/* What one loop last reported as waiting. */
struct waiting_reading {
	size_t index; /* of its figures */
	pid_t tid;
	uint64_t time_ns, cnt;
};

/* All zeroes is an empty one. */
struct traffic_tally {
	traffic_figures_list figures;
	ARRAY_OF(struct waiting_reading) waiting;
};

/* Takes any event. */
void traffic_tally_accept(struct traffic_tally *tally, const struct event *event);
/* A copy, which the caller frees. */
traffic_figures_list traffic_tally_read(const struct traffic_tally *tally, uint64_t now_ns);
void traffic_tally_release(struct traffic_tally *tally);
