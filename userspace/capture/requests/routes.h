/* Groups paths into routes, and sums up the requests of each. */
#pragma once

#include "userspace/capture/requests/request.h"

#define ROUTE_SZ ((size_t)HTTP_PATH_SZ * 2)

struct routes;

struct routes *routes_new(void);
void routes_free(struct routes *routes);

/* "/users/:id" for "/users/42". A path that does not exist, as a scanner's, adds no route. */
void routes_name(struct routes *routes, const char *path, bool exists, char out[ROUTE_SZ]);
void routes_count(struct routes *routes, const char *method, const char *route,
		  uint64_t duration_ns, bool failed);
/* Sends an EVENT_ROUTE for each that had requests since the last time. */
void routes_send(struct routes *routes, const struct watched_loop *loop, uint64_t time_ns);
