/* The report's `memory`, and allocations for `heap` and for the page. */
#pragma once

#include "userspace/report/json/values.h"

cJSON *json_memory(const struct memory_report *memory);
/* An item of `allocationSites`. */
cJSON *json_allocation_site(const struct allocation_site *site);
/* For the flame graph; web/allocations.js describes the fields. */
cJSON *json_allocation_stacks(const struct allocation_report *allocations);
