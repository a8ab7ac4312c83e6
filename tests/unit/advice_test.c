/* The patterns of advice, the measuring of clues, and the soundness of every row. */
#include <fcntl.h>
#include <fnmatch.h>
#include <regex.h>

#include "core/file.h"
#include "core/text.h"
#include "tests/unit/support/seeded.h"
#include "tests/unit/support/unit.h"
#include "userspace/analysis/advice/advice.h"
#include "userspace/analysis/advice/pattern.h"
#include "userspace/report/wording/wording.h"

#define FRAME(...) (&(const struct frame){ __VA_ARGS__ })
#define APP(function, text) \
	FRAME(.origin = ORIGIN_APP, .name = (function), .url = "/app/a.js", .source_text = (text))
#define PACKAGE(which, path, function)                                               \
	FRAME(.origin = ORIGIN_PACKAGE, .package = (which), .name = (function),      \
	      .url = "/app/node_modules/.pnpm/x@1.0.0/node_modules/" which "/" path, \
	      .at = { 7, 1 })
#define NODE(module, function) FRAME(.origin = ORIGIN_RUNTIME, .url = (module), .name = (function))
#define BUILTIN(function) FRAME(.origin = ORIGIN_BUILTIN, .name = (function))
#define NATIVE(function) FRAME(.kind = FRAME_NATIVE, .origin = ORIGIN_RUNTIME, .name = (function))
#define STACK(...)                                                \
	((struct stack){ (const struct frame *[]){ __VA_ARGS__ }, \
			 sizeof((const struct frame *[]){ __VA_ARGS__ }) / sizeof(void *) })

static struct blame blame;

static int release(void **state)
{
	(void)state;
	blame_release(&blame);
	blame = (struct blame){ 0 };
	return 0;
}

static const char *row_id(void)
{
	const struct advice_row *row = advice_for(&blame);

	return row ? row->id : "none";
}

/* The stack takes that part of a stall, and plain code the rest. */
static const char *advice_at(unsigned int percent, struct stack stack)
{
	const struct weighed_stack stacks[] = {
		{ stack, percent }, { STACK(APP("rest", "sum += i;")), 100 - percent }
	};

	blame.cause = CAUSE_CPU_HOG;
	advice_weigh(stacks, ARRAY_SIZE(stacks), 100, &blame);
	return row_id();
}

static void assert_says(char *text, const char *part, bool does)
{
	if (!!strstr(text, part) != does)
		fail_msg("\"%s\" should %shold \"%s\"", text, does ? "" : "not ", part);
	free(text);
}

static void wildcards_agree_with_the_shell(void **state)
{
	struct seeded seeded = { 1 };

	(void)state;
	for (int round = 0; round < 20000; round++) {
		char pattern[8] = "", text[10] = "";

		for (size_t i = 1 + seeded_below(&seeded, sizeof(pattern) - 1); i--;)
			pattern[i] = "ab/*"[seeded_below(&seeded, 4)];
		for (size_t i = seeded_below(&seeded, sizeof(text)); i--;)
			text[i] = "ab/*"[seeded_below(&seeded, 4)];
		if (pattern_fits_name(pattern, text) != !fnmatch(pattern, text, 0))
			fail_msg("%s on %s", pattern, text);
	}
}

static void frames_are_known_by_place_name_and_source(void **state)
{
	struct frame mapped = *PACKAGE("orm", "src/Query.ts", "run");

	(void)state;
	mapped.generated_url = "/app/node_modules/orm/dist/query.js";
	mapped.source_text = "rows[i] = build(a, b);";
	assert_true(pattern_fits_frame("orm/src/*", &mapped));
	assert_true(pattern_fits_frame("builtin#run|x/*,orm/dist/query.js#walk,run", &mapped));
	assert_true(pattern_fits_frame("orm/*#*#rows[i] = build(a, *", &mapped));
	assert_false(pattern_fits_frame("orm/*#*#columns*", &mapped));
	assert_false(pattern_fits_frame("orm/*#ru|x/*|.pnpm/*", &mapped));
	assert_false(pattern_fits_frame("*", APP("sort", "")));
	assert_false(pattern_fits_frame("native#sort", BUILTIN("sort")));
}

static void a_row_needs_its_share(void **state)
{
	struct stack shifting = STACK(BUILTIN("shift"), APP("drain", "queue.shift();"));

	(void)state;
	assert_string_equal(advice_at(50, shifting), "array-shift");
	assert_string_equal(advice_at(49, shifting), "none");
	assert_says(wording_advise(&blame, LOOP_MAIN), "No known fault fits", true);
	assert_string_equal(advice_at(90, STACK(APP("shift", "sum += i;"))), "none");
}

static void a_finding_is_judged_by_all_of_its_stalls(void **state)
{
	struct stack shifting = STACK(BUILTIN("shift"), APP("drain", "queue.shift();"));

	(void)state;
	advice_at(80, shifting);

	struct clues earlier = blame.evidence.clues;

	assert_string_equal(advice_at(30, shifting), "none");
	clues_add(&blame.evidence.clues, &earlier);
	assert_string_equal(row_id(), "array-shift");
}

static void callbacks_and_wrapped_calls_are_not_the_callers_time(void **state)
{
	const struct frame *removing = NODE("node:events", "removeListener"),
			   *app = APP("f", "g();");
	const struct frame *agent = PACKAGE("dd-trace", "index.js", "wrapped");

	(void)state;
	assert_string_equal(advice_at(90, STACK(removing, app)), "emitter-listeners");
	assert_string_equal(advice_at(90, STACK(app, removing, app)), "none");
	assert_string_equal(advice_at(90, STACK(agent, app)), "apm-agent");
	assert_string_equal(advice_at(90, STACK(NODE("node:path", "join"), agent, app)), "none");
}

static void a_wait_within_v8_is_not_the_running_package(void **state)
{
	const struct frame *query = PACKAGE("pg", "lib/client.js", "query");

	(void)state;
	blame_set_text(&blame, EVIDENCE_PACKAGE, "pg");
	blame_set_text(&blame, EVIDENCE_CALLED_PACKAGE, "pg");
	blame_set_term(&blame, EVIDENCE_WAITED_ON, TERM_FUTEX);
	blame.cause = CAUSE_LOCK_WAIT;
	advice_weigh(
		&(struct weighed_stack){
			STACK(NATIVE("v8::internal::Runtime_StackGuardWithGap"), query), 100 },
		1, 100, &blame);
	assert_string_equal(row_id(), "v8-lock");
	advice_weigh(&(struct weighed_stack){ STACK(NATIVE("pthread_cond_wait"), query), 100 }, 1,
		     100, &blame);
	assert_string_equal(row_id(), "package-sleeps");
}

static void source_lines_are_read_with_care(void **state)
{
	static const char *const cases[][2] = {
		{ "const user = users.find((u) => u.id === order.userId);", "array-find" },
		{ "return a.filter(x=>!b.some(y=>y[0]==x[0]))", "array-find" },
		{ "return numbers.filter((n) => n % divisor === rest);", "none" },
		{ "return rows.filter((row) => row.total !== undefined);", "none" },
		{ "return rows.filter((row) => row.state === 'paid');", "none" },
		{ "return rows.some((row) => Math.hypot(row.x, row.y) > limit);", "none" },
		{ "if (user.id === order.userId) found.push(user);", "nested-search" },
		{ "if (cell.value === 0) count++;", "none" },
		{ "return [...rows].map((row) => row.x * row.y);", "none" },
		{ "if (text.includes(word)) count++;", "none" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		if (strcmp(advice_at(95, STACK(APP("f", cases[i][0]))), cases[i][1]) != 0)
			fail_msg("%s: %s", cases[i][0], row_id());
}

static void patterns_are_told_by_their_shape(void **state)
{
	static char *const cases[][2] = {
		{ "^(\\w+\\s?)*$", "regex-nested-repeat" },
		{ "^([a-z]+)+@", "regex-nested-repeat" },
		{ "(\\+1)+x", "none" },
		{ "^\\s+|\\s+$", "regex-trailing-repeat" },
		{ "[ \\t]*$", "regex-trailing-repeat" },
		{ "\\/+$", "regex-trailing-repeat" },
		{ "^\\d+$", "none" },
		{ "(.*)\\.js", "regex-leading-repeat" },
		{ "\\s*,\\s*", "regex-leading-repeat" },
		{ "\\s+", "none" },
		{ "(\\w+)", "none" },
		{ "\\r?\\n", "none" },
		{ "^.*foo", "none" },
	};

	(void)state;
	advice_at(95, STACK(FRAME(.kind = FRAME_NATIVE, .origin = ORIGIN_REGEX, .name = "")));
	blame.cause = CAUSE_REGEX;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		blame_set_text(&blame, EVIDENCE_REGEX, cases[i][0]);
		if (strcmp(row_id(), cases[i][1]) != 0)
			fail_msg("%s: %s", cases[i][0], row_id());
	}
}

static void piled_up_listeners_need_no_inlined_frame(void **state)
{
	const struct frame *add = NODE("node:internal/event_target", "addEventListener");

	(void)state;
	assert_string_equal(advice_at(90, STACK(add, APP("f", ""))), "event-target-listeners");
	assert_string_equal(advice_at(55, STACK(add, APP("f", ""))), "none");
}

static void only_an_empty_loop_is_a_busy_wait(void **state)
{
	static const char *const cases[][2] = {
		{ "while (Date.now() < end);", "busy-wait" },
		{ "while (new Date().getTime() < end) { /* *** */ }", "busy-wait" },
		{ "while (Date.now() < end) x = Math.sqrt(x + 1);", "deadline-loop" },
		{ "while (performance.now() < end) {", "deadline-loop" },
		{ "} while (Date.now() < end);", "deadline-loop" },
		{ "do step(); while (Date.now() < end);", "deadline-loop" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_string_equal(advice_at(95, STACK(APP("f", cases[i][0]))), cases[i][1]);
}

static void advice_speaks_of_the_called_package(void **state)
{
	const struct frame *inner = PACKAGE("inner", "queue.js", "same"),
			   *app = APP("f", "User.findAll();");
	const struct frame *api = PACKAGE("@acme/orm", "model.js", "findAll");

	(void)state;
	advice_at(90, STACK(inner, api, PACKAGE("dd-trace", "index.js", "wrapped"), app));
	assert_says(wording_explain(&blame), "the package @acme/orm, under its findAll.", true);
	assert_says(wording_advise(&blame, LOOP_MAIN), "inner", false);

	advice_at(90, STACK(BUILTIN("shift"), inner, api, app));
	assert_says(wording_advise(&blame, LOOP_MAIN),
		    "(queue.js:7) runs within @acme/orm. Call findAll less", true);

	advice_at(90, STACK(inner, PACKAGE("@acme/orm", "model.js", "find"), app));
	assert_null(blame.evidence.texts[EVIDENCE_CALLED_FUNCTION]);

	advice_at(90, STACK(BUILTIN("assign"), PACKAGE("tslib", "tslib.js", "__assign"), app));
	assert_says(wording_advise(&blame, LOOP_MAIN), "tslib", false);

	advice_at(90, STACK(app, api, app));
	assert_null(blame.evidence.texts[EVIDENCE_CALLED_PACKAGE]);

	blame.async_stack = stack_copy(STACK(api, app));
	advice_at(90, STACK(inner, NODE("node:events", "emit")));
	assert_string_equal(blame.evidence.texts[EVIDENCE_CALLED_PACKAGE], "@acme/orm");
}

static void light_stacks_stand_for_those_that_were_dropped(void **state)
{
	struct stack flat = STACK(PACKAGE("react", "cjs/react.development.js", "f"));
	struct weighed_stack stacks[200] = { { STACK(BUILTIN("shift"), APP("f", "")), 3000 } };

	(void)state;
	for (size_t i = 1; i < ARRAY_SIZE(stacks); i++)
		stacks[i] = (struct weighed_stack){ flat, 1 };
	blame.cause = CAUSE_CPU_HOG;
	advice_weigh(stacks, ARRAY_SIZE(stacks), 10000, &blame);
	assert_string_equal(row_id(), "development-build");
}

static void stacks_that_are_only_victims_give_no_advice(void **state)
{
	(void)state;
	advice_at(90, STACK(BUILTIN("shift"), APP("drain", "queue.shift();")));
	blame.cause = CAUSE_STARVED;
	assert_string_equal(row_id(), "none");
	blame.cause = CAUSE_GC;
	assert_string_equal(row_id(), "array-shift");
	blame.evidence.numbers[EVIDENCE_GC_COUNT] = 1;
	assert_string_equal(row_id(), "none");
	blame.evidence.near_heap_limit = true;
	assert_string_equal(row_id(), "heap-full");
}

static void time_that_outgrows_its_input_gives_way_to_a_known_fault(void **state)
{
	(void)state;
	blame_set_term(&blame, EVIDENCE_TIME_GROWTH, TERM_SUPERLINEAR);
	assert_string_equal(advice_at(90, STACK(APP("f", "g();"))), "superlinear");
	assert_string_equal(advice_at(90, STACK(BUILTIN("shift"), APP("f", "g();"))),
			    "array-shift");
}

static void assert_compiles(const char *pattern)
{
	regex_t regex;

	if (pattern && regcomp(&regex, pattern, REG_EXTENDED))
		fail_msg("no regular expression: %s", pattern);
	if (pattern)
		regfree(&regex);
}

static void assert_fills(const struct advice_row *row, const char *pattern)
{
	struct evidence evidence = { 0 };

	if (row->called || row->text.key == EVIDENCE_PACKAGE)
		evidence.texts[EVIDENCE_CALLED_PACKAGE] = "x";
	evidence.numbers[row->number.key] = row->number.at_least;

	char *text = phrase_fill(pattern, &evidence);

	if (!text || text[strlen(text) - 1] != '.')
		fail_msg("%s: no sentence: %s", row->id, pattern);
	free(text);
}

static void every_row_is_sound_and_documented(void **state)
{
	char *general = file_read_at(AT_FDCWD, "docs/reference/advice.md", MIB, NULL);
	char *packages = file_read_at(AT_FDCWD, "docs/reference/advice-packages.md", MIB, NULL);
	const struct advice_row *row;

	(void)state;
	assert_non_null(general);
	for (size_t index = 0; (row = advice_row_at(index)); index++) {
		char *quoted = must_format("`%s`", row->id);

		if (!strstr(general, quoted) && !strstr(packages ?: "", quoted))
			fail_msg("no page describes %s", quoted);
		free(quoted);
		assert_true(row->cause || row->clues[0].percent || row->text.term);
		assert_fills(row, row->fix);
		assert_fills(row, row->why ?: row->fix);
		assert_compiles(row->text.shape);
		for (size_t i = 0; i < ROW_CLUES_MAX; i++) {
			assert_compiles(row->clues[i].line);
			assert_compiles(row->clues[i].not_line);
			blame.evidence.clues.seen[0].number = clue_number(index, i);
			assert_int_equal(blame.evidence.clues.seen[0].number,
					 clue_number(index, i));
		}
	}
	free(general);
	free(packages);
}

#define TEST(name) cmocka_unit_test_teardown(name, release)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(wildcards_agree_with_the_shell),
		TEST(frames_are_known_by_place_name_and_source),
		TEST(a_row_needs_its_share),
		TEST(a_finding_is_judged_by_all_of_its_stalls),
		TEST(callbacks_and_wrapped_calls_are_not_the_callers_time),
		TEST(a_wait_within_v8_is_not_the_running_package),
		TEST(source_lines_are_read_with_care),
		TEST(patterns_are_told_by_their_shape),
		TEST(piled_up_listeners_need_no_inlined_frame),
		TEST(only_an_empty_loop_is_a_busy_wait),
		TEST(advice_speaks_of_the_called_package),
		TEST(light_stacks_stand_for_those_that_were_dropped),
		TEST(stacks_that_are_only_victims_give_no_advice),
		TEST(time_that_outgrows_its_input_gives_way_to_a_known_fault),
		TEST(every_row_is_sound_and_documented),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
