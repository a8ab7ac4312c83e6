/* Requests in words. The caller frees each result, which holds the target's text unescaped. */
#pragma once

#include "userspace/analysis/report.h"

extern const char *const request_outcome_names[];
extern const char *const request_part_names[REQUEST_PART_KIND_CNT];

/* "POST /import", with a route or a path. */
char *wording_request(const struct route_name *name, const char *path);
/* "a JSON.parse of POST /import" */
char *wording_known_stall(const struct known_stall *stall);
/* The same, for a request that may have had a share in it. */
char *wording_waited_behind(const struct met_stall *met);
/* "412 ms: 9 its own, 310 behind a JSON.parse of POST /import, 85 waiting for 127.0.0.1:5432" */
char *wording_request_verdict(const struct kept_request *request);
/* What was seen but not followed to an answer; NULL if there was nothing. */
char *wording_unfollowed(const struct request_report *requests);
