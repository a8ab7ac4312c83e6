/* Requests as text. What has nothing to say writes nothing. */
#pragma once

#include "userspace/report/text/page.h"

/* The section of the report. */
void text_requests(struct page *page, const struct report *report);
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
