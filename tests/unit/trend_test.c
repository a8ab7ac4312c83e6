/* The verdict on scripted heaps: a model of V8's collector runs under each kind of live size. */
#include <math.h>

#include "tests/unit/support/seeded.h"
#include "tests/unit/support/unit.h"
#include "userspace/analysis/memory/trend.h"
#include "userspace/analysis/report.h"

#define LIMIT_MB 4096
#define HOUR_S 3600

struct scripted_heap {
	double (*live_mb)(double s);
	double garbage_mb_per_s; /* promoted, and then freed by a full collection */
	double factor; /* by which the heap grows before the next one; 0: none ever runs */
	double duration_s;
	uint64_t seed; /* 0: no noise */
};

static uint64_t bytes_of(double mb)
{
	return (uint64_t)(mb * MIB);
}

/* Calls `visit` after each reading, if it is given. Returns the last verdict. */
static struct growth play(struct scripted_heap heap, void (*visit)(double s, struct growth growth))
{
	struct trend_scale scale = { bytes_of(LIMIT_MB), 1, false };
	struct seeded random = { heap.seed };
	struct trend trend = { 0 };
	double used = heap.live_mb(0), live = used, collect_at = MAX(used * heap.factor, used + 8);
	double step_s = heap.duration_s > 120 ? 5 : 0.5;

	for (int step = 0; step * step_s <= heap.duration_s; step++) {
		double s = step * step_s;
		uint64_t time_ns = NS_PER_S + (uint64_t)(s * NS_PER_S);
		double noise = heap.seed ? (double)seeded_below(&random, 1000) / 1000 : 0.5;

		used += MAX(heap.live_mb(s) - live, 0) +
			(s ? 2 * noise * heap.garbage_mb_per_s * step_s : 0);
		live = heap.live_mb(s);
		if (heap.factor && used >= collect_at) {
			/* What was allocated while it marked survives one collection. */
			used = live + (heap.seed ? noise * 0.2 * heap.garbage_mb_per_s : 0);
			collect_at = MAX(used * heap.factor, used + 8);
			trend_add(&trend, time_ns, bytes_of(used), true);
		}
		trend_add(&trend, time_ns, bytes_of(used), false);
		if (visit)
			visit(s, trend_judge(&trend, scale));
	}

	struct growth growth = trend_judge(&trend, scale);

	assert_true(trend.points.cnt <= 128);
	trend_release(&trend);
	return growth;
}

#define VERDICT(...) play((struct scripted_heap){ __VA_ARGS__ }, NULL).verdict

static double fast_leak(double s)
{
	return 20 + 20 * s;
}

static double slow_leak(double s)
{
	return 200 + 0.05 * s;
}

static double late_leak(double s)
{
	return 200 + 5 * MAX(s - 6 * HOUR_S, 0);
}

static double trickle(double s)
{
	return 200 + 0.001 * s;
}

static double flat(double s)
{
	(void)s;
	return 60;
}

static double warming_up(double s)
{
	return 20 + 80 * (1 - exp(-s / 2));
}

static double filled_cache(double s)
{
	return 20 + MIN(30 * s, 150);
}

static double one_load(double s)
{
	return s < 5 ? 20 : 320;
}

/* Every five minutes, a job holds more and more for one. */
static double repeated_job(double s)
{
	return 100 + (fmod(s, 300) < 60 ? 5 * fmod(s, 300) : 0);
}

static void assert_rate(struct growth growth, double mb_per_s)
{
	assert_int_equal(growth.verdict, GROWTH_SHOWN);
	assert_in_range(growth.bytes_per_s, bytes_of(0.8 * mb_per_s), bytes_of(1.2 * mb_per_s));
}

static void a_leak_is_shown_with_its_own_rate_whatever_the_garbage(void **state)
{
	(void)state;
	for (uint64_t seed = 1; seed <= 30; seed++) {
		double garbage = (double)(seed % 3) * 60;

		assert_rate(
			play((struct scripted_heap){ fast_leak, garbage, 1.5, 10, .seed = seed },
			     NULL),
			20);
		assert_rate(play((struct scripted_heap){ fast_leak, garbage, 4, 60, .seed = seed },
				 NULL),
			    20);
		assert_rate(
			play((struct scripted_heap){ slow_leak, 10, 2, 2 * HOUR_S, .seed = seed },
			     NULL),
			0.05);
	}
}

static void a_leak_that_begins_after_hours_is_shown_within_minutes(void **state)
{
	struct growth growth = play(
		(struct scripted_heap){ late_leak, 10, 1.5, 6 * HOUR_S + 180, .seed = 1 }, NULL);

	(void)state;
	assert_int_equal(growth.verdict, GROWTH_SHOWN);
	assert_in_range(growth.bytes_per_s, bytes_of(2.5), bytes_of(6));
	assert_in_range(growth.span_ns, 60 * NS_PER_S, 400 * NS_PER_S);
}

static void without_a_collection_or_the_time_it_is_only_suspected(void **state)
{
	(void)state;
	assert_int_equal(VERDICT(fast_leak, 0, 0, .duration_s = 10), GROWTH_SUSPECTED);
	assert_int_equal(VERDICT(fast_leak, 0, 1.5, .duration_s = 4), GROWTH_NONE);
}

static void the_first_sign_comes_sooner(void **state)
{
	struct trend trend = { 0 };

	(void)state;
	for (uint64_t step = 0; step <= 6; step++)
		trend_add(&trend, (step + 2) * NS_PER_S / 2, (20 + 6 * step) * MIB, false);
	assert_int_equal(trend_judge(&trend, (struct trend_scale){ 0, 1, false }).verdict,
			 GROWTH_NONE);
	assert_int_equal(trend_judge(&trend, (struct trend_scale){ 0, 1, true }).verdict,
			 GROWTH_SUSPECTED);
	trend_release(&trend);
}

static void an_early_collection_that_frees_nothing_hides_nothing(void **state)
{
	struct trend trend = { 0 };

	(void)state;
	for (uint64_t step = 0; step <= 20; step++)
		trend_add(&trend, (step + 2) * NS_PER_S / 2, (6 + 4 * step) * MIB, step == 7);
	assert_int_equal(trend_judge(&trend, (struct trend_scale){ 0, 1, false }).verdict,
			 GROWTH_SUSPECTED);
	trend_release(&trend);
}

static void growth_that_would_take_weeks_is_none(void **state)
{
	(void)state;
	assert_int_equal(VERDICT(trickle, 10, 2, .duration_s = 24 * HOUR_S), GROWTH_NONE);
}

static void assert_not_shown(double s, struct growth growth)
{
	if (growth.verdict == GROWTH_SHOWN)
		fail_msg("growth was shown at %.1f s", s);
}

static void assert_none_once_collected(double s, struct growth growth)
{
	assert_not_shown(s, growth);
	if (s >= 10 && growth.verdict)
		fail_msg("growth was suspected at %.1f s", s);
}

static void a_sawtooth_is_neither_at_any_moment(void **state)
{
	(void)state;
	for (uint64_t seed = 1; seed <= 30; seed++)
		play((struct scripted_heap){ flat, 20 + (double)seed * 5,
					     1.5 + (double)(seed % 6) / 2, 60, seed },
		     assert_none_once_collected);
}

static void warming_up_a_full_cache_and_one_load_are_neither(void **state)
{
	(void)state;
	for (uint64_t seed = 1; seed <= 30; seed++) {
		double factor = 1.3 + (double)(seed % 5) / 4;

		assert_int_equal(VERDICT(warming_up, 2, factor, 10, seed), GROWTH_NONE);
		assert_int_equal(VERDICT(filled_cache, 0, factor, 10, seed), GROWTH_NONE);
		assert_int_equal(VERDICT(filled_cache, 30, factor, 30, seed), GROWTH_NONE);
		play((struct scripted_heap){ one_load, (double)(seed % 4) * 20, factor, 30, seed },
		     assert_not_shown);
	}
}

static void assert_not_shown_again(double s, struct growth growth)
{
	if (s >= 300)
		assert_not_shown(s, growth);
}

static void a_job_that_has_run_before_is_not_shown_again(void **state)
{
	(void)state;
	play((struct scripted_heap){ repeated_job, 30, 1.5, HOUR_S, 1 }, assert_not_shown_again);
}

static void any_readings_give_figures_that_make_sense(void **state)
{
	struct seeded random = { 1 };

	(void)state;
	for (int round = 0; round < 50; round++) {
		struct trend trend = { 0 };

		for (int i = 0; i < 200; i++) {
			trend_add(&trend, seeded_next(&random) >> (2 + seeded_below(&random, 62)),
				  seeded_next(&random) >> seeded_below(&random, 64),
				  seeded_below(&random, 2));

			struct growth growth = trend_judge(
				&trend, (struct trend_scale){ seeded_next(&random) >>
								      seeded_below(&random, 64),
							      1, false });

			assert_true(isfinite(growth.bytes_per_s));
			assert_true(!growth.verdict || (growth.bytes_per_s > 0 &&
							growth.to_bytes > growth.from_bytes));
		}
		trend_release(&trend);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_leak_is_shown_with_its_own_rate_whatever_the_garbage),
		cmocka_unit_test(a_leak_that_begins_after_hours_is_shown_within_minutes),
		cmocka_unit_test(without_a_collection_or_the_time_it_is_only_suspected),
		cmocka_unit_test(the_first_sign_comes_sooner),
		cmocka_unit_test(an_early_collection_that_frees_nothing_hides_nothing),
		cmocka_unit_test(growth_that_would_take_weeks_is_none),
		cmocka_unit_test(a_sawtooth_is_neither_at_any_moment),
		cmocka_unit_test(warming_up_a_full_cache_and_one_load_are_neither),
		cmocka_unit_test(a_job_that_has_run_before_is_not_shown_again),
		cmocka_unit_test(any_readings_give_figures_that_make_sense),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
