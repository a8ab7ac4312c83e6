/* Sizes, from scripted samples to evidence and words. */
#include "userspace/analysis/stalls/inputs.h"

#include <math.h>

#include "tests/unit/support/seeded.h"
#include "tests/unit/support/unit.h"
#include "userspace/report/wording/input_wording.h"

static const struct frame HANDLER = { FRAME_JS, ORIGIN_APP, "handle", "/app.js", .at = { 5, 1 } };
static const struct frame OTHER_LINE = { FRAME_JS, ORIGIN_APP, "handle", "/app.js",
					 .at = { 9, 1 } };

static struct weight_tally inputs;

static void sample(const struct frame *site, enum cause cause, struct input input, double ms)
{
	struct time_piece piece = { .cause = cause, .part = PART_JS, .culprit = site };
	struct activity activity = { .stack = { &site, 1 }, .input = input };

	inputs_add(&inputs, &piece, &activity, (uint64_t)(ms * NS_PER_MS));
}

static struct input text(enum input_use use, uint32_t length)
{
	return (struct input){ .use = use, .size = { SIZE_CHARACTERS, length } };
}

static struct blame judge(enum cause cause)
{
	struct blame blame = { .cause = cause, .culprit = &HANDLER };

	if (cause == CAUSE_JSON)
		blame_set_term(&blame, EVIDENCE_OPERATION, TERM_JSON_PARSE);
	inputs_evidence(&inputs, &blame);
	tally_clear(&inputs);
	return blame;
}

static void assert_words(enum cause cause, const char *expected)
{
	struct blame blame = judge(cause);
	char *words = input_clause(&blame.evidence);

	assert_string_equal(words ?: "none", expected);
	free(words);
	blame_release(&blame);
}

static void one_input_has_its_size(void **state)
{
	(void)state;
	sample(&HANDLER, CAUSE_JSON, (struct input){ 0 }, 10);
	sample(&HANDLER, CAUSE_JSON, text(INPUT_JSON_PARSE, 48000000), 100);
	sample(&HANDLER, CAUSE_JSON, text(INPUT_JSON_PARSE, 12), 1);
	sample(&OTHER_LINE, CAUSE_JSON, text(INPUT_JSON_PARSE, 700), 90);
	assert_words(CAUSE_JSON, "JSON.parse of 48 MB");

	sample(&HANDLER, CAUSE_REGEX, text(INPUT_MATCH, 31), 100);
	assert_words(CAUSE_REGEX, "matching on a subject of 31 characters");

	sample(&OTHER_LINE, CAUSE_CPU_HOG,
	       (struct input){ INPUT_SORT, { SIZE_ELEMENTS, 700000 }, { SIZE_BYTES, 9000000 } },
	       100);
	assert_words(CAUSE_CPU_HOG, "sorting 700,000 elements");
}

static void many_small_inputs_are_not_one_large_one(void **state)
{
	(void)state;
	for (uint32_t i = 0; i < 40; i++)
		sample(&HANDLER, CAUSE_JSON,
		       (struct input){ INPUT_JSON_PARSE,
				       { SIZE_CHARACTERS, 100 + i * 17 % 40 * 10 },
				       { SIZE_ELEMENTS, 500000 } },
		       1);
	assert_words(CAUSE_JSON, "JSON.parse of texts of 100 to 490 characters");
}

static void a_size_needs_much_of_the_time_and_must_explain_it(void **state)
{
	(void)state;
	sample(&HANDLER, CAUSE_CPU_HOG, (struct input){ 0 }, 80);
	sample(&HANDLER, CAUSE_CPU_HOG, text(INPUT_SEARCH, 5000000), 20);
	assert_words(CAUSE_CPU_HOG, "none");

	sample(&HANDLER, CAUSE_CPU_HOG, (struct input){ .argument = { SIZE_CHARACTERS, 40 } }, 100);
	assert_words(CAUSE_CPU_HOG, "none");

	sample(&HANDLER, CAUSE_REGEX, (struct input){ .argument = { SIZE_ELEMENTS, 9000 } }, 100);
	assert_words(CAUSE_REGEX, "none");
}

static void an_input_may_grow_or_shrink(void **state)
{
	(void)state;
	for (uint32_t i = 1; i <= 10; i++)
		sample(&HANDLER, CAUSE_REGEX, text(INPUT_MATCH, i * 1000), 5);
	assert_words(CAUSE_REGEX,
		     "matching on a subject that grew from 1,000 to 10,000 characters");

	for (uint32_t i = 10; i; i--)
		sample(&HANDLER, CAUSE_CPU_HOG,
		       (struct input){ .use = INPUT_SHIFT, .size = { SIZE_ELEMENTS, i * 1000 } },
		       5);
	assert_words(CAUSE_CPU_HOG, "shifting an array that shrank from 10,000 to 1,000 elements");
}

static void an_awaiting_culprit_has_the_input_of_what_it_awaits(void **state)
{
	static const struct frame driver = { FRAME_JS, ORIGIN_PACKAGE, "read", "/pg.js",
					     .package = "pg" };
	struct blame blame = {
		.cause = CAUSE_REGEX,
		.culprit = &HANDLER,
		.stack = stack_copy((struct stack){ (const struct frame *[]){ &driver }, 1 }),
		.async_stack = stack_copy((struct stack){ (const struct frame *[]){ &HANDLER }, 1 })
	};

	(void)state;
	sample(&driver, CAUSE_REGEX, text(INPUT_MATCH, 5000), 100);
	inputs_evidence(&inputs, &blame);
	tally_clear(&inputs);
	assert_int_equal(blame.evidence.numbers[EVIDENCE_INPUT_LENGTH], 5000);
	blame_release(&blame);
}

static void add_stall(struct finding *finding, uint32_t length, double ms)
{
	sample(&HANDLER, CAUSE_REGEX, text(INPUT_MATCH, length), ms);

	struct stall stall = { .blame = judge(CAUSE_REGEX) };
	struct growth_fit fit = growth_of_stall(&stall);

	growth_add(&finding->growth, &fit);
	blame_release(&finding->blame);
	finding->blame = stall.blame;
}

static enum term verdict(struct finding *finding)
{
	growth_judge(finding);

	enum term term = finding->blame.evidence.terms[EVIDENCE_TIME_GROWTH];

	blame_release(&finding->blame);
	*finding = (struct finding){ 0 };
	return term;
}

static void growth_needs_three_sizes_and_a_clear_fit(void **state)
{
	struct finding finding = { 0 };

	(void)state;
	for (uint32_t length = 28; length <= 30; length++)
		add_stall(&finding, length, 100 << (length - 28));
	assert_int_equal(verdict(&finding), TERM_SUPERLINEAR);

	for (uint32_t length = 1000; length <= 4000; length += 1000)
		add_stall(&finding, length, length / 10.0);
	assert_int_equal(verdict(&finding), TERM_LINEAR);

	for (uint32_t i = 0; i < 10; i++)
		add_stall(&finding, i % 2 ? 1000 : 2000, i % 2 ? 100 : 400);
	assert_int_equal(verdict(&finding), TERM_NONE);

	for (uint32_t i = 0; i < 5; i++)
		add_stall(&finding, 1000 + i, 100 + i * 3);
	assert_int_equal(verdict(&finding), TERM_NONE);
}

/* Each time is off by up to 20%, and a stall makes up to `most_calls` calls. */
static unsigned int count_verdicts(double power, double widest_ratio, uint64_t most_calls,
				   enum term term)
{
	struct seeded random = { 1 };
	unsigned int cnt = 0;

	for (int round = 0; round < 200; round++) {
		struct finding finding = { 0 };

		for (uint64_t left = 3 + seeded_below(&random, 8); left; left--) {
			double ratio =
				pow(widest_ratio, (double)seeded_below(&random, 1000) / 1000);

			add_stall(&finding, (uint32_t)(10000 * ratio),
				  (double)((80 + seeded_below(&random, 41)) *
					   (1 + seeded_below(&random, most_calls))) *
					  pow(ratio, power));
		}
		cnt += verdict(&finding) == term;
	}
	return cnt;
}

static void noise_does_not_turn_linear_work_superlinear(void **state)
{
	(void)state;
	assert_int_equal(count_verdicts(1, 1.1, 1, TERM_SUPERLINEAR), 0);
	assert_in_range(count_verdicts(1, 5, 1, TERM_SUPERLINEAR), 0, 1);
	assert_in_range(count_verdicts(1, 5, 4, TERM_SUPERLINEAR), 0, 6);
	assert_int_equal(count_verdicts(2, 5, 1, TERM_LINEAR), 0);
	assert_in_range(count_verdicts(2, 5, 1, TERM_SUPERLINEAR), 150, 200);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(one_input_has_its_size),
		cmocka_unit_test(many_small_inputs_are_not_one_large_one),
		cmocka_unit_test(a_size_needs_much_of_the_time_and_must_explain_it),
		cmocka_unit_test(an_input_may_grow_or_shrink),
		cmocka_unit_test(an_awaiting_culprit_has_the_input_of_what_it_awaits),
		cmocka_unit_test(growth_needs_three_sizes_and_a_clear_fit),
		cmocka_unit_test(noise_does_not_turn_linear_work_superlinear),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
