/* Adds up the routes of a report, and joins those that turn out to differ only in an id. */
#pragma once

#include "userspace/analysis/requests/request_health.h"

#define ROUTES_MAX 1000
/* Routes that cause stalls, fail or hang may fill the table up to this. */
#define NOTABLE_ROUTES_MAX 20000

/* All zeroes is an empty one. */
struct route_table {
	struct route_row *rows;
	ARRAY_OF(struct request_label) learnt;
};

struct route_name route_name_of(const char *method, const char *route);
bool route_names_equal(const struct route_name *a, const struct route_name *b);
/* Likewise, where one is the framework's route and the other may be a guess from a path. */
bool route_names_fit(const struct route_name *a, const struct route_name *b);

/* Makes room for a route that may turn out to have caused a stall, before its sums come. */
void route_table_reserve(struct route_table *table, struct route_name name);
void route_table_add(struct route_table *table, uint64_t time_ns, const struct route_event *sums);
void route_table_add_request(struct route_table *table, uint64_t time_ns,
			     const struct request_event *request);
void route_table_add_waiting(struct route_table *table, const struct route_name *name,
			     struct waiting_requests waiting);
void route_table_add_stall(struct route_table *table, const struct route_name *name, uint64_t ns);
/* The framework has this route for this path. It replaces the route that was guessed for it. */
void route_table_learn(struct route_table *table, const struct request_label *label);
/* Fills in the report's routes, their findings and its totals. */
void route_table_finish(struct route_table *table, struct request_report *report);
/* After that: gives a name the route that it was joined to, if any. */
void route_table_rename(const struct route_table *table, struct route_name *name);
void route_table_clear(struct route_table *table);
