/* Was a map made for this text? A banner that is added after the build moves every line. */
#pragma once

#include "symbols/source_map/document.h"
#include "symbols/source_map/listing.h"

/*
 * Gives the lines by which the script has moved down since the map was made, usually 0. False if
 * the map does not fit, and no single shift makes it fit.
 */
bool map_fit_find_shift(const struct map_document *document, const struct listing *script,
			int32_t *line_shift);
