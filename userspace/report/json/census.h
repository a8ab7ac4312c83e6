/* A heap's census as JSON, in `loopscope heap` and in a report; and back from the former. */
#pragma once

#include "core/facts/heap_census.h"
#include "userspace/report/json/values.h"

struct allocation_report;
struct heap_comparison;

extern const char *const census_basis_names[CENSUS_UPPER_BOUND + 1];
extern const char *const link_kind_names[LINK_RUNTIME + 1];

/* `site` is where what grows is allocated; it may be NULL. */
cJSON *json_census(const struct heap_census *census, const struct frame *site);
/* `allocations` is NULL where they were not sampled. */
void json_heap_survey(FILE *out, const struct heap_survey *survey,
		      const struct allocation_report *allocations);
cJSON *json_heap_comparison(const struct heap_comparison *comparison);

/*
 * Reads what a comparison needs. Returns -ENOMSG, with no message, for a text that is no report of
 * `loopscope heap`. `out` starts zeroed, and is released also after a failure.
 */
int json_heap_survey_read(const char *text, size_t sz, const char *label, struct heap_survey *out,
			  struct diag *d);
