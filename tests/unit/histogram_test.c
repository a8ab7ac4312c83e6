#include "core/clock.h"
#include "core/histogram.h"
#include "tests/unit/support/seeded.h"
#include "tests/unit/support/unit.h"

static void a_quantile_is_within_seven_percent(void **state)
{
	struct seeded random = { 1 };

	(void)state;
	for (int round = 0; round < 2000; round++) {
		uint64_t length_ns = (10 * NS_PER_US + seeded_below(&random, 10 * NS_PER_US))
				     << seeded_below(&random, 22);
		struct histogram histogram = { 0 };

		histogram_add(&histogram, length_ns, 1);
		assert_in_range(histogram_quantile_ns(&histogram, 0.5), length_ns / 100 * 93,
				length_ns / 100 * 107);
	}
}

static void merged_histograms_keep_their_tails(void **state)
{
	struct histogram common = { 0 }, rare = { 0 };

	(void)state;
	assert_int_equal(histogram_quantile_ns(&common, 0.5), 0);
	histogram_add(&common, NS_PER_MS, 98);
	histogram_add(&rare, NS_PER_S, 2);
	histogram_merge(&common, &rare);
	assert_true(histogram_quantile_ns(&common, 0.9) < 2 * NS_PER_MS);
	assert_true(histogram_quantile_ns(&common, 0.99) > NS_PER_S / 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_quantile_is_within_seven_percent),
		cmocka_unit_test(merged_histograms_keep_their_tails),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
