/* A request's spans as trees, with each one's cost added up from below. */
#pragma once

#include "core/event.h"
#include "core/memory.h"

#define SPAN_TREE_MAX 2000

struct span_node {
	struct span_event span; /* it owns the name. A parent that is missing has become 0 */
	struct span_cost total; /* its own and its descendants' */
	uint32_t depth;
};

/* All zeroes is an empty one. */
struct span_tree {
	ARRAY_OF(struct span_node) nodes; /* each before its descendants, and they before others */
	uint64_t omitted_cnt;
};

void span_tree_release(struct span_tree *tree);

/* Holds the spans of the request whose own event comes next. All zeroes is an empty one. */
struct span_collector {
	struct span_tree pending; /* in the order of their events; the owner releases it */
	pid_t tid;
	uint64_t request_id;
	struct span_counts_event counts; /* of the whole run */
};

/* Takes EVENT_SPAN and EVENT_SPAN_COUNTS. */
void span_collector_accept(struct span_collector *collector, const struct event *event);
/* The spans of the request that `event` tells of; the caller releases them. There may be none. */
struct span_tree span_collector_take(struct span_collector *collector, const struct event *event);
