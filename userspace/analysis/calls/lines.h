/* Weighs the call paths that something came from, to name the commonest. */
#pragma once

#include "userspace/analysis/report.h"

struct weighed_line {
	struct stack stack;
	char *text; /* what was done there; may be NULL */
	uint64_t weight;
};

/* All zeroes is an empty one. It keeps only the heaviest. */
typedef ARRAY_OF(struct weighed_line) line_tally;

/* Either may be NULL, which is on no line. */
static inline bool on_one_line(const struct frame *a, const struct frame *b)
{
	return a && b && a->url == b->url && a->name == b->name && a->at.line == b->at.line;
}

/* Copies the stack and the text. */
void lines_add(line_tally *lines, struct stack stack, const char *text, uint64_t weight);
/* The heaviest with a line of the application, or else the heaviest. All zeroes if it is empty. */
struct weighed_line lines_best(const line_tally *lines);
/* Of all that have this one's text and caller's line. A call and its `await` are two frames. */
uint64_t lines_weight_like(const line_tally *lines, struct weighed_line like);
void lines_release(line_tally *lines);
