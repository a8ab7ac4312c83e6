/* Where one live Heap keeps its figures. All addresses are the target's; 0 stands for unknown. */
#pragma once

#include "symbols/arch/evaluator.h"
#include "symbols/elf/modules.h"

#define HEAP_OLD_SPACES_MAX 12
/* No heap is this large. */
#define HEAP_BYTES_MAX (1ULL << 42)

/* What a V8 without a total of allocated bytes has instead. Either all are known, or none. */
struct heap_counters {
	uint64_t new_space_accessor; /* Heap::NewSpaceAllocationCounter() */
	uint64_t new_space_allocated_at_gc;
	uint64_t old_allocated_at_full_gc, old_size_at_full_gc;
	uint64_t gc_count; /* 32 bits */
	uint64_t tracer; /* the GCTracer */
};

struct heap_layout {
	uint64_t heap;
	uint64_t new_space, new_large_space, large_space;
	uint64_t old_spaces[HEAP_OLD_SPACES_MAX];
	size_t old_space_cnt;
	uint64_t limit;
	uint64_t semi_space_max_bytes; /* a size, known when `limit` is */
	uint64_t gc_state; /* 32 bits, 0 outside collections */
	uint64_t total_allocated; /* V8 14 and later */
	struct heap_counters counters;
	uint64_t full_gc_count; /* 32 bits; it rises as the pause begins */
	uint64_t promoted_accessor; /* Heap::PromotedSinceLastGC() */
	uint64_t external_bytes, external_low_bytes;
	uint64_t young_area, old_area; /* each is a start, a top and a limit */
};

/* False if not even the spaces can be found. */
bool heap_layout_derive(const struct module *v8_module, const struct process *process,
			struct heap_eval *eval, uint64_t isolate, struct heap_layout *out);

/* What the space's own Size() says. False if it is no longer a space of this heap. */
bool heap_space_size(struct heap_eval *eval, uint64_t heap, uint64_t space, uint64_t *bytes);
