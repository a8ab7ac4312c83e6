/* Node runs TypeScript with blanks in place of its types. This gives a line back its own text. */
#pragma once

#include "core/process/process.h"
#include "symbols/js_site.h"

struct stripped_line;

/*
 * The site's line as it was written, or without the gaps if its file no longer tells. Any other
 * site's text is returned as it is. `lines` starts as NULL; the result lasts until the next call.
 */
const char *stripped_text(struct stripped_line **lines, const struct process *process,
			  const struct js_site *site);
void stripped_lines_free(struct stripped_line **lines);
