#include <string.h>

#include "core/memory.h"
#include "symbols/v8/heap/heap_allocation.h"
#include "tests/unit/support/seeded.h"
#include "tests/unit/support/unit.h"

/* A heap's counters, as V8 would keep them. */
struct model {
	struct heap_reading counters;
	struct heap_allocation allocation;
	uint64_t true_bytes;
};

static void allocate(struct model *model, uint64_t small, uint64_t large, uint64_t pretenured)
{
	model->counters.new_space_allocated_bytes += small;
	model->counters.young_bytes += small + large;
	model->counters.old_allocated_bytes += pretenured;
	model->true_bytes += small + large + pretenured;
}

static void scavenge(struct model *model, uint64_t promoted)
{
	struct heap_reading *counters = &model->counters;

	counters->recent[1] = counters->recent[0];
	counters->recent[0] = (struct heap_gc_record){
		.start_object_bytes = counters->old_allocated_bytes + counters->young_bytes,
		.end_object_bytes = counters->old_allocated_bytes + promoted,
		.young_bytes = counters->young_bytes,
		.survived_young_bytes = promoted,
	};
	counters->gc_cnt++;
	counters->recent_cnt = MIN(counters->gc_cnt, HEAP_RECENT_GCS_MAX);
	counters->old_allocated_bytes += promoted;
	counters->young_bytes = 0;
}

static uint64_t read_total(struct model *model)
{
	heap_allocation_add(&model->allocation, &model->counters);
	return model->allocation.total_bytes;
}

static void is_exact_up_to_two_collections_apart(void **state)
{
	struct seeded random = { 1 };
	struct model model = { 0 };

	(void)state;
	for (int i = 0; i < 1000; i++) {
		for (uint64_t gc_cnt = seeded_below(&random, 3); gc_cnt; gc_cnt--) {
			allocate(&model, 1 + seeded_below(&random, MIB), seeded_below(&random, MIB),
				 seeded_below(&random, MIB));
			scavenge(&model, seeded_below(&random, model.counters.young_bytes));
		}
		allocate(&model, seeded_below(&random, MIB), 0, 0);
		assert_int_equal(read_total(&model), model.true_bytes);
	}
}

static void run_cycles(struct model *model, int cnt, uint64_t large)
{
	for (int i = 0; i < cnt; i++) {
		allocate(model, MIB, large, 0);
		scavenge(model, KIB);
	}
}

static void a_steady_load_is_extrapolated(void **state)
{
	struct model model = { 0 };

	(void)state;
	run_cycles(&model, 2, 4 * MIB);
	read_total(&model);
	run_cycles(&model, 50, 4 * MIB);
	assert_int_equal(read_total(&model), model.true_bytes);
}

static void a_burst_is_not_multiplied(void **state)
{
	struct model model = { 0 };

	(void)state;
	run_cycles(&model, 2, 0);
	read_total(&model);
	run_cycles(&model, 50, 0);
	run_cycles(&model, 1, 100 * MIB);
	assert_int_equal(read_total(&model), model.true_bytes);
}

static void a_reading_too_high_cancels_out(void **state)
{
	struct model model = { 0 };

	(void)state;
	model.counters.young_bytes += MIB;
	assert_int_equal(read_total(&model), MIB);
	model.counters.young_bytes -= MIB;
	assert_int_equal(read_total(&model), MIB);
	allocate(&model, 3 * MIB, 0, 0);
	assert_int_equal(read_total(&model), model.true_bytes);
}

static void more_survivors_than_young_objects_take_nothing_away(void **state)
{
	struct model model = { 0 };

	(void)state;
	allocate(&model, 0, 16 * MIB, 0);
	scavenge(&model, 16 * MIB);
	model.counters.recent[0].young_bytes = 5 * KIB;
	assert_int_equal(read_total(&model), model.true_bytes);
}

static void finds_records_among_times(void **state)
{
	const struct heap_gc_record record = { 9 * MIB + 8, 5 * MIB + 8, 12 * MIB, 8 * MIB,
					       0,	    0,		 4 * MIB,  KIB };
	struct seeded random = { 2 };
	struct heap_reading reading;
	uint64_t words[256];

	(void)state;
	for (int i = 0; i < 1000; i++) {
		size_t record_cnt = i % (HEAP_RECENT_GCS_MAX + 1);

		for (size_t word = 0; word < ARRAY_SIZE(words); word++)
			words[word] = seeded_next(&random) >> seeded_below(&random, 64) | 1;
		for (size_t k = 0; k < record_cnt; k++)
			memcpy(&words[128 * k + seeded_below(&random, 121)], &record,
			       sizeof(record));
		heap_reading_find_recent(&reading, words, ARRAY_SIZE(words));
		assert_int_equal(reading.recent_cnt, record_cnt);
		for (size_t k = 0; k < record_cnt; k++)
			assert_memory_equal(&reading.recent[k], &record, sizeof(record));
	}
}

static void times_do_not_pass_for_sizes_that_are_whole_pages(void **state)
{
	const uint64_t words[] = { 1156934656, 1156936704, 14 * MIB, 11 * MIB, 20 * MIB,
				   17 * MIB,   KIB,	   KIB,	     4 * MIB,  KIB };
	struct heap_reading reading;

	(void)state;
	heap_reading_find_recent(&reading, words, ARRAY_SIZE(words));
	assert_int_equal(reading.recent_cnt, 1);
	assert_int_equal(reading.recent[0].start_object_bytes, 14 * MIB);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(is_exact_up_to_two_collections_apart),
		cmocka_unit_test(a_steady_load_is_extrapolated),
		cmocka_unit_test(a_burst_is_not_multiplied),
		cmocka_unit_test(a_reading_too_high_cancels_out),
		cmocka_unit_test(more_survivors_than_young_objects_take_nothing_away),
		cmocka_unit_test(finds_records_among_times),
		cmocka_unit_test(times_do_not_pass_for_sizes_that_are_whole_pages),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
