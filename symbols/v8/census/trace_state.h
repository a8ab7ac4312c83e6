/* What tracer.c, which decides the order, shares with scanner.c, which reads one object. */
#pragma once

#include "symbols/v8/census/frontier.h"
#include "symbols/v8/census/tracer.h"

/* A large or weak table, which is put off until all that is nearer has been visited. */
struct put_off_store {
	uint64_t slot; /* that points to it, in an old object; else 0 */
	uint64_t word; /* tagged */
	size_t sz, done_cnt;
	uint32_t path;
	v8_edge edge;
	int restart_cnt;
};

struct saved_tally {
	struct v8_tally *tally, before;
};

struct trace {
	struct v8_heap_view *view;
	struct v8_classes *classes;
	struct v8_paths *paths;
	struct v8_frontier frontier;
	bool is_scouting; /* it only looks for the top levels */

	/* Of the attempt under way, which a scavenge may undo. */
	uint32_t attempt;
	bool is_retry;
	ARRAY_OF(struct saved_tally) saved;
	ARRAY_OF(struct put_off_store) put_off;
	ARRAY_OF(uint64_t) marked_stores;

	struct v8_top_levels *top_levels;

	uint64_t done_bytes, done_cnt;
};

static inline uint64_t top_level_key(uint32_t url, uint32_t class)
{
	return (uint64_t)url << 32 | class;
}

/* Counts the object, and puts what it holds on the frontier. */
void trace_visit(struct trace *trace, const struct v8_step *step, bool is_young);
/* The same for the next chunk of a store. Returns where that ends, in words; 0 if nothing is left.
 */
size_t trace_visit_chunk(struct trace *trace, struct put_off_store *store);
/* Puts a root on the frontier. */
void trace_follow_root(struct trace *trace, uint64_t word, v8_edge edge);
