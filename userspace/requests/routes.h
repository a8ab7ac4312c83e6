/* Groups paths into routes, and sums up the requests of each. */
#pragma once

#include "userspace/requests/request.h"

#define ROUTE_SZ ((size_t)REQUEST_PATH_SZ * 2)

struct routes;

struct routes *routes_new(void);
void routes_free(struct routes *routes);

/* A request that waits for less is only in progress. */
#define NOTABLE_WAIT_NS (100 * NS_PER_MS)

enum path_status {
	PATH_MISSING, /* it got a 404, as a scanner's does, and adds no route */
	PATH_ORDINARY,
	PATH_AT_FAULT, /* its request stalled the loop, failed or hangs, so its route is kept */
};

/* "/users/:id" for "/users/42". */
void routes_name(struct routes *routes, const char *path, enum path_status standing,
		 char out[ROUTE_SZ]);
/* The same for a request, of which a gRPC method or a GraphQL operation says more. */
void routes_name_request(struct routes *routes, const struct request *request,
			 enum path_status standing, char out[ROUTE_SZ]);
/* One that has ended. A wait is for the start of the response, while the loop was free. */
void routes_count(struct routes *routes, const struct request *request, const char *route,
		  enum path_status standing, uint64_t wait_ns);
/* Those that are waiting are counted anew for each routes_send(). */
void routes_forget_waiting(struct routes *routes);
void routes_count_waiting(struct routes *routes, const struct request *request, const char *route,
			  uint64_t wait_ns);
/* Whether most of its waiting requests have renewed a poll, so that their wait is by design. */
bool routes_is_long_poll(struct routes *routes, const char *method, const char *route);
/* Sends an EVENT_ROUTE for each that had requests since the last time, or has overdue ones. */
void routes_send(struct routes *routes, const struct loop_outlet *outlet, uint64_t time_ns,
		 bool last);
