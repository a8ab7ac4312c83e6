/* One self-contained page, as docs/guide/html.md describes it. */
#pragma once

#include <stdio.h>

#include "core/diag.h"
#include "userspace/analysis/compare/comparison.h"
#include "userspace/analysis/timeline/timeline.h"
#include "userspace/report/render.h"

struct allocation_report;
struct heap_comparison;
struct heap_survey;
struct rule_results;

/* The page shows the parts that are not NULL. */
struct html_content {
	const struct report *report;
	const struct timeline *timeline; /* of the report, or of the comparison's later run */
	const struct comparison *comparison;
	const struct timeline *baseline; /* of its earlier run */
	const struct rule_results *rules; /* of a comparison alone; a report has its own */
	const struct heap_survey *heaps;
	const struct allocation_report *allocations; /* of those heaps */
	const struct heap_comparison *heap_comparison;
};

/* Fails if this binary was built without the page's libraries. */
int html_check(struct diag *d);
/* The page's style sheet, which serve also uses. */
extern const char page_style[];
/* What the page's script is given, as JSON. */
void html_data(FILE *out, const struct html_content *content);
/* The caller flushes and checks the stream. */
void html_page(FILE *out, const struct html_content *content);
