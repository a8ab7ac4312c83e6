/* Sums calls by loop and statement, and judges whether a statement is slow or repeated. */
#pragma once

#include "core/hash.h"
#include "userspace/analysis/calls/lines.h"

/* What the requests of one route did with a statement. */
struct route_calls {
	struct route_name name;
	bool is_repeated; /* each of them made REPEATED_TRIPS_MIN round trips, or more */
	struct call_use_event sums; /* without names */
	line_tally callers;
};

struct call_row {
	UT_hash_handle hh;
	uint64_t key;
	struct call_summary summary; /* its caller is filled in only for a report */
	line_tally callers; /* by time */
	ARRAY_OF(struct route_calls) routes;

	uint64_t limit_ns; /* one call of this length is slow; so are several shorter ones */
	uint64_t slow_cnt, slow_ns;
	uint64_t slow_second_cnt, bad_second_cnt; /* with a slow call; with many of them */
	uint64_t latest_slow_ns;
	uint64_t seen_ns, open_cnt, oldest_ns; /* the calls that were out at the latest event */
	uint64_t while_full_ns; /* the time of its calls while its target's pool was full */
};

/* All zeroes is an empty one. */
struct call_table {
	struct call_row *rows;
};

void call_table_add(struct call_table *table, const struct event *calls, bool pool_is_full);
void call_table_add_route(struct call_table *table, const struct event *route_calls);
/* Lists its statements in the report. */
void call_table_report(const struct call_table *table, struct request_report *report);
void call_table_clear(struct call_table *table);

/* The slow calls of a database's statement, also those that are still out; 0 if they are strays. */
uint64_t call_row_slow_cnt(const struct call_row *row);
/* Whether that is a query for each row of a list. While a pool is full, long gaps are its. */
bool call_row_is_n_plus_one(const struct call_row *row, const struct route_calls *route,
			    bool pool_was_full);
/* The application's line in a caller, above any helper that several statements go through. */
const struct frame *call_table_line(const struct call_table *table, pid_t tid, struct stack caller);
