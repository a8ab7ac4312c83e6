/* The text that is shown for a position in a source. */
#pragma once

#include "symbols/v8/objects/line_index.h"
#include "symbols/v8/objects/strings.h"

/*
 * The line, trimmed; of a longer one, JS_SITE_TEXT_MAX units around the position. The caller frees
 * it. NULL if it cannot be read.
 */
char *v8_excerpt(struct v8_memory *memory, const struct v8_object *source,
		 const struct v8_line *line, size_t position);
