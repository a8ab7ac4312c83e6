/* Finds the row of advice that fits what some stretch of time is blamed on. */
#pragma once

#include "core/facts/heap_census.h"
#include "userspace/analysis/advice/row.h"
#include "userspace/analysis/report.h"

struct weighed_stack {
	struct stack stack;
	uint64_t ns;
};

/*
 * Sets the blame's clues and called package from the stacks of `total_ns` of the code's own time.
 * Light stacks may be missing. The blame needs its async callers first. Not thread-safe.
 */
void advice_weigh(const struct weighed_stack *stacks, size_t cnt, uint64_t total_ns,
		  struct blame *blame);
/* A finding is judged by the clues of all of its stalls. `sum` keeps its own hot line. */
void clues_add(struct clues *sum, const struct clues *more);

/* NULL if no row fits. */
const struct advice_row *advice_for(const struct blame *blame);
/* For a holder that grows. The second comes on top of the first, and is NULL unless it fits. */
const struct advice_row *advice_for_holder(const struct census_holder *holder);
const struct advice_row *advice_for_slices(const struct heap_census *census,
					   const struct census_holder *holder);

/* All rows, in the order in which they are tried; NULL past the last. */
const struct advice_row *advice_row_at(size_t index);

static inline unsigned int clue_number(size_t row_index, size_t clue_index)
{
	return row_index * ROW_CLUES_MAX + clue_index;
}
