/* What a line of source is said to await. */
#include "userspace/capture/pending/awaited.h"

#include <stdio.h>
#include <string.h>

#include "core/memory.h"
#include "tests/unit/support/seeded.h"
#include "tests/unit/support/unit.h"

static void it_keeps_the_callee_and_no_argument(void **state)
{
	static const char *const cases[][2] = {
		{ "const client = await pool.connect();", "pool.connect()" },
		{ "return (await db('users').where({ a: ')' }).first()).id;",
		  "db().where().first()" },
		{ "await this.#queue?.add(() => run(job), {", "this.#queue?.add()" },
		{ "rows = await sql`select ${secret}`;", "sql``" },
		{ "await new Promise((resolve) => waiters.push(resolve));", "new Promise()" },
		{ "await handlers['a b'](x)", "handlers[]()" },
		{ "await repository.find<Order[]>(id)", "repository.find()" },
		{ "const order = yield findOrder(id); // await it", "findOrder()" },
		{ "log('await this'); await ready", "ready" },
		{ "await (await fetch(url)).json();", "" },
		{ "for await (const chunk of stream) {", "stream" },
		{ "await 12345;", "" },
		{ "await 'secret';", "" },
		{ "awaited = job.await(1);", "" },
		{ NULL, "" },
	};
	char found[64];

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		awaited_expression(cases[i][0], found, sizeof(found));
		assert_string_equal(found, cases[i][1]);
	}
}

static void no_literal_comes_out_of_any_line(void **state)
{
	static const char *const pieces[] = { "await ",	    "a",       ".",    "(",  ")",
					      "[",	    "]",       "{",    "}",  "<",
					      ">(",	    " ",       "new ", "?.", "'SECRET'",
					      "\"SECRET\"", "`SECRET`" };
	struct seeded random = { 1 };

	(void)state;
	for (int round = 0; round < 20000; round++) {
		char line[160] = "await a", found[16];

		for (uint64_t cnt = seeded_below(&random, 16); cnt--;)
			snprintf(line + strlen(line), sizeof(line) - strlen(line), "%s",
				 pieces[seeded_below(&random, ARRAY_SIZE(pieces))]);
		awaited_expression(line, found, sizeof(found));
		assert_null(strchr(found, 'S'));
		assert_in_range(strlen(found), 0, sizeof(found) - 1);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(it_keeps_the_callee_and_no_argument),
		cmocka_unit_test(no_literal_comes_out_of_any_line),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
