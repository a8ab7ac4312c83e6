/* The findings about routes: requests-failing and requests-hanging. */
#pragma once

#include "userspace/report/json/values.h"
#include "userspace/report/text/page.h"

/* "55 requests to GET /me have had no response, the oldest for 5.9 s". The caller frees it. */
char *wording_route_finding(const struct route_finding *finding);
/* An entry of blockingPatterns. */
cJSON *json_route_finding(const struct route_finding *finding);
/* Appends one for each of the report's. */
void json_route_findings(cJSON *patterns, const struct report *report);
/* Numbered from `first_number` on: the worst in full, and the others one line each. */
void text_route_findings(struct page *page, const struct report *report, size_t first_number);
