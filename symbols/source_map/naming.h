/* Finds what a function was called before it was compiled or minified. */
#pragma once

#include "symbols/source_map/document.h"
#include "symbols/source_map/listing.h"

#define FUNCTION_NAME_SZ 256

/*
 * Reads the name in the original text. `place` is where the function's defined_at leads, by a
 * segment that starts `distance` columns before it. False if it has no name, or on any doubt.
 */
bool function_name_from_text(struct listing_place place, uint32_t distance,
			     const char *generated_name, char out[FUNCTION_NAME_SZ]);
/* Takes it from the map's `names`, if the token before `defined_at` is the generated name. */
bool function_name_from_names(const struct map_document *document, struct map_point defined_at,
			      const char *generated_name, char out[FUNCTION_NAME_SZ]);
