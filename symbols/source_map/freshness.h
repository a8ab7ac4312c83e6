/*
 * Does a map on disk describe the code that runs? Times alone cannot tell: a deploy after the start
 * looks like a script that was built and loaded late. So the times tell whether the map goes with
 * the script on disk, and the running text tells whether that script is the one that runs.
 */
#pragma once

#include "symbols/source_map/document.h"
#include "symbols/source_map/files.h"

/* A file that changed before this, in nanoseconds since 1970, is older than anything it loaded. */
int64_t freshness_start_ns(const struct process *process);
bool freshness_replaced_alone(const struct file_stamp *map, const struct file_stamp *script,
			      int64_t start_ns);
/* Does the script on disk have the site's running text in the same place? */
bool freshness_script_runs(const struct listing *script, const struct js_site *site);
/* False if the map was plainly made for other code than the site's. `script` may be NULL. */
bool freshness_map_fits(const struct map_document *document, const struct listing *script,
			const struct js_site *site);

static inline struct map_point map_point_of(struct position position)
{
	return (struct map_point){ position.line - 1, position.column ? position.column - 1 : 0 };
}
