/* One line of a perf map: "START SIZE NAME", with the names that Node 18 to 26 write. */
#pragma once

#include "symbols/js_site.h"

/* Gives the name, or NULL if the line is malformed. `line` ends at a NUL, without its newline. */
char *perf_map_line_split(char *line, uint64_t *start, uint64_t *sz);
/* Cuts `name` into pieces, which `out` borrows. */
void perf_map_line_describe(char *name, struct js_site *out);
