#pragma once

#include "core/diag.h"
#include "userspace/analysis/compare/digest.h"
#include "userspace/analysis/timeline/timeline.h"

/* The digest of a run that is at hand. Settles the timeline for a page. */
int digest_of_run(const struct report *report, struct timeline *timeline, const char *label,
		  struct digest *out, struct diag *d);
