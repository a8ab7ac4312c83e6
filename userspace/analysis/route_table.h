/* Adds up the routes of a report, and joins those that turn out to differ only in an id. */
#pragma once

#include "userspace/analysis/request_report.h"

#define ROUTES_MAX 1000

/* All zeroes is an empty one. */
struct route_table {
	struct route_row *rows;
};

struct route_name route_name_of(const char *method, const char *route);
bool route_names_equal(const struct route_name *a, const struct route_name *b);

void route_table_add(struct route_table *table, const struct route_event *sums);
void route_table_add_stall(struct route_table *table, const struct route_name *name, uint64_t ns);
/* Fills in the report's routes and its totals. */
void route_table_finish(struct route_table *table, struct request_report *report);
/* After that: gives a name the route that it was joined to, if any. */
void route_table_rename(const struct route_table *table, struct route_name *name);
void route_table_clear(struct route_table *table);
