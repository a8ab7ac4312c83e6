/* What can be compared of one run, whichever tool measured it. */
#pragma once

#include "userspace/analysis/report.h"

enum metric {
	METRIC_STALL_RATE,
	METRIC_STALLED_SHARE,
	METRIC_WORST_STALL,
	METRIC_TURN_P50,
	METRIC_TURN_P90,
	METRIC_TURN_P99,
	METRIC_BUSY_SHARE,
	METRIC_GC_RATE,
	METRIC_GC_SHARE,
	METRIC_IO_WAIT_SHARE,
	METRIC_STALL_IO_WAIT_SHARE,
	METRIC_ALLOCATION_RATE,
	METRIC_CNT,
};

/* No text of a digest is NULL; one that is unknown is empty. */
struct digest_frame {
	char *name, *url;
	uint32_t line;
};

struct digest_function {
	struct digest_frame frame;
	double self_ms;
	ARRAY_OF(struct digest_frame) stack; /* a typical one, outermost first; may be empty */
};

/* A finding or an advisory. */
struct digest_pattern {
	char *type, *location;
	char *method, *route; /* of a finding that is about a route */
	struct digest_frame culprit;
	double worst_ms; /* of its stalls; 0 for an advisory, or if not known */
	bool is_advisory;
};

enum route_percentile {
	ROUTE_P50,
	ROUTE_P95,
	ROUTE_P99,
	ROUTE_PERCENTILE_CNT,
};

struct digest_route {
	char *method, *route;
	double cnt, failed_cnt; /* of those that ended */
	double unanswered_cnt; /* which may have ended too, by their clients leaving */
	double timed_cnt, ms[ROUTE_PERCENTILE_CNT]; /* unknown if that is 0 */
	double longest_ms;
};

/* A turn under the threshold is no stall, but may still be over a limit. */
struct longest_turn {
	double ms; /* of any loop; 0 if none was timed */
	double untimed_ms; /* the most that a loop was busy of which no turn was timed */
	bool may_be_longer; /* not all was seen, or a loop is still stuck */
};

struct digest_stall {
	double ms; /* 0: there is none, and its texts are NULL */
	char *cause;
	struct digest_frame culprit;
};

struct digest {
	char *label, *engine;
	double duration_ms;
	double threshold_ms; /* NAN if unknown */
	bool is_unsure; /* a fault could have been missed */
	bool crashed;
	bool has_warm_up, is_all_warm_up;
	bool counts_lag; /* its stalls are a timer's delays, which understate them */
	double metrics[METRIC_CNT]; /* of the main loops, if it has any; NAN where unknown */
	bool leaves_out_workers; /* from the metrics */
	struct longest_turn longest_turn;
	/* Of any loop. A stall's own time is what the machine did not take. */
	struct digest_stall longest_stall, longest_own_stall;
	double listed_stall_ms, listed_own_stall_ms; /* in all */
	double omitted_stall_ms; /* the most that a stall which is not listed can have taken */
	double machine_hold_ms; /* the most that the machine took of one stall or wake delay */
	double unblamed_ms; /* the longest stall whose culprit it does not tell */
	ARRAY_OF(struct digest_function) functions;
	double unlisted_ms; /* the most time that a function can have had without being listed */
	ARRAY_OF(struct digest_pattern) patterns;
	bool follows_requests, missed_requests;
	ARRAY_OF(struct digest_route) routes;
};

/* Accepts one that is all zeroes. */
void digest_release(struct digest *digest);
void digest_frame_release(struct digest_frame *frame);
void digest_stall_release(struct digest_stall *stall);

/* Whether its requests fail or hang. */
bool digest_route_has_finding(const struct digest *digest, const struct digest_route *route);
/* From 0 to 1, with those that had no answer. */
double digest_failed_share(const struct digest_route *route);
/* NULL if the run had no such route. */
struct digest_route *digest_find_route(const struct digest *digest, const char *method,
				       const char *route);

/*
 * Is it one function in two versions of a program? An edit moves its line and a deploy its folder,
 * so only its name, package and file name count.
 */
bool digest_same_function(const struct digest_frame *a, const struct digest_frame *b);
