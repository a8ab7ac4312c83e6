/* The words for a heap's census. The caller frees each text. */
#pragma once

#include "userspace/analysis/compare/heap_comparison.h"
#include "userspace/report/wording/format.h"

/* What grows, who holds it and, unless `site` is NULL, where it is allocated. Whole sentences. */
char *census_wording_headline(const struct heap_census *census, const struct frame *site);
/* "Session", or "closure onData (feed.js:12)". */
char *census_wording_class(const char *name, const char *url, uint32_t line);
/* "Held by the Map `sessions` (1,200 entries) in cache.js" */
char *census_wording_held_by(const struct census_holder *holder);
/* From its variable down to its class: "sessions[…].user". Empty if no name lies on the way. */
char *census_wording_path(const struct census_holder *holder);
/* "an entry of Map (1,200 entries)" */
char *census_wording_link(const struct census_link_event *link);
/* The fix for a holder of this census. */
char *census_wording_advice(const struct heap_census *census, const struct census_holder *holder);
/* What weakens its figures; NULL if nothing does. */
char *census_wording_caveat(const struct heap_census *census);
/* The totals, and which leaks are new, go on or have stopped. */
char *census_wording_comparison(const struct heap_comparison *comparison);

/* "+4.1 MiB", "-12 KiB", "0 B" */
struct figure census_wording_change(int64_t bytes);
