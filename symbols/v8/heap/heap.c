#include "symbols/v8/heap/heap.h"

#include "symbols/v8/heap/heap_allocation.h"
#include "symbols/v8/heap/heap_layout.h"

/* Enough of a GCTracer to hold the sizes in its first two events. */
#define TRACER_SEARCH_SZ (2 * KIB)
#define STEEP_FALL_TO_PERCENT 90

struct v8_heap {
	const struct process *process;
	struct heap_eval *eval;
	struct heap_layout layout;
	struct heap_allocation allocation;
	struct v8_heap_figures figures;
};

struct v8_heap *v8_heap_open(const struct module *v8_module, const struct process *process,
			     uint64_t isolate)
{
	struct v8_heap *heap =
		must_new(struct v8_heap, .process = process, .eval = heap_eval_new(process));

	if (heap_layout_derive(v8_module, process, heap->eval, isolate, &heap->layout))
		return heap;
	v8_heap_free(heap);
	return NULL;
}

void v8_heap_free(struct v8_heap *heap)
{
	if (!heap)
		return;
	heap_eval_free(heap->eval);
	free(heap);
}

static bool read_used(struct v8_heap *heap, uint64_t *used_bytes)
{
	const struct heap_layout *layout = &heap->layout;

	*used_bytes = 0;
	for (size_t i = 0; i < layout->old_space_cnt; i++) {
		uint64_t bytes;

		if (!heap_space_size(heap->eval, layout->heap, layout->old_spaces[i], &bytes))
			return false;
		*used_bytes += bytes;
	}
	return true;
}

static bool read_counters(struct v8_heap *heap, uint64_t used_bytes, struct heap_reading *out)
{
	const struct heap_layout *layout = &heap->layout;
	const struct heap_counters *counters = &layout->counters;
	uint64_t old_allocated = heap_eval_word(heap->eval, counters->old_allocated_at_full_gc);
	uint64_t old_size = heap_eval_word(heap->eval, counters->old_size_at_full_gc);
	uint64_t tracer[TRACER_SEARCH_SZ / sizeof(uint64_t)], small_bytes, large_bytes;
	struct heap_eval_result counter;

	if (old_size >= HEAP_BYTES_MAX ||
	    !heap_space_size(heap->eval, layout->heap, layout->new_space, &small_bytes) ||
	    !heap_space_size(heap->eval, layout->heap, layout->new_large_space, &large_bytes) ||
	    !heap_eval_call(heap->eval, counters->new_space_accessor, layout->heap, &counter) ||
	    !process_read(heap->process, counters->tracer, tracer, sizeof(tracer)))
		return false;
	/* The thread may have moved to another page between our reads of its pointers. */
	if (small_bytes > layout->semi_space_max_bytes ||
	    counter.value - heap_eval_word(heap->eval, counters->new_space_allocated_at_gc) >
		    small_bytes)
		return false;
	out->new_space_allocated_bytes = counter.value;
	out->old_allocated_bytes = old_allocated + used_bytes - MIN(used_bytes, old_size);
	out->young_bytes = small_bytes + large_bytes;
	heap_reading_find_recent(out, tracer, ARRAY_SIZE(tracer));
	return true;
}

/* Bypasses the cache, since a change must be seen. 0 for a field that is unknown. */
static uint32_t read_live(const struct v8_heap *heap, uint64_t field)
{
	return field ? (uint32_t)process_read_word(heap->process, field) : 0;
}

static bool is_collecting(const struct v8_heap *heap)
{
	return read_live(heap, heap->layout.gc_state) != 0;
}

static uint64_t read_survived(struct v8_heap *heap, uint64_t used_bytes)
{
	const struct heap_layout *layout = &heap->layout;
	uint64_t bytes = heap_eval_word(heap->eval, layout->counters.old_size_at_full_gc);
	struct heap_eval_result promoted;

	if (!bytes &&
	    heap_eval_call(heap->eval, layout->promoted_accessor, layout->heap, &promoted))
		bytes = used_bytes - promoted.value;
	return bytes && bytes < used_bytes ? bytes : used_bytes;
}

static void read_footprint(struct v8_heap *heap, uint32_t full_gc_cnt,
			   struct v8_heap_figures *figures)
{
	const struct heap_layout *layout = &heap->layout;
	uint64_t bytes;

	if (heap_space_size(heap->eval, layout->heap, layout->large_space, &bytes))
		figures->large_bytes = bytes;
	if (heap_space_size(heap->eval, layout->heap, layout->new_space, &bytes) &&
	    bytes <= layout->semi_space_max_bytes)
		figures->young_peak_bytes = MAX(figures->young_peak_bytes, bytes);
	bytes = layout->external_bytes ? heap_eval_word(heap->eval, layout->external_bytes) : 0;
	if (bytes < HEAP_BYTES_MAX)
		figures->external_bytes = bytes;
	if (layout->external_low_bytes)
		figures->external_low_bytes =
			MIN(heap_eval_word(heap->eval, layout->external_low_bytes),
			    figures->external_bytes);
	if (full_gc_cnt > figures->full_gc_cnt) {
		figures->full_gc_cnt = full_gc_cnt;
		figures->survived_bytes = read_survived(heap, figures->used_bytes);
	}
}

bool v8_heap_read(struct v8_heap *heap, struct v8_heap_figures *out)
{
	const struct heap_layout *layout = &heap->layout;
	struct v8_heap_figures figures = heap->figures;
	struct heap_reading reading = { .gc_cnt = read_live(heap, layout->counters.gc_count) };
	uint32_t full_gc_cnt = read_live(heap, layout->full_gc_count);
	bool disturbed = is_collecting(heap), counted;

	heap_eval_refresh(heap->eval);
	if (!read_used(heap, &figures.used_bytes))
		return false;
	figures.limit_bytes = heap_eval_word(heap->eval, layout->limit);
	figures.allocated_bytes =
		MAX(figures.allocated_bytes, heap_eval_word(heap->eval, layout->total_allocated));
	/* A collection that runs may be in the count already. */
	read_footprint(heap, full_gc_cnt - (disturbed && full_gc_cnt), &figures);
	counted = layout->counters.tracer && !disturbed &&
		  read_counters(heap, figures.used_bytes, &reading);
	disturbed |=
		is_collecting(heap) || read_live(heap, layout->counters.gc_count) != reading.gc_cnt;

	/*
	 * A heap near its limit is nearly always in a GC, so such readings must be used. But a
	 * mark-compact recounts its pages from zero, so a steep fall is accepted only later.
	 */
	if (disturbed &&
	    figures.used_bytes * 100 < heap->figures.used_bytes * STEEP_FALL_TO_PERCENT)
		return false;
	if (counted && !disturbed) {
		heap_allocation_add(&heap->allocation, &reading);
		figures.allocated_bytes = heap->allocation.total_bytes;
	}
	*out = heap->figures = figures;
	return true;
}

struct v8_collector v8_heap_collector(const struct v8_heap *heap)
{
	const struct heap_layout *layout = &heap->layout;

	return (struct v8_collector){ layout->gc_state, layout->full_gc_count, layout->young_area,
				      layout->old_area };
}
