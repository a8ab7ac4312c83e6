/* V8's own heap counters, read from outside. */
#pragma once

#include "symbols/elf/modules.h"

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
/*
 * False if this reading makes no sense, as may happen in the middle of a collection. Only the
 * differences of allocated_bytes are accurate, and the more so the fewer collections lie between.
 */
bool v8_heap_read(struct v8_heap *heap, struct v8_heap_figures *out);
