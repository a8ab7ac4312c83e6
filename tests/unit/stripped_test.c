#include "symbols/source_map/stripped.h"

#include "tests/unit/support/sandbox.h"
#include "tests/unit/support/unit.h"

#define WRITTEN "const total: number = sum(rows as Row[], 2);"
#define RUNNING "const total         = sum(rows         , 2);"

static void assert_shown(struct sandbox *sandbox, const char *file, const char *expected)
{
	struct js_site site = { .url = sandbox_path(sandbox, file),
				.at = { 2, 25 },
				.source_text = RUNNING };
	struct stripped_line *lines = NULL;

	assert_string_equal(stripped_text(&lines, sandbox->process, &site), expected);
	stripped_lines_free(&lines);
}

static void a_line_is_shown_as_written_or_else_without_gaps(void **state)
{
	struct sandbox *sandbox = *state;

	sandbox_write(sandbox, "same.ts", "w", "{\n  " WRITTEN "\n}\n");
	sandbox_write(sandbox, "same.js", "w", "{\n  " WRITTEN "\n}\n");
	sandbox_write(sandbox, "other.mts", "w", "{\n  return mean(rows);\n}\n");
	sandbox_start(sandbox, NULL);
	assert_shown(sandbox, "same.ts", WRITTEN);
	assert_shown(sandbox, "same.js", RUNNING);
	assert_shown(sandbox, "other.mts", "const total = sum(rows, 2);");
	assert_shown(sandbox, "missing.ts", "const total = sum(rows, 2);");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		sandbox_test(a_line_is_shown_as_written_or_else_without_gaps),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
