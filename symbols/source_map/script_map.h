/* One script's source map: its location, and the parts of it that are loaded now. */
#pragma once

#include "symbols/source_map/document.h"
#include "symbols/source_map/files.h"
#include "symbols/source_map/listing.h"

#define FUNCTION_NAME_SZ 256

/* For one that is not in base64, and so has to be held whole. */
#define MAP_DATA_URL_MAX_SZ (16 * MIB)

/* Holds the strings of a translated site, apart from its url. */
struct site_strings {
	char name[FUNCTION_NAME_SZ];
	char text[LISTING_EXCERPT_SZ];
};

struct script_map;

/*
 * Errors are -errno: that of opening the map, -EREMOTE if it is no file, -EFBIG, -EBADMSG if it is
 * malformed, -ESTALE, -EILSEQ if it does not fit its script. A map that cannot be found is returned
 * all the same, and fails to load.
 */
struct script_map *script_map_locate(const struct process *process, const char *script_url,
				     const struct map_url *map_url);
void script_map_free(struct script_map *map);

/* Equal for two scripts that can share one map, such as the same file in two workers. */
const char *script_map_key(const struct script_map *map);
/* The map's path, or words that stand for it. */
const char *script_map_label(const struct script_map *map);

bool script_map_is_loaded(const struct script_map *map);
bool script_map_is_loading(const struct script_map *map);
/*
 * `map_url` is the one that it was located with. With `in_background`, a large map gives
 * -EINPROGRESS, and script_map_finish_load() is to be called until that gives something else.
 */
int script_map_load(struct script_map *map, const struct map_url *map_url, bool in_background);
/* With `waits`, it gives -EINPROGRESS only if the load has been going on for too long. */
int script_map_finish_load(struct script_map *map, bool waits);
/* It must be loaded. Returns 1, 0 if the site has no original, or -ESTALE. */
int script_map_translate(struct script_map *map, const struct js_site *generated,
			 struct js_site *original, struct site_strings *strings);

size_t script_map_kept_sz(const struct script_map *map);
/* The size of the map, up to 64 MiB, for each time that it has been loaded. */
size_t script_map_parsed_sz(const struct script_map *map);
/* Frees the texts of files, but for the last used if `keep_last`. They are read again on demand. */
void script_map_drop_listings(struct script_map *map, bool keep_last);
void script_map_unload(struct script_map *map);

/*
 * Gives the lines by which the script has moved down since the map was made, usually 0. False if
 * the map does not fit, and no single shift makes it fit.
 */
bool map_fit_find_shift(const struct map_document *document, const struct listing *script,
			int32_t *line_shift);

/*
 * Reads the name in the original text. `place` is where the function's defined_at leads, by a
 * segment that starts `distance` columns before it. False if it has no name, or on any doubt.
 */
bool function_name_from_text(struct listing_place place, uint32_t distance,
			     const char *generated_name, char out[FUNCTION_NAME_SZ]);
/* Takes it from the map's `names`, if the token before `defined_at` is the generated name. */
bool function_name_from_names(const struct map_document *document, struct map_point defined_at,
			      const char *generated_name, char out[FUNCTION_NAME_SZ]);
