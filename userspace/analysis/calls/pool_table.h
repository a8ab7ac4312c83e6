/* Sums what is seen of each pool of connections, and judges why one is full. */
#pragma once

#include "userspace/analysis/calls/lines.h"

struct waiting_route {
	struct route_name name;
	uint64_t cnt; /* the most at one look */
};

struct full_spell {
	uint64_t start_ns, end_ns;
};

/* Connections with no call out, at one moment. */
struct idle_links {
	uint64_t cnt, new_cnt, silent_cnt, in_transaction_cnt, least_idle_ns;
	line_tally last_calls; /* by connections; each text is a statement */
};

/* One loop's connections to one target. */
struct connection_pool {
	pid_t pid, tid;
	char *target; /* empty if unknown */

	/* From the heap. These sums are of the looks that found it full, with calls waiting. */
	uint64_t looked_ns, full_at_ns; /* the latest look, and the latest such */
	struct pool_event look; /* that one, without its target */
	uint64_t look_cnt, full_ns, longest_queue_cnt;
	uint64_t waiting_ns, in_use_ns, busy_ns, unused_ns, opening_ns; /* counts times time */
	ARRAY_OF(struct full_spell) spells;
	line_tally waiters; /* each text is what is awaited */
	ARRAY_OF(struct waiting_route) routes;
	/* The waiters that hold one of its connections, at the last look that found any. */
	line_tally holders;
	uint64_t holder_cnt, holders_ns;

	/* From the sockets, while it was full. */
	uint64_t call_cnt, served_ns, waits_ns; /* the last: in calls that wait by design */
	uint64_t transaction_call_cnt;
	uint64_t called_ns; /* when calls last ended */
	uint64_t stalled_ns;
	bool requests_were_slow, requests_hang;
	struct idle_links next_idle, idle, idle_while_full;
	struct idle_links in_transaction; /* the last that were idle in one, full or not */
	uint64_t in_transaction_ns;
	bool was_full; /* when `idle` was taken */
	uint64_t returned_cnt; /* connections that were used again after they had been idle */

	/* Requests that were handed a connection by another. This needs no look at the heap. */
	uint64_t charged_cnt, charged_ns, handed_cnt, handed_ns;
	line_tally handed_to;
};

/* All zeroes is an empty one. */
struct pool_table {
	ARRAY_OF(struct connection_pool *) pools;
	struct connection_pool *listed; /* whose waiters come next; NULL if it was not full */
};

/* Takes any event. */
void pool_table_accept(struct pool_table *table, const struct event *event);
struct connection_pool *pool_table_find(const struct pool_table *table, pid_t tid,
					const char *target);
void pool_table_clear(struct pool_table *table);

/* Whether calls waited for it within the second before that time. Accepts NULL. */
bool pool_is_full_at(const struct connection_pool *pool, uint64_t time_ns);
bool pool_was_full_within(const struct connection_pool *pool, uint64_t start_ns, uint64_t end_ns);
/* How long a call waited for it, on average; 0 if unknown. */
uint64_t pool_mean_wait_ns(const struct connection_pool *pool);
/* Its lent connections that have long had no call. */
uint64_t pool_idle_cnt(const struct connection_pool *pool);

/* The time so far of a pool's calls that are still out. */
struct open_calls {
	uint64_t served_ns, waits_ns;
};

/* What its connections were doing, as a poolState. TERM_NONE if its waits are no fault. */
enum term pool_judge(const struct connection_pool *pool, struct open_calls open,
		     uint64_t threshold_ns);
