/*
 * The ways in which objects are held, as a tree. A path stands for all objects of one class that
 * the objects of its parent hold in one way, such as "the Sessions in that Map". It outlasts
 * collections, so successive traces show which path grows.
 */
#pragma once

#include "core/facts/census_event.h"
#include "symbols/v8/census/classes.h"

#define ROOT_PATH 0
#define NO_PATH UINT32_MAX

/* A way of holding: a kind of link, and a name. For a link to a scope, a function instead. */
typedef uint32_t v8_edge;

#define EDGE_KIND_BITS 5
#define EDGE(kind, detail) ((v8_edge)((detail) << EDGE_KIND_BITS | (kind)))
#define EDGE_KIND(edge) ((enum link_kind)((edge) & ((1 << EDGE_KIND_BITS) - 1)))
#define EDGE_DETAIL(edge) ((edge) >> EDGE_KIND_BITS)

static inline bool edge_is_of_collection(v8_edge edge)
{
	return EDGE_KIND(edge) == LINK_ELEMENT || EDGE_KIND(edge) == LINK_ENTRY ||
	       EDGE_KIND(edge) == LINK_WEAK_ENTRY;
}

static inline bool edge_leads_to_scope(v8_edge edge)
{
	return EDGE_KIND(edge) == LINK_CLOSURE || EDGE_KIND(edge) == LINK_OUTER_SCOPE;
}

/* From the root to a file's scope or to the global object, which need no holder. */
#define EDGE_TO_TOP_LEVEL(url) EDGE(LINK_INTERNAL, url)

struct v8_path {
	uint32_t parent; /* always an earlier path */
	v8_edge edge;
	uint32_t class;
	uint32_t function; /* of its latest object */
	uint8_t depth;
	bool is_list; /* its objects hold more of their own sort, which it stands for too */
	uint32_t first_entry_cnt; /* the series' `extra` in the first trace */
	uint64_t address; /* likewise */
	struct v8_tally tally; /* the bytes are the objects' own */
	struct v8_series
		series; /* the bytes include those of the paths below; `extra` is entries */
};

struct v8_paths {
	struct v8_path *all; /* never moves */
	size_t cnt;
	struct word_table children;
	struct word_table settled; /* by address: lone objects that held much in the last trace */
	const struct v8_class *classes;
};

void v8_paths_init(struct v8_paths *paths, const struct v8_classes *classes);
void v8_paths_release(struct v8_paths *paths);
/* The path of an object of `class` that `parent` holds. NO_PATH if there is no room for it. */
uint32_t v8_paths_child(struct v8_paths *paths, uint32_t parent, v8_edge edge, uint32_t class);
/*
 * The path that this very object had in the last trace; else NO_PATH. An object may have several
 * holders, and what it holds would seem to shrink and grow if they took turns.
 */
uint32_t v8_paths_settled(const struct v8_paths *paths, uint64_t address, uint32_t class);
/* Adds the tallies of a finished trace to the series. */
void v8_paths_finish_trace(struct v8_paths *paths, bool is_first);
