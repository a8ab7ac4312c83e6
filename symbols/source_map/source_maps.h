/* Translates positions in generated JavaScript to the original source. */
#pragma once

#include "core/process/process.h"
#include "symbols/js_site.h"

/* Callbacks that read the running script. */
struct script_source {
	/* Its sourceMappingURL, which the caller frees; NULL if it has none. */
	char *(*map_url)(void *context, int32_t script_id);
	void *context; /* one for each isolate, within which script ids are unique */
};

struct source_maps;

/* `process` and `warner` must outlive the result. */
struct source_maps *source_maps_new(const struct process *process, const struct warner *warner);
void source_maps_free(struct source_maps *maps); /* accepts NULL */

/*
 * Fills `original` and returns true if the site's script has a map that covers it. A map that is
 * missing, stale, too large or malformed gets one warning. For a site with no script id, as from a
 * perf map, `source` may be NULL: the sourceMappingURL is then read from the script on disk.
 * `original` may borrow the name of `generated`, and its defined_at may be unknown.
 */
bool source_maps_translate(struct source_maps *maps, const struct script_source *source,
			   const struct js_site *generated, struct js_site *original);
/* Call before `source->context` is freed. */
void source_maps_forget(struct source_maps *maps, const struct script_source *source);
