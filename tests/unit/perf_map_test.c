#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "symbols/perf_map/perf_map.h"
#include "symbols/perf_map/range_map.h"
#include "tests/unit/support/sandbox.h"
#include "tests/unit/support/seeded.h"
#include "tests/unit/support/unit.h"

static const struct {
	const char *text;
	enum js_site_kind kind;
	const char *name, *url;
	uint32_t line, column;
} forms[] = {
	{ "LazyCompile:*hot /my app/a.js:7", JS_SITE_SCRIPT, "hot", "/my app/a.js", 7, 0 },
	{ "Function:^ /my app/a.js:1", JS_SITE_SCRIPT, "", "/my app/a.js", 1, 0 },
	{ "JS:~get x /my app/a.js:2:46", JS_SITE_SCRIPT, "get x", "/my app/a.js", 2, 46 },
	{ "JS:^GET /users /a.js:2:4", JS_SITE_SCRIPT, "GET /users", "/a.js", 2, 4 },
	{ "JS:+'*star /a.js:2:67", JS_SITE_SCRIPT, "*star", "/a.js", 2, 67 },
	{ "JS:o*ev :1:13", JS_SITE_SCRIPT, "ev", "", 1, 13 },
	{ "JS:~open node:fs:560:14", JS_SITE_SCRIPT, "open", "node:fs", 560, 14 },
	{ "JS:~f evalmachine.<anonymous>:1:2", JS_SITE_SCRIPT, "f", "evalmachine.<anonymous>", 1,
	  2 },
	{ "Script:~ file:///a%20b.mjs:1:1", JS_SITE_SCRIPT, "", "file:///a%20b.mjs", 1, 1 },
	{ "Eval:~ :1:1", JS_SITE_SCRIPT, "", "", 1, 1 },
	{ "RegExp:a+b c:1:2", JS_SITE_REGEX, "a+b c:1:2", "", 0, 0 },
	{ "RegExp.< src: 'it's+' flags: 'g'", JS_SITE_REGEX, "it's+", "", 0, 0 },
	{ "Builtin:ArrayPrototypeShift", JS_SITE_BUILTIN, "ArrayPrototypeShift", "", 0, 0 },
	{ "BytecodeHandler:Add.Wide", JS_SITE_BUILTIN, "Add.Wide", "", 0, 0 },
	{ "JS:wasm-function[0]-0-liftoff", JS_SITE_BUILTIN, "wasm-function[0]-0-liftoff", "", 0,
	  0 },
};

static void names_of_all_node_versions_are_understood(void **state)
{
	struct js_site site;
	char text[128];

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(forms); i++) {
		snprintf(text, sizeof(text), "%s", forms[i].text);
		perf_map_line_describe(text, &site);
		assert_string_equal(site.name, forms[i].name);
		assert_string_equal(site.url, forms[i].url);
		assert_int_equal(site.kind, forms[i].kind);
		assert_int_equal(site.defined_at.line, forms[i].line);
		assert_int_equal(site.defined_at.column, forms[i].column);
	}
}

static void damaged_lines_yield_only_their_own_text(void **state)
{
	struct seeded random = { 1 };

	(void)state;
	for (size_t i = 0; i < 20000; i++) {
		char *line = must_format("7f00 1c %s", forms[i % ARRAY_SIZE(forms)].text);
		uint64_t start, sz;
		struct js_site site;

		seeded_damage(&random, line, strlen(line), 2);

		char *whole = must_strdup(line), *name = perf_map_line_split(line, &start, &sz);

		if (name) {
			perf_map_line_describe(name, &site);
			assert_non_null(strstr(whole, site.name));
			assert_non_null(strstr(whole, site.url));
		}
		free(whole);
		free(line);
	}
}

static void the_last_range_wins(void **state)
{
	enum {
		SPACE = 2000,
		RANGE_MAX_SZ = 100
	};
	uint32_t expected[SPACE + RANGE_MAX_SZ] = { 0 };
	struct seeded random = { 1 };
	struct range_map map = { 0 };

	(void)state;
	for (uint32_t value = 1; value <= 1000; value++) {
		uint64_t start = seeded_below(&random, SPACE);
		uint32_t sz = 1 + (uint32_t)seeded_below(&random, value % 9 ? 8 : RANGE_MAX_SZ);

		range_map_add(&map, (struct range){ start, sz, value });
		for (uint32_t i = 0; i < sz; i++)
			expected[start + i] = value;
		for (size_t address = 0; value % 7 == 0 && address < ARRAY_SIZE(expected);
		     address++) {
			uint32_t found = 0;

			range_map_find(&map, address, &found);
			assert_int_equal(found, expected[address]);
		}
	}
	range_map_clear(&map);
}

static struct perf_map *map;
static char file_name[32];
static struct diag warning;
static int warning_cnt;

static void keep_warning(void *context, struct warning heard)
{
	(void)context;
	snprintf(warning.message, sizeof(warning.message), "%s", heard.text);
	warning_cnt++;
}

static void start(struct sandbox *sandbox)
{
	static const struct warner warner = { keep_warning, NULL };

	sandbox_start_confined(sandbox);
	snprintf(file_name, sizeof(file_name), "tmp/perf-%d.map", sandbox->child);
	warning_cnt = 0;
	map = perf_map_new(sandbox->process, &warner);
}

static int stop(void **state)
{
	perf_map_free(map);
	map = NULL;
	return sandbox_teardown(state);
}

static const char *name_at(uint64_t pc)
{
	struct js_site site;

	perf_map_refresh(map);
	return perf_map_find(map, pc, &site) ? site.name : "none";
}

static void assert_refused(const char *reason)
{
	assert_false(perf_map_refresh(map));
	assert_string_equal(name_at(0x100), "none");
	assert_int_equal(warning_cnt, 1);
	assert_non_null(strstr(warning.message, reason));
}

static void appended_lines_are_followed(void **state)
{
	start(*state);
	assert_false(perf_map_refresh(map));
	sandbox_write(*state, file_name, "w", "100 20 JS:~old /a.js:1:1\n110 8 JS:*ne");
	assert_true(perf_map_refresh(map));
	assert_string_equal(name_at(0x110), "old");
	sandbox_write(*state, file_name, "a", "w /a.js:2:1\n");
	assert_string_equal(name_at(0x110), "new");
	assert_string_equal(name_at(0x120), "none");
	sandbox_kill(*state);
	assert_string_equal(name_at(0x110), "new");
	assert_int_equal(warning_cnt, 0);
}

static void an_edited_file_reads_the_same(void **state)
{
	start(*state);
	sandbox_write(*state, file_name, "w",
		      "\xef\xbb\xbf"
		      "0x1A0\t 0x10  JS:~first /a.js:1:1 \r\n\r\n 1b0 10 Builtin:Second\r\n");
	assert_string_equal(name_at(0x1a0), "first");
	assert_string_equal(name_at(0x1b0), "Second");
	assert_int_equal(warning_cnt, 0);
}

static void a_rewritten_or_replaced_file_is_read_anew(void **state)
{
	start(*state);
	sandbox_write(*state, file_name, "w", "100 10 Stub:A\n");
	assert_string_equal(name_at(0x100), "A");
	sandbox_write(*state, file_name, "w", "200 10 Stub:B\n300 10 Stub:C\n");
	assert_string_equal(name_at(0x100), "none");
	assert_string_equal(name_at(0x200), "B");

	assert_int_equal(truncate(sandbox_path(*state, file_name), 0), 0);
	assert_int_equal(truncate(sandbox_path(*state, file_name), 100000), 0);
	sandbox_write(*state, file_name, "a", "400 10 Stub:AfterHole\n");
	assert_string_equal(name_at(0x400), "AfterHole");

	assert_int_equal(unlink(sandbox_path(*state, file_name)), 0);
	assert_string_equal(name_at(0x400), "AfterHole");
	sandbox_write(*state, file_name, "w", "400 10 Stub:D\n");
	assert_string_equal(name_at(0x400), "D");
	assert_int_equal(warning_cnt, 0);
}

static void a_stale_file_is_refused_until_it_is_written(void **state)
{
	const struct timespec long_ago[2] = { { 1000, 0 }, { time(NULL) - 5, 0 } };

	start(*state);
	sandbox_write(*state, file_name, "w", "100 10 Stub:A\n");
	assert_int_equal(utimensat(AT_FDCWD, sandbox_path(*state, file_name), long_ago, 0), 0);
	assert_refused("stale");
	sandbox_write(*state, file_name, "w", "100 10 Stub:B\n");
	assert_string_equal(name_at(0x100), "B");
}

static void another_users_file_is_refused(void **state)
{
	start(*state);
	sandbox_write(*state, file_name, "w", "100 10 Stub:A\n");
	assert_int_equal(chown(sandbox_path(*state, file_name), SANDBOX_USER + 1, 0), 0);
	assert_refused("another user");
	assert_int_equal(chown(sandbox_path(*state, file_name), SANDBOX_USER, 0), 0);
	assert_string_equal(name_at(0x100), "A");
}

static void a_huge_file_is_refused(void **state)
{
	start(*state);
	sandbox_write(*state, file_name, "w", "100 10 Stub:A\n");
	assert_true(perf_map_refresh(map));
	assert_int_equal(truncate(sandbox_path(*state, file_name), PERF_MAP_MAX_SZ + 1), 0);
	assert_refused("too large");
}

static void a_malformed_file_is_refused(void **state)
{
	start(*state);
	sandbox_write(*state, file_name, "w", "<html>\n100 10 Stub:A\n-1 10 B\n");
	assert_refused("malformed");
}

static void a_few_bad_lines_are_skipped(void **state)
{
	start(*state);
	sandbox_write(*state, file_name, "w",
		      "100 10 Stub:A\nffffffffffffffff 2 B\n200 10 Stub:C\n");
	assert_string_equal(name_at(0x200), "C");
	assert_string_equal(name_at(0x100), "A");
	assert_int_equal(warning_cnt, 1);
}

static void a_fifo_is_refused(void **state)
{
	start(*state);
	assert_int_equal(mkfifo(sandbox_path(*state, file_name), 0666), 0);
	assert_refused("no regular file");
}

#define map_test(test) cmocka_unit_test_setup_teardown(test, sandbox_setup, stop)

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(names_of_all_node_versions_are_understood),
		cmocka_unit_test(damaged_lines_yield_only_their_own_text),
		cmocka_unit_test(the_last_range_wins),
		map_test(appended_lines_are_followed),
		map_test(an_edited_file_reads_the_same),
		map_test(a_rewritten_or_replaced_file_is_read_anew),
		map_test(a_stale_file_is_refused_until_it_is_written),
		map_test(another_users_file_is_refused),
		map_test(a_huge_file_is_refused),
		map_test(a_malformed_file_is_refused),
		map_test(a_few_bad_lines_are_skipped),
		map_test(a_fifo_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
