/* The parts of the text report. One with nothing to say writes nothing. */
#pragma once

#include "userspace/analysis/requests/span_tree.h"
#include "userspace/report/text/page.h"

/* The header, and the line that sums up. */
void text_summary(struct page *page, const struct report *report);
/* Slow I/O, lag and memory. */
void text_inspection(struct page *page, const struct report *report);
void text_own_pauses(struct page *page, const struct report *report);
void text_worst_stalls(struct page *page, const struct report *report);
void text_loops(struct page *page, const struct report *report);
void text_cpu(struct page *page, const struct report *report);
void text_hot_functions(struct page *page, const struct report *report);
/* Losses, omissions, the engine's limits and warnings. */
void text_caveats(struct page *page, const struct report *report);
void text_resonances(struct page *page, const struct report *report);

void text_requests(struct page *page, const struct report *report);
/* Numbered from `first_number` on: the worst in full, and the others one line each. */
void text_route_findings(struct page *page, const struct report *report, size_t first_number);
/* Starts are shown from `request_start_ns`. */
void text_span_tree(struct page *page, const struct span_tree *tree, uint64_t request_start_ns);
/* A sentence on the spans that were not followed to their end, or NULL. The caller frees it. */
char *describe_span_losses(const struct span_counts_event *counts);
/* Rows of a finding, and of a stall under --watch. */
void text_guilty_routes_row(struct page *page, const struct finding *finding);
void text_guilty_request_row(struct page *page, const struct guilty_request *guilty);

/* Begins a paragraph with a request's method, path and fate. */
void text_begin_request(struct page *page, size_t indent, const struct kept_request *request);

/* `loopscope requests`, with this many of the slowest and of the failed. */
void text_request_list(FILE *out, const struct text_style *style, const struct report *report,
		       size_t listed_max);
/* `loopscope trace`: each request of the report in full. */
void text_trace(FILE *out, const struct text_style *style, const struct report *report);
