/* The frame of a place in a script, whichever engine saw it: its path, package and origin. */
#pragma once

#include "core/catalog.h"
#include "symbols/js_site.h"

/* `original` is what a source map makes of `generated`; NULL if none does. */
const struct frame *script_frame(struct catalog *catalog, const struct js_site *generated,
				 const struct js_site *original);
/* `pattern` is NULL or empty if it is unknown. */
const struct frame *script_regex_frame(struct catalog *catalog, const char *pattern);
/* An ES module's url becomes the path that an editor opens. The caller frees it. */
char *script_shown_url(const char *url);
