#pragma once

#include "userspace/server/selection.h"
#include "userspace/server/summary_cache.h"

/* The selected recordings, with the summaries that are ready, as web/served.js describes them. */
void listing_write(FILE *out, const struct library_listing *listing,
		   const struct selection *selection, struct summary_cache *summaries);
