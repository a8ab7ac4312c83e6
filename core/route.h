/* How paths and routes are written. */
#pragma once

#include <ctype.h>
#include <stdbool.h>
#include <stddef.h>
#include <string.h>

/* Stands for a segment that differs from request to request. */
#define ROUTE_ID ":id"
/* A place in a route that has had this many different segments of one shape holds an id. */
#define ROUTE_SIBLINGS_MAX 64
/* A segment with this many times the requests of its typical sibling is a route of its own. */
#define ROUTE_BUSY_FACTOR 4
/* Stands for the routes beyond a bound. */
#define ROUTE_OTHERS "(other routes)"
/* Stands for the paths that got a 404 and lie on no known route. */
#define ROUTE_NOT_FOUND "(not found)"

/* Stands for the GraphQL operations beyond a bound. */
#define OPERATION_OTHERS "other operations"

/* Where " (Monthly)" starts in "/graphql (Monthly)"; NULL for the route of no GraphQL operation. */
static inline const char *route_operation(const char *route)
{
	return *route == '/' ? strstr(route, " (") : NULL;
}

/* "checkout" is no id only because a thousand like "red-wool-scarf" share its place. */
enum segment_shape {
	SEGMENT_WORD,
	SEGMENT_SLUG,
	SEGMENT_SHAPE_CNT,
};

static inline enum segment_shape segment_shape_of(const char *segment, size_t sz)
{
	while (sz && isalpha((unsigned char)segment[sz - 1]))
		sz--;
	return sz ? SEGMENT_SLUG : SEGMENT_WORD;
}

bool segment_looks_like_id(const char *segment, size_t sz);
/* As ":name", or Next.js's "[name]". */
bool segment_is_parameter(const char *segment);

/* Percent-encodes all but visible ASCII, and cuts the text to fit. */
void copy_printable(char *out, size_t out_sz, const char *text, size_t sz);
/* "/a/b" for "/a/b?c" or "http://host/a/b", as copy_printable() writes it. */
void path_of_target(char *out, size_t out_sz, const char *target);
/* "/users/:id" for "/users/42", by the looks of each segment. */
void route_guess(char *out, size_t out_sz, const char *path);
/* False if the path is surely none of the route's. What follows a wildcard is not compared. */
bool route_fits(const char *route, const char *path);
/* Whether they differ only in the names of parameters. */
bool routes_are_alike(const char *a, const char *b);
