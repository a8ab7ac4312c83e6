#include "symbols/v8/objects/inferred_name.h"

#include "core/memory.h"
#include "tests/unit/support/seeded.h"
#include "tests/unit/support/unit.h"

#include <string.h>

static void only_an_assigned_function_keeps_a_name(void **state)
{
	static const struct {
		const char *inferred, *lead, *name;
	} cases[] = {
		{ "Array.from.length", "const a = Array.from({ length: 9 }, ", "" },
		{ "Worker.connection.host", "new Worker('mail', ", "" },
		{ "done", "const done = new Promise(", "" },
		{ "steps", "const steps = [", "" },
		{ "table", "const table = { [key]", "" },
		{ "outer", "const outer = (a) => ", "" },
		{ "exports.run", "exports.run = async function ", "exports.run" },
		{ "Shape.area", "};\nShape.prototype.area = function ", "Shape.area" },
		{ "Shape.area", "function Shape() { this.area = ", "Shape.area" },
		{ "exports.a.exports.b", "exports.a = exports.b = function", "exports.b" },
		{ "a.b.c.d", "a.b = c.d >= f(1, 2) || x === y ? (", "a.b" },
		{ "cache.load", "cache.load ||= ", "cache.load" },
		{ "api.<computed>", "api[method] = function", "api.<computed>" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		char *name = inferred_name_mend(cases[i].inferred, cases[i].lead);

		assert_string_equal(name, cases[i].name);
		free(name);
	}
}

static void any_source_gives_the_inferred_name_or_a_path(void **state)
{
	static const char alphabet[] = "ab.=>(){}[],;? \n";
	struct seeded random = { 1 };

	(void)state;
	for (int round = 0; round < 20000; round++) {
		size_t sz = seeded_below(&random, 12);
		char *lead = must_calloc(sz + 1, 1);

		for (size_t i = 0; i < sz; i++)
			lead[i] = alphabet[seeded_below(&random, strlen(alphabet))];

		char *name = inferred_name_mend("inferred", lead);

		assert_true(!strcmp(name, "inferred") ||
			    (strstr(lead, name) && !name[strspn(name, "ab.")]));
		free(name);
		free(lead);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_an_assigned_function_keeps_a_name),
		cmocka_unit_test(any_source_gives_the_inferred_name_or_a_path),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
