/* Translates positions in generated JavaScript to the original source. */
#pragma once

#include "core/process/process.h"
#include "symbols/js_site.h"

/* Callbacks that read the running script. */
struct script_source {
	/* Its sourceMappingURL, which the caller frees; NULL if it has none. */
	char *(*map_url)(void *context, int32_t script_id);
	void *context; /* one for each isolate, within which script ids are unique */
	/* Optional. Where a very long sourceMappingURL lies in the target, a byte a character. */
	bool (*long_map_url)(void *context, int32_t script_id, uint64_t *address, size_t *sz);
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
/* From now on a large map is loaded by another thread, and translates nothing until it is there. */
void source_maps_load_in_background(struct source_maps *maps);
/* How many sites have gone untranslated because their map was still loading. */
uint64_t source_maps_early_cnt(const struct source_maps *maps);
/* Takes in the maps that have been loaded. Returns whether none is still loading. */
bool source_maps_finish_loads(struct source_maps *maps, bool waits);
/* Call before `source->context` is freed. */
void source_maps_forget(struct source_maps *maps, const struct script_source *source);
