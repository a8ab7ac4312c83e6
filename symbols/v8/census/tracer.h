/*
 * Follows the strong pointers from the roots, as the collector would, and counts each object that
 * it reaches under its class and its path. So garbage is left out, and young objects are not.
 */
#pragma once

#include "symbols/v8/census/frontier.h"

/* A file's scope, an ES module or the global object. */
struct v8_top_level {
	uint64_t word;
	uint32_t class, url;
	uint32_t young_round; /* in which it was found; 0 if it is old */
};

/*
 * Kept from trace to trace, since all that holds a file's scope may be a timer that is just then
 * on the move. All zeroes at first; the caller releases its members.
 */
struct v8_top_levels {
	ARRAY_OF(struct v8_top_level) found;
	struct word_table repeated; /* those of which there are several, by url and class */
	uint32_t full_gc_cnt;
};

/* Is shown what has been reached, every few milliseconds and at the end. Returns whether to go on.
 */
struct v8_mark_watcher {
	bool (*look)(void *context, struct v8_frontier *frontier);
	void *context;
};

/*
 * Leaves its counts in the tallies of the classes and the paths. Returns as v8_walk() does.
 * `is_rough` says whether objects may have been missed or counted twice.
 */
int v8_trace(struct v8_heap_view *view, struct v8_classes *classes, struct v8_paths *paths,
	     struct v8_top_levels *top_levels, bool *is_rough);
/* Only to learn what is reachable. Returns whether it has seen all that is. */
bool v8_trace_marks(struct v8_heap_view *view, const struct v8_offsets *offsets,
		    struct v8_mark_watcher watcher);
