/* The objects that a trace has found and not yet visited, and a mark for each that it has found. */
#pragma once

#include "symbols/v8/census/pages.h"
#include "symbols/v8/census/paths.h"

struct v8_step {
	uint64_t address;
	uint32_t parent; /* the path of its holder */
	v8_edge edge;
};

struct v8_step_queue {
	struct v8_step *items;
	size_t capacity, first, cnt;
};

/* Zeroes in all but `view`. */
struct v8_frontier {
	struct v8_heap_view *view;
	struct word_table pages;
	uint64_t last_page;
	struct v8_page_marks *last_marks;
	uint32_t young_round; /* young pages' marks count only within it */
	struct v8_step_queue old, young;
	bool has_overflowed;
};

enum v8_claim {
	CLAIM_NONE, /* it is no strong pointer into this heap */
	CLAIM_TAKEN, /* it had been marked before */
	CLAIM_OLD,
	CLAIM_YOUNG,
};

/* Marks the object that `word` points to. */
enum v8_claim v8_frontier_claim(struct v8_frontier *frontier, uint64_t word);
void v8_frontier_unmark(struct v8_frontier *frontier, uint64_t word);
/* Whether it is marked, or else young if `or_young`. */
bool v8_frontier_is_marked(struct v8_frontier *frontier, uint64_t word, bool or_young);
/* After a scavenge, which has moved them all. */
void v8_frontier_forget_young(struct v8_frontier *frontier);
/* Leaves it empty. */
void v8_frontier_release(struct v8_frontier *frontier);

void v8_frontier_push(struct v8_frontier *frontier, enum v8_claim claim, struct v8_step step);
/* The oldest, so that paths are short; but the newest while the queue is long, to bound it. */
bool v8_step_pop(struct v8_step_queue *queue, struct v8_step *out);
