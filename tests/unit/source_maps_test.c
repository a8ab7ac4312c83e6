/* Finding, checking and caching maps, for a child process that stands for the target. */
#include "symbols/source_map/source_maps.h"

#include <nettle/base64.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/text.h"
#include "symbols/source_map/freshness.h"
#include "symbols/source_map/script_map.h"
#include "symbols/source_map/urls.h"
#include "tests/unit/support/sandbox.h"
#include "tests/unit/support/unit.h"

#define SCRIPT "function a(b){return c(b)}"
#define ORIGINAL "// Prices.\nfunction price(order) {\n  return total(order);\n}\n"
#define MAP_FIELDS                                                      \
	"\"version\":3,\"sources\":[\"app.ts\"],\"names\":[\"price\"]," \
	"\"mappings\":\"AACA,SAASA,EAAM,GACb,OAAO\""
#define MAP "{" MAP_FIELDS "}"

static struct {
	struct source_maps *maps;
	const char *map_url;
	int map_url_cnt;
	int warning_cnt;
	char warning[512];
	char url[PATH_MAX];
	struct js_site generated, original;
} run;

static void note_warning(void *context, struct warning warning)
{
	(void)context;
	run.warning_cnt++;
	snprintf(run.warning, sizeof(run.warning), "%s", warning.text);
}

static char *give_map_url(void *context, int32_t script_id)
{
	(void)context;
	(void)script_id;
	run.map_url_cnt++;
	return run.map_url ? must_strdup(run.map_url) : NULL;
}

static const struct warner WARNER = { note_warning, NULL };
static const struct script_source SOURCE = { give_map_url, &run, NULL };

static int setup(void **state)
{
	int err = sandbox_setup(state);

	memset(&run, 0, sizeof(run));
	sandbox_write(*state, "app.js", "w", SCRIPT "\n//# sourceMappingURL=app.js.map\r\n");
	sandbox_write(*state, "app.js.map", "w", MAP);
	sandbox_write(*state, "app.ts", "w", ORIGINAL);
	snprintf(run.url, sizeof(run.url), "%s", sandbox_path(*state, "app.js"));
	run.map_url = "app.js.map";
	run.generated = (struct js_site){ .name = "a",
					  .url = run.url,
					  .at = { 1, 22 },
					  .defined_at = { 1, 11 },
					  .source_text = SCRIPT };
	return err;
}

static int teardown(void **state)
{
	source_maps_free(run.maps);
	return sandbox_teardown(state);
}

static bool translate(struct sandbox *sandbox)
{
	if (!sandbox->process)
		sandbox_start(sandbox, NULL);
	if (!run.maps)
		run.maps = source_maps_new(sandbox->process, &WARNER);
	return source_maps_translate(run.maps, &SOURCE, &run.generated, &run.original);
}

/* Starts the child, and waits until a file that is written counts as newer than it. */
static void start_before_writing(struct sandbox *sandbox)
{
	struct stat status = { 0 };

	sandbox_start(sandbox, NULL);
	while (status.st_ctim.tv_sec * (int64_t)NS_PER_S + status.st_ctim.tv_nsec <=
	       freshness_start_ns(sandbox->process) + (int64_t)NS_PER_MS) {
		sandbox_write(sandbox, "clock", "w", "tick");
		assert_int_equal(stat(sandbox_path(sandbox, "clock"), &status), 0);
	}
}

static void assert_translated(struct sandbox *sandbox)
{
	assert_true(translate(sandbox));
	assert_string_equal(run.original.name, "price");
	assert_string_equal(run.original.url, sandbox_path(sandbox, "app.ts"));
	assert_int_equal(run.original.at.line, 3);
	assert_int_equal(run.original.at.column, 10);
	assert_int_equal(run.original.defined_at.line, 2);
	assert_string_equal(run.original.source_text, "return total(order);");
	assert_int_equal(run.warning_cnt, 0);
}

static void assert_refused(struct sandbox *sandbox, const char *reason)
{
	for (int i = 0; i < 3; i++) {
		assert_false(translate(sandbox));
		run.generated.script_id += i;
	}
	assert_int_equal(run.warning_cnt, 1);
	if (!strstr(run.warning, reason))
		fail_msg("expected \"%s\" in: %s", reason, run.warning);
}

static void a_map_is_found_by_any_form_of_url(void **state)
{
	struct sandbox *sandbox = *state;
	char *urls[] = {
		must_strdup("app.js.map"),
		must_strdup("./tmp/../app%2Ejs.map?v=2"),
		must_format("%s/app.js.map", sandbox->root),
		must_format("file://%s/%%61pp.js.map", sandbox->root),
		must_strdup("data:application/json," MAP),
	};

	for (size_t i = 0; i < ARRAY_SIZE(urls); i++) {
		run.map_url = urls[i];
		run.generated.script_id++;
		assert_translated(sandbox);
		free(urls[i]);
		snprintf(run.url, sizeof(run.url), "file://%s/app.js?n=%zu", sandbox->root, i);
	}
}

static void a_script_is_asked_once_until_it_is_forgotten(void **state)
{
	run.map_url = NULL;
	assert_false(translate(*state));
	assert_false(translate(*state));
	assert_int_equal(run.map_url_cnt, 1);
	source_maps_forget(run.maps, &SOURCE);
	run.map_url = "app.js.map";
	assert_translated(*state);
}

static void a_perf_map_site_is_translated_by_the_script_on_disk(void **state)
{
	run.generated = (struct js_site){
		.name = "a", .url = run.url, .script_id = -1, .defined_at = { 1, 11 }
	};
	assert_true(translate(*state));
	assert_string_equal(run.original.name, "price");
	assert_int_equal(run.original.defined_at.line, 2);
	assert_int_equal(run.original.at.line, 0);
	assert_null(run.original.source_text);
	assert_int_equal(run.map_url_cnt, 0);
}

static void without_the_original_the_name_comes_from_names(void **state)
{
	unlink(sandbox_path(*state, "app.ts"));
	assert_true(translate(*state));
	assert_string_equal(run.original.name, "price");
	assert_null(run.original.source_text);
}

static void top_level_code_gets_no_name(void **state)
{
	run.generated.name = "";
	run.generated.defined_at = (struct position){ 1, 1 };
	assert_true(translate(*state));
	assert_string_equal(run.original.name, "");
}

static void a_remote_map_is_not_fetched(void **state)
{
	run.map_url = "https://maps.invalid/app.js.map";
	assert_refused(*state, "not a local file");
}

static void warnings_are_bounded_and_spare_packages(void **state)
{
	for (int i = 0; i < 100; i++) {
		snprintf(run.url, sizeof(run.url), "%s%d/app.js",
			 sandbox_path(*state, i < 50 ? "node_modules/" : "dist/"), i);
		run.generated.script_id = i;
		assert_false(translate(*state));
		assert_int_equal(run.warning_cnt, i < 50 ? 0 : MIN(i - 49, 11));
	}
}

static void a_huge_map_is_refused(void **state)
{
	assert_int_equal(truncate(sandbox_path(*state, "app.js.map"), MAP_MAX_SZ + 1), 0);
	assert_refused(*state, "too large");
}

/* Its mappings, too, are long enough to stay in the file. */
static char *large_map(void)
{
	char *lines = memset(must_calloc(64 * KIB + 1, 1), ';', 64 * KIB);
	char *map = must_format("{\"padding\":\"%0*d\",%.*s%s\"}", (int)MAP_SMALL_MAX_SZ, 0,
				(int)strlen(MAP_FIELDS) - 1, MAP_FIELDS, lines);

	free(lines);
	return map;
}

static void write_large_map(struct sandbox *sandbox)
{
	char *map = large_map();

	sandbox_write(sandbox, "app.js.map", "w", map);
	free(map);
}

static void a_large_map_loads_in_the_background(void **state)
{
	struct sandbox *sandbox = *state;

	write_large_map(sandbox);
	sandbox_start(sandbox, NULL);
	run.maps = source_maps_new(sandbox->process, &WARNER);
	source_maps_load_in_background(run.maps);
	assert_false(translate(sandbox));
	assert_false(translate(sandbox));
	assert_int_equal(source_maps_early_cnt(run.maps), 2);
	assert_true(source_maps_finish_loads(run.maps, true));
	assert_translated(sandbox);
	assert_int_equal(source_maps_early_cnt(run.maps), 2);
	assert_int_equal(run.map_url_cnt, 1);
}

static void a_large_map_outlasts_its_name_but_not_its_bytes(void **state)
{
	write_large_map(*state);
	assert_translated(*state);

	char *moved = must_strdup(sandbox_path(*state, "old.map"));

	assert_int_equal(rename(sandbox_path(*state, "app.js.map"), moved), 0);
	assert_translated(*state);
	assert_int_equal(truncate(moved, MIB), 0);
	assert_false(translate(*state));
	assert_non_null(strstr(run.warning, "stale"));
	free(moved);
}

static void a_large_inline_map_is_read_from_the_script_on_disk(void **state)
{
	char *map = large_map();
	char *encoded = must_calloc(BASE64_ENCODE_RAW_LENGTH(strlen(map)) + 2, 1);

	base64_encode_raw(encoded, strlen(map), (uint8_t *)map);
	encoded[strlen(encoded)] = '\n';
	sandbox_write(*state, "app.js", "w",
		      SCRIPT "\n//# sourceMappingURL=data:application/json;base64,");
	sandbox_write(*state, "app.js", "a", encoded);
	run.generated.script_id = -1;
	assert_translated(*state);
	free(encoded);
	free(map);
}

static void a_map_replaced_alone_is_stale(void **state)
{
	start_before_writing(*state);
	sandbox_write(*state, "app.js.map", "w", MAP);
	assert_refused(*state, "stale");
}

static void a_deploy_is_stale_even_if_the_text_has_only_moved(void **state)
{
	start_before_writing(*state);
	sandbox_write(*state, "app.js", "w", "\n" SCRIPT);
	sandbox_write(*state, "app.js.map", "w", MAP);
	assert_refused(*state, "stale");
}

static void a_script_built_after_the_start_is_fresh(void **state)
{
	start_before_writing(*state);
	sandbox_write(*state, "app.js", "w", SCRIPT);
	sandbox_write(*state, "app.js.map", "w", MAP);
	assert_translated(*state);
}

static void a_chmod_makes_no_map_stale(void **state)
{
	start_before_writing(*state);
	assert_int_equal(chmod(sandbox_path(*state, "app.js.map"), 0444), 0);
	assert_translated(*state);
}

static void an_original_edited_since_gives_no_text(void **state)
{
	start_before_writing(*state);
	sandbox_write(*state, "app.ts", "w", "\n\nother();\n");
	assert_true(translate(*state));
	assert_null(run.original.source_text);
}

static void a_map_of_longer_lines_is_stale(void **state)
{
	sandbox_write(*state, "app.js.map", "w",
		      "{\"version\":3,\"sources\":[\"app.ts\"],\"mappings\":\"AAAA,gQAAA\"}");
	assert_refused(*state, "stale");
}

static void a_map_of_fewer_lines_is_stale(void **state)
{
	sandbox_write(*state, "app.js", "w", "\n" SCRIPT);
	run.generated.at.line = run.generated.defined_at.line = 2;
	assert_refused(*state, "stale");
}

static void maps_that_are_pushed_out_are_loaded_again(void **state)
{
	char *padded = must_format("data:,{%s,\"padding\":\"%0*d\"}", MAP_FIELDS, 7 << 20, 0);

	run.map_url = padded;
	for (int i = 0; i < 5; i++) {
		run.generated.script_id = i % 4;
		snprintf(run.url, sizeof(run.url), "%s%d.js", sandbox_path(*state, "app"), i % 4);
		assert_translated(*state);
		assert_translated(*state);
	}
	assert_int_equal(run.map_url_cnt, 5);
	free(padded);
}

static void sources_become_paths(void **state)
{
	static const struct {
		const char *script, *source, *url;
	} cases[] = {
		{ "/dist/a.js", "../src/my%20file.ts", "/src/my file.ts" },
		{ "/dist/a.js", "../../../b.ts", "/b.ts" },
		{ "/dist/a.js", "file:///src/b.ts", "/src/b.ts" },
		{ "/dist/a.js", "webpack://shop/./app.ts", "/app.ts" },
		{ "/dist/a.js", "webpack:///app.ts?12ab", "/app.ts" },
		{ "/dist/a.js", "webpack://@acme/shop/./loader.js!./app.ts", "/app.ts" },
		{ "/dist/a.js", "webpack://_N_E/(rsc)/./app.ts", "/app.ts" },
		{ "/dist/a.js", "webpack://shop/./node_modules/p/i.js", "./node_modules/p/i.js" },
		{ "/dist/a.js", "webpack://shop/webpack/bootstrap", "none" },
		{ "/dist/a.js", "turbopack:///[project]/app.ts", "/app.ts" },
		{ "/dist/a.js", "turbopack://[project]/app.ts [app-route] (ecmascript)",
		  "/app.ts" },
		{ "/dist/a.js", "turbopack:///%5Bproject%5D/%5Bid%5D/b.ts", "./[id]/b.ts" },
		{ "/dist/a.js", "turbopack:///[turbopack]/runtime.ts", "none" },
		{ "/dist/a.js", "..\\src\\b.ts", "/src/b.ts" },
		{ "/dist/a.js", "webpack://shop/.\\app.ts", "/app.ts" },
		{ "/dist/a.js", "C:\\ci\\dist\\..\\b.ts", "C:/ci/b.ts" },
		{ "/dist/a.js", "file:///c%3A/my%20ci/b.ts", "c:/my ci/b.ts" },
		{ "/dist/a.js", "webpack://shop/D:/ci/b.ts", "D:/ci/b.ts" },
		{ "/node_modules/p/lib/a.js", "webpack://p/./app.ts", "/node_modules/p/app.ts" },
		{ "/srv/node_modules/p/a.js", "../../src/a.ts", "/srv/node_modules/p/src/a.ts" },
		{ "/srv/node_modules/p/a.js", "../src/a.ts", "/srv/node_modules/p/src/a.ts" },
		{ "/node_modules/p/a.js", "../../node_modules/q/i.js", "/node_modules/q/i.js" },
		{ "/node_modules/@s/p/a.js", "/ci/b.ts", "/node_modules/@s/p/ci/b.ts" },
	};
	struct sandbox *sandbox = *state;

	sandbox_start_confined(sandbox);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		char *url = url_source(sandbox->process, cases[i].script, cases[i].script,
				       cases[i].source);

		assert_string_equal(url ? url : "none", cases[i].url);
		free(url);
	}
}

#define map_test(test) cmocka_unit_test_setup_teardown(test, setup, teardown)

int main(void)
{
	const struct CMUnitTest tests[] = {
		map_test(a_map_is_found_by_any_form_of_url),
		map_test(a_script_is_asked_once_until_it_is_forgotten),
		map_test(a_perf_map_site_is_translated_by_the_script_on_disk),
		map_test(without_the_original_the_name_comes_from_names),
		map_test(top_level_code_gets_no_name),
		map_test(a_remote_map_is_not_fetched),
		map_test(warnings_are_bounded_and_spare_packages),
		map_test(a_huge_map_is_refused),
		map_test(a_large_map_loads_in_the_background),
		map_test(a_large_map_outlasts_its_name_but_not_its_bytes),
		map_test(a_large_inline_map_is_read_from_the_script_on_disk),
		map_test(a_map_replaced_alone_is_stale),
		map_test(a_deploy_is_stale_even_if_the_text_has_only_moved),
		map_test(a_script_built_after_the_start_is_fresh),
		map_test(a_chmod_makes_no_map_stale),
		map_test(an_original_edited_since_gives_no_text),
		map_test(a_map_of_longer_lines_is_stale),
		map_test(a_map_of_fewer_lines_is_stale),
		map_test(maps_that_are_pushed_out_are_loaded_again),
		map_test(sources_become_paths),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
