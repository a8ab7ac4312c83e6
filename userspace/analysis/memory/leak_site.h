/* Which line makes what a census has seen grow, by the allocations that were sampled meanwhile. */
#pragma once

#include "core/facts/heap_census.h"
#include "userspace/analysis/memory/allocation_report.h"

/* NULL if no line stands out. */
const struct allocation_site *holder_site_of(const struct allocation_report *allocations,
					     const struct heap_census *census,
					     const struct census_holder *holder);
/* That of the census's leak. NULL also if nothing grows, or if `allocations` is NULL. */
const struct frame *leak_site_of(const struct allocation_report *allocations,
				 const struct heap_census *census);
