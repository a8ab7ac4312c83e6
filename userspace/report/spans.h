/* A request's spans, and what became of a run's, as text and as JSON. */
#pragma once

#include <cjson/cJSON.h>

#include "userspace/analysis/requests/span_tree.h"
#include "userspace/report/text/page.h"

/* Nothing for an empty tree. Starts are shown from `request_start_ns`. */
void text_span_tree(struct page *page, const struct span_tree *tree, uint64_t request_start_ns);
/* A sentence on the spans that were not followed to their end, or NULL. The caller frees it. */
char *describe_span_losses(const struct span_counts_event *counts);

cJSON *json_spans(const struct span_tree *tree);
cJSON *json_span_counts(const struct span_counts_event *counts);
