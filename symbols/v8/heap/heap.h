/* V8's own heap counters, read from outside. */
#pragma once

#include "symbols/elf/modules.h"

/* A figure that cannot be read safely in this build is 0. */
struct v8_heap_figures {
	uint64_t used_bytes; /* of the old generation, large objects included */
	uint64_t limit_bytes; /* of the old generation: what --max-old-space-size sets */
	uint64_t allocated_bytes; /* in all generations, since the Isolate started; never falls */
	uint64_t large_bytes; /* the part of `used_bytes` that large objects take */
	uint64_t young_peak_bytes; /* the most that any reading found in the new space */
	uint64_t external_bytes; /* outside the heap, but known to V8: mostly Buffers' contents */
	uint64_t external_low_bytes; /* the least of that since the last full collection */
	uint32_t full_gc_cnt; /* that have ended */
	uint64_t survived_bytes; /* `used_bytes` after the last of those */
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

/* Addresses in the target; 0 where unknown. */
struct v8_collector {
	uint64_t state; /* 32 bits, 0 outside collections */
	uint64_t full_count; /* 32 bits; the count of all collections follows it */
	uint64_t young_area, old_area; /* each is a start, a top and a limit */
};

struct v8_collector v8_heap_collector(const struct v8_heap *heap);
