/* Successive readings of one heap, and what they show. docs/internals/census.md has the method. */
#pragma once

#include "symbols/v8/census/result.h"

struct v8_census;

/* Fails as v8_view_open() does. `offsets` are those of the Isolate's reader. */
int v8_census_open(const struct v8_heap_source *source, const struct v8_offsets *offsets,
		   struct v8_census **out, struct diag *d);
void v8_census_free(struct v8_census *census); /* accepts NULL */

/* These return false, and count nothing, if the pace has ended them or the heap has gone. */

/* Counts all that lies in the old generation. Before a first trace, it makes the closures' classes.
 */
bool v8_census_walk(struct v8_census *census);
/* Counts what is reachable, and by which path. */
bool v8_census_trace(struct v8_census *census);

/* What its pages held at the last walk. */
uint64_t v8_census_stored_bytes(const struct v8_census *census);
/* False before the first walk. `swapped_bytes` are the process's. */
bool v8_census_result(struct v8_census *census, struct v8_function_namer namer,
		      uint64_t swapped_bytes, struct heap_census *out);
