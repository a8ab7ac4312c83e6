/* Judges whether a route's requests fail or hang. */
#pragma once

#include "userspace/analysis/requests/request_report.h"

/* Requests that had no response, by how long they waited for it. */
struct response_waits {
	struct histogram *lengths; /* NULL while there is none */
	uint64_t longest_ns;
};

/* Requests of one route that are waiting now. */
struct waiting_requests {
	uint64_t cnt, oldest_ns;
};

/* All zeroes is an empty one. */
struct route_health {
	uint64_t ended_cnt, failed_cnt; /* as the route's sums have them */
	uint64_t usual_wait_ns; /* the longest wait that a good response has ended */
	uint64_t error_cnt;
	uint32_t status; /* of most errors, if they have a majority; 0: no response */
	uint64_t status_lead;
	struct response_waits abandoned, unfinished;
	struct waiting_requests waiting;
	/* An outage of minutes is a small share of a night, so short periods are judged too. */
	struct {
		uint64_t start_ns, ended_cnt, error_cnt, overdue_cnt;
	} period;
	uint64_t outage_error_cnt, outage_overdue_cnt;
};

/* Whether it says anything about its route's health that the route's sums do not. */
bool request_shows_trouble(const struct request_event *request);
/* Whether its client left before any response. */
bool request_was_abandoned(const struct request_event *request);
/* Whether they hang, on a route where a wait is overdue from that length on. */
bool have_waited_too_long(struct waiting_requests waiting, uint64_t overdue_ns);

void route_health_add_sums(struct route_health *health, uint64_t time_ns,
			   const struct route_event *sums);
void route_health_add_request(struct route_health *health, uint64_t time_ns,
			      const struct request_event *request);
void route_health_merge(struct route_health *into, const struct route_health *from);
/* Fills in all of the finding but its route. False, with nothing filled in, if there is none. */
bool route_health_judge(const struct route_health *health, enum route_finding_kind kind,
			struct route_finding *out);
void route_health_release(struct route_health *health);
