/* How routes are written. */
#pragma once

/* Stands for a segment that differs from request to request. */
#define ROUTE_ID ":id"
/* A place in a route that has had this many different segments holds an id. */
#define ROUTE_SIBLINGS_MAX 64
/* Stands for the routes beyond a bound. */
#define ROUTE_OTHERS "(other routes)"
/* Stands for the paths that got a 404 and lie on no known route. */
#define ROUTE_NOT_FOUND "(not found)"
