/* V8's own heap counters, read from outside, and the places where its collections can be probed. */
#pragma once

#include "symbols/modules.h"

/* A figure that cannot be read safely in this build is 0. */
struct v8_heap_figures {
	uint64_t used_bytes; /* of the old generation, large objects included */
	uint64_t limit_bytes; /* of the old generation: what --max-old-space-size sets */
	uint64_t allocated_bytes; /* in all generations, since the Isolate started; never falls */
};

struct v8_heap;

/* NULL if no figure can be read safely. `process` must outlive the result. */
struct v8_heap *v8_heap_open(const struct module *v8_module, const struct process *process,
			     uint64_t isolate);
void v8_heap_free(struct v8_heap *heap); /* accepts NULL */
/* False if this reading makes no sense, as in the middle of a collection. */
bool v8_heap_read(struct v8_heap *heap, struct v8_heap_figures *out);

/* Link-time addresses of function entries, each run by the Isolate's own thread. */
struct v8_gc_sites {
	uint64_t pause_start, pause_end; /* once each around every pause */
	uint64_t full_collection; /* between the two, in a mark-compact only */
};

/* False if the build lacks the symbols. */
bool v8_gc_sites_find(const struct module *v8_module, struct v8_gc_sites *out);
