/* One reading of a heap. scan.c has its order, and the others a step each. */
#pragma once

#include "symbols/v8/pending/chains.h"

/* One suspended call, waiter of a pool or timer. */
struct scanned_wait {
	struct v8_wait wait; /* its count is 0 once it is seen to have ended */
	struct sighting promise; /* at the start of its chain; 0 unless a walk found that */
	uint64_t call; /* as in struct chain_walk */
	struct job_start start;
	uint32_t start_gc_cnt; /* `start` is good until this changes */
};

struct scan {
	struct v8_pending *reader;
	struct v8_waits *out;
	uint32_t full_gc_cnt; /* at its start: another moves every object */
	sighting_list promises, timer_lists;
	ARRAY_OF(struct scanned_wait) waits;
	struct word_table
		links; /* the promises inside chains, each with the count of collections + 1 */
	struct word_table chain_indexes, request_indexes; /* plus 1, by fingerprint */
	struct word_table roles; /* by map */
};

/* False once it must start again, or end. */
static inline bool scan_goes_on(const struct scan *scan)
{
	return !scan->reader->has_gone && scan->reader->view->full_gc_cnt == scan->full_gc_cnt;
}

/* NULL if there is no room. The result is good until the next call. */
struct scanned_wait *scan_add_wait(struct scan *scan, const struct chain_walk *walk);
/* Notes the promises that the chain has gone through, none of which starts another. */
void scan_add_links(struct scan *scan, const struct chain_walk *walk);
/* Returns its index plus 1; 0 if it has no route, or there is no room. */
uint32_t scan_add_request(struct scan *scan, const struct request_tally *request);

/* queues.c. Returns false if one of the reader's pools has moved; that one is forgotten. */
bool scan_pools(struct scan *scan, size_t waiters_max);
void scan_timers(struct scan *scan);
/* life.c. Sets the life of each wait that has a promise. */
void scan_life(struct scan *scan, uint64_t walk_cpu_ns);
