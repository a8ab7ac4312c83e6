/*
 * Adds up allocated bytes for a V8 that keeps no such total. What was allocated between two
 * readings is what the heap grew by, plus what collections freed. V8 counts that for the old
 * generation; for the young one its tracer remembers the last two collections. A promoted object
 * leaves one generation as it enters the other, and so counts once.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define HEAP_RECENT_GCS_MAX 2

/* GCTracer::Event, from start_object_size on. */
struct heap_gc_record {
	uint64_t start_object_bytes, end_object_bytes;
	uint64_t start_memory_bytes, end_memory_bytes;
	uint64_t start_holes_bytes, end_holes_bytes;
	uint64_t young_bytes, survived_young_bytes;
};

struct heap_reading {
	uint64_t new_space_allocated_bytes; /* exact, but without large and pretenured objects */
	uint64_t old_allocated_bytes; /* promoted objects included */
	uint64_t young_bytes; /* large objects included */
	uint32_t gc_cnt;
	struct heap_gc_record recent[HEAP_RECENT_GCS_MAX]; /* in no certain order */
	size_t recent_cnt;
};

/* Fills `recent` with the finished collections among the first words of a GCTracer. */
void heap_reading_find_recent(struct heap_reading *reading, const uint64_t *words, size_t word_cnt);

/* All zeroes is the start of the Isolate. */
struct heap_allocation {
	struct heap_reading last;
	uint64_t outside_new_space_bytes; /* may wrap: a reading's error cancels at the next */
	uint64_t total_bytes; /* never falls */
};

void heap_allocation_add(struct heap_allocation *allocation, const struct heap_reading *now);
