/* The shape of a pattern keeps its syntax and none of its text. */
#include "symbols/regex_shape.h"

#include <string.h>

#include "core/memory.h"
#include "tests/unit/support/unit.h"

static void syntax_stays_and_text_goes(void **state)
{
	static const char *const cases[][2] = {
		{ "^(\\w+\\s?)*$", "^(\\w+\\s?)*$" },
		{ "^(?:[a-zA-Z0-9_.-]+)@\\d{2,5}\\r?\\n", "^(?:[a-zA-Z0-9_.-]+)@\\d{2,5}\\r?\\n" },
		{ "Tr0ub4dor&3|4111111111111111", "…|…" },
		{ "\\bann\\.lee\\b", "\\b…\\b" },
		{ "s.*e.*c", "….*….*…" },
		{ "[pP][wW]", "[…][…]" },
		{ "\\x70\\u0077|Zoë|!@#%&", "…|…|…" },
		{ "\\d{4111111111111111}", "\\d…" },
		{ "\\", "\\" },
	};
	char shape[64];

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		regex_shape(cases[i][0], shape, sizeof(shape));
		assert_string_equal(shape, cases[i][1]);
	}
}

static void no_letter_of_any_pattern_stays(void **state)
{
	static const char alphabet[] = "qQxé\\[]^(){},?:<=|*-12";
	unsigned int seed = 15;

	(void)state;
	for (int round = 0; round < 20000; round++) {
		char pattern[16] = "", shape[24];
		size_t room = 1 + (size_t)rand_r(&seed) % sizeof(shape);

		for (size_t i = (size_t)rand_r(&seed) % sizeof(pattern); i--;)
			pattern[i] = alphabet[(size_t)rand_r(&seed) % strlen(alphabet)];
		regex_shape(pattern, shape, room);
		assert_true(strlen(shape) < room);
		if (strpbrk(shape, "qQxé"))
			fail_msg("%s gave %s", pattern, shape);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(syntax_stays_and_text_goes),
		cmocka_unit_test(no_letter_of_any_pattern_stays),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
