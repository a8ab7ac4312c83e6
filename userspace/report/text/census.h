/* A heap's census as text, in `loopscope heap` and in a report. */
#pragma once

#include "core/facts/heap_census.h"
#include "userspace/report/text/page.h"

struct allocation_report;
struct heap_comparison;

/* `site` is where what grows is allocated; it may be NULL. */
void text_census(struct page *page, const struct heap_census *census, const struct frame *site);

/* `allocations` is NULL where they were not sampled. */
void text_heap_survey(FILE *out, const struct text_style *style, const struct heap_survey *survey,
		      const struct allocation_report *allocations);
void text_heap_comparison(FILE *out, const struct text_style *style,
			  const struct heap_comparison *comparison);
