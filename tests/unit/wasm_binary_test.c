#include "symbols/v8/wasm/binary.h"

#include <string.h>
#include <unistd.h>
#include <unistr.h>

#include "tests/unit/support/seeded.h"
#include "tests/unit/support/unit.h"

/* A custom section, exports of a memory and two functions, and names of a module and of two. */
static const char MODULE[] =
	"\0asm\1\0\0\0"
	"\0\6\5names"
	"\7\21\3\3mem\2\0\3run\0\1\1g\0\2"
	"\0\62\4name\0\2\1m\1\47\2\2\10fmt.Scan\202\1\31_ZN5lexer4scanEPKcPKcPKci";

static struct process *self;

static const char *name_in(const char *module, size_t sz, uint32_t index)
{
	static char name[WASM_NAME_SZ];

	wasm_function_name(self, (struct wasm_bytes){ (uintptr_t)module, sz }, index, name);
	return name;
}

static void a_name_comes_before_an_export_and_that_before_an_index(void **state)
{
	(void)state;
	assert_true(wasm_is_module(self, (struct wasm_bytes){ (uintptr_t)MODULE, sizeof(MODULE) }));
	assert_string_equal(name_in(MODULE, sizeof(MODULE) - 1, 0), "wasm-function[0]");
	assert_string_equal(name_in(MODULE, sizeof(MODULE) - 1, 1), "run");
	assert_string_equal(name_in(MODULE, sizeof(MODULE) - 1, 2), "fmt.Scan");
	assert_string_equal(name_in(MODULE, sizeof(MODULE) - 1, 130), "lexer::scan");
	assert_string_equal(name_in(MODULE, sizeof(MODULE) - 2, 2), "g");
}

static void a_damaged_module_still_gives_valid_text(void **state)
{
	struct seeded random = { 1 };

	(void)state;
	for (int round = 0; round < 5000; round++) {
		char module[sizeof(MODULE)];

		memcpy(module, MODULE, sizeof(module));
		seeded_damage(&random, module, sizeof(module), 1 + seeded_below(&random, 4));

		const char *name =
			name_in(module, sizeof(module), (uint32_t)seeded_below(&random, 3));

		assert_true(name[0]);
		assert_null(u8_check((const uint8_t *)name, strlen(name)));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_name_comes_before_an_export_and_that_before_an_index),
		cmocka_unit_test(a_damaged_module_still_gives_valid_text),
	};
	struct diag d;

	if (process_open(getpid(), &self, &d))
		return 1;

	int failed_cnt = cmocka_run_group_tests(tests, NULL, NULL);

	process_free(self);
	return failed_cnt;
}
