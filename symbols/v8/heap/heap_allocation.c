#include "symbols/v8/heap/heap_allocation.h"

#include <string.h>

#include "symbols/v8/heap/heap_layout.h"

#define RECORD_WORD_CNT (sizeof(struct heap_gc_record) / sizeof(uint64_t))
#define OS_PAGE_SZ (4 * KIB)
#define HEAP_BYTES_MIN (256 * KIB)
/* Gaps take up to an eighth of a page. */
#define SURVIVOR_BYTES_PER_GAP_BYTE 4

/* The times before a record, in microseconds since boot, could otherwise pass for its sizes. */
static bool objects_fit_pages(uint64_t object_bytes, uint64_t memory_bytes)
{
	return object_bytes >= HEAP_BYTES_MIN && memory_bytes >= HEAP_BYTES_MIN &&
	       object_bytes / 2 <= memory_bytes && memory_bytes < HEAP_BYTES_MAX &&
	       memory_bytes % OS_PAGE_SZ == 0;
}

/* All else in a tracer is times, small counts and pairs of both, which never have this shape. */
static bool is_finished_gc(const struct heap_gc_record *record)
{
	return objects_fit_pages(record->start_object_bytes, record->start_memory_bytes) &&
	       objects_fit_pages(record->end_object_bytes, record->end_memory_bytes) &&
	       record->young_bytes <= record->start_object_bytes &&
	       record->survived_young_bytes < HEAP_BYTES_MAX;
}

void heap_reading_find_recent(struct heap_reading *reading, const uint64_t *words, size_t word_cnt)
{
	reading->recent_cnt = 0;
	for (size_t i = 0; i + RECORD_WORD_CNT <= word_cnt; i++) {
		struct heap_gc_record record;

		memcpy(&record, &words[i], sizeof(record));
		if (!is_finished_gc(&record))
			continue;
		reading->recent[reading->recent_cnt++] = record;
		if (reading->recent_cnt == HEAP_RECENT_GCS_MAX)
			return;
		i += RECORD_WORD_CNT - 1;
	}
}

/*
 * Survivors are copied with gaps between them, which must not pass for allocation. So go by the
 * whole heap's size, which may even grow, unless old objects were freed as well.
 */
static int64_t young_freed(const struct heap_gc_record *record)
{
	/* Node 24 may record next to no young objects for a mark-compact, beside many survivors. */
	if (record->survived_young_bytes >
	    record->young_bytes + record->young_bytes / SURVIVOR_BYTES_PER_GAP_BYTE)
		return 0;
	return MIN((int64_t)(record->young_bytes - record->survived_young_bytes),
		   (int64_t)(record->start_object_bytes - record->end_object_bytes));
}

/* A small freed size beside many survivors may be only gaps left by the previous GC. */
static uint64_t young_garbage(const struct heap_gc_record *record)
{
	int64_t freed = young_freed(record);

	return freed > (int64_t)(record->survived_young_bytes / SURVIVOR_BYTES_PER_GAP_BYTE) ? freed
											     : 0;
}

static bool was_seen(const struct heap_reading *before, const struct heap_gc_record *record)
{
	for (size_t i = 0; i < before->recent_cnt; i++)
		if (memcmp(&before->recent[i], record, sizeof(*record)) == 0)
			return true;
	return false;
}

/*
 * Estimates what an unrecorded collection freed: the mean of the latest ones, but no more than one
 * of the earlier ones freed, so that a single burst is not multiplied.
 */
static uint64_t usual_young_freed(const struct heap_reading *before, const struct heap_reading *now)
{
	uint64_t mean = 0, cap = 0;

	for (size_t i = 0; i < now->recent_cnt; i++)
		mean += young_garbage(&now->recent[i]) / now->recent_cnt;
	for (size_t i = 0; i < before->recent_cnt; i++)
		cap = MAX(cap, young_garbage(&before->recent[i]));
	return MIN(mean, cap);
}

/* Grows by exactly what is allocated, less what young collections free. */
static uint64_t held_bytes(const struct heap_reading *reading)
{
	return reading->old_allocated_bytes + reading->young_bytes;
}

void heap_allocation_add(struct heap_allocation *allocation, const struct heap_reading *now)
{
	const struct heap_reading *before = &allocation->last;
	uint32_t missed_cnt = now->gc_cnt - before->gc_cnt;
	uint64_t in_new_space = now->new_space_allocated_bytes - before->new_space_allocated_bytes;
	uint64_t outside = held_bytes(now) - held_bytes(before) - in_new_space;

	for (size_t i = 0; i < now->recent_cnt && missed_cnt; i++) {
		if (!was_seen(before, &now->recent[i])) {
			outside += young_freed(&now->recent[i]);
			missed_cnt--;
		}
	}
	outside += missed_cnt * usual_young_freed(before, now);
	/* Too low an estimate must take nothing from the new space's exact count. */
	if (!missed_cnt || (int64_t)outside > 0)
		allocation->outside_new_space_bytes += outside;

	int64_t total =
		(int64_t)(now->new_space_allocated_bytes + allocation->outside_new_space_bytes);

	allocation->total_bytes = MAX((int64_t)allocation->total_bytes, total);
	allocation->last = *now;
}
