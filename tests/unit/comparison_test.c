#include <errno.h>
#include <math.h>

#include "core/text.h"
#include "tests/unit/support/sample_report.h"
#include "tests/unit/support/seeded.h"
#include "tests/unit/support/unit.h"
#include "userspace/report/json/digest.h"
#include "userspace/report/render.h"

/* The texts here have ' where JSON has ". */
static int try_to_read(const char *text, struct digest *out, struct diag *d)
{
	char *json = must_strdup(text);

	for (char *quote = json; (quote = strchr(quote, '\''));)
		*quote = '"';

	int err = json_digest_read(json, strlen(json), "run.json", out, d);

	free(json);
	return err;
}

static struct digest read_text(const char *text)
{
	struct digest digest;
	struct diag d;

	assert_int_equal(try_to_read(text, &digest, &d), 0);
	return digest;
}

static struct digest read_report(const struct report *report)
{
	struct digest digest;
	struct diag d;

	assert_int_equal(json_digest_of_report(report, "run", &digest, &d), 0);
	return digest;
}

/* Releases the digests. */
static enum change outcome_of(struct digest before, struct digest after)
{
	struct comparison comparison = comparison_make(&before, &after);
	enum change outcome = comparison.outcome;

	comparison_release(&comparison);
	digest_release(&before);
	digest_release(&after);
	return outcome;
}

static void the_outcome_follows_the_stalls(void **state)
{
	struct digest blocked = read_report(sample_blocked_report());

	(void)state;
	assert_int_equal(outcome_of(blocked, read_report(sample_healthy_report())), CHANGE_BETTER);
	blocked = read_report(sample_blocked_report());
	assert_int_equal(outcome_of(read_report(sample_healthy_report()), blocked), CHANGE_WORSE);
	blocked = read_report(sample_blocked_report());
	assert_int_equal(outcome_of(blocked, read_report(sample_blocked_report())), CHANGE_NONE);
}

#define DETECTIVE(ms, lags, functions)                  \
	"{'summary': {'totalDurationMs': " #ms "},\r\n" \
	" 'heavyFunctions': [" functions "],\r\n"       \
	" 'blockingPatterns': [{'type': 'cpu-hog'}], 'lagEvents': [" lags "]}\r\n"
#define LAG "{'lag': 200}"
#define FUNCTION(name, url, line, ms)                                         \
	"{'functionName': '" name "', 'url': '" url "', 'lineNumber': " #line \
	", 'selfTimeMs': " #ms "}"

static void a_longer_run_of_a_moved_program_is_no_change(void **state)
{
	struct digest before = read_text(DETECTIVE(10000, LAG, FUNCTION("f", "/v1/a.js", 3, 500)));
	struct digest after = read_text(DETECTIVE(
		30000, LAG "," LAG "," LAG,
		FUNCTION("f", "file:///v2/a.js", 9, 1000) "," FUNCTION("f", "/v2/a.js", 9, 500)));
	struct comparison comparison = comparison_make(&before, &after);

	(void)state;
	assert_float_equal(after.metrics[METRIC_STALL_RATE], 6, 0.001);
	assert_int_equal(comparison.metrics[METRIC_GC_RATE], CHANGE_UNKNOWN);
	assert_int_equal(comparison.functions.cnt, 1);
	assert_int_equal(comparison.functions.items[0].change, CHANGE_NONE);
	assert_float_equal(comparison.functions.items[0].after_percent, 5, 0.001);
	comparison_release(&comparison);
	assert_int_equal(outcome_of(before, after), CHANGE_NONE);
}

static void a_function_that_missed_the_list_is_not_new(void **state)
{
	struct digest before = read_text(DETECTIVE(1000, , ));
	struct digest after = read_text(DETECTIVE(
		1000, , FUNCTION("big", "a.js", 1, 400) "," FUNCTION("small", "a.js", 9, 50)));

	(void)state;
	before.unlisted_ms = 45;

	struct comparison comparison = comparison_make(&before, &after);

	assert_int_equal(comparison.functions.items[0].change, CHANGE_NEW);
	assert_int_equal(comparison.functions.items[1].change, CHANGE_NONE);
	comparison_release(&comparison);
	outcome_of(before, after);
}

#define SUMMARY(start, ms, stalls)                                                           \
	"{'type':'summary','schema':1,'window':{'startMs':" #start ",'durationMs':" #ms "}," \
	"'loops':[{'stallCount':" #stalls "}]}\r\n"

static void the_summaries_of_a_watch_count_once(void **state)
{
	static const char *const texts[] = {
		SUMMARY(0, 60000, 4),
		"\xef\xbb\xbf{'type':'stall','durationMs':70}\r\n" SUMMARY(0, 60000, 4) "\r\n",
		SUMMARY(0, 30000, 1) SUMMARY(30000, 30000, 3),
		SUMMARY(0, 30000, 1) SUMMARY(0, 60000, 4),
		SUMMARY(0, 20000, 1) SUMMARY(20000, 20000, 1) SUMMARY(0, 60000, 4),
		DETECTIVE(30000, LAG, ) DETECTIVE(30000, LAG "," LAG "," LAG, ),
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		struct digest digest = read_text(texts[i]);

		assert_float_equal(digest.duration_ms, 60000, 0.001);
		assert_float_equal(digest.metrics[METRIC_STALL_RATE], 4, 0.001);
		digest_release(&digest);
	}
}

static void what_is_no_report_is_refused(void **state)
{
	static const char *const cases[][2] = {
		{ "", "holds no report" },
		{ "[1, 2] null {'name': 'package'}", "holds no report" },
		{ "{'type':'stall','durationMs':70}\n", "holds no report" },
		{ "{'window':{'durationMs':-5}}", "holds no report" },
		{ "{'window':{'durationMs':1e999}}", "holds no report" },
		{ "Watching process 1", "is not JSON" },
		{ SUMMARY(0, 1000, 1) "{'type':", "cut short" },
		{ "{'schema':2}", "newer format" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct digest digest;
		struct diag d;

		assert_int_equal(try_to_read(cases[i][0], &digest, &d), -EINVAL);
		assert_non_null(strstr(d.message, cases[i][1]));
		digest_release(&digest);
	}
}

static void utf16_is_named(void **state)
{
	static const char texts[][7] = { "\xff\xfe{\0}\0", "\xfe\xff\0{\0}", "{\0}\0\n\0",
					 "\0{\0}\0\n" };

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		struct digest digest;
		struct diag d;

		assert_int_equal(json_digest_read(texts[i], 6, "run", &digest, &d), -EINVAL);
		assert_non_null(strstr(d.message, "is in UTF-16"));
		digest_release(&digest);
	}
}

#define LOOP(role, stalls, stalled_ms, longest_ms)                                               \
	"{'role':'" role "','watchedMs':10000,'stallCount':" #stalls ",'stalledMs':" #stalled_ms \
	",'turns':{'maxMs':" #longest_ms "}}"
#define RUN(threshold, loops, stalls, findings)                                       \
	"{'thresholdMs':" #threshold ",'window':{'durationMs':10000},'loops':[" loops \
	"],'stalls':[" stalls "],'blockingPatterns':[" findings "]}"
#define SLOW "{'functionName':'slow','url':'/a.js'}"
#define ONE_STALL(type, culprit, ms)                                                     \
	RUN(50, LOOP("main", 1, ms, ms), "{'durationMs':" #ms ",'culprit':" culprit "}", \
	    "{'type':'" type "','worstMs':" #ms ",'culprit':" culprit "}")
#define HOG ONE_STALL("cpu-hog", SLOW, 200)
#define NO_STALL(threshold) RUN(threshold, LOOP("main", 0, 0, 40), , )

static void another_threshold_decides_nothing(void **state)
{
	static const char *const cases[][2] = {
		{ HOG, "different thresholds" },
		{ DETECTIVE(10000, LAG, ), "threshold of a run is not known" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct digest low = read_text(cases[i][0]), high = read_text(NO_STALL(1000));
		struct comparison forth = comparison_make(&low, &high);
		struct comparison back = comparison_make(&high, &low);

		assert_true(isnan(forth.after_figures[METRIC_STALL_RATE]));
		assert_float_equal(forth.before_figures[METRIC_STALL_RATE], 6, 0.001);
		assert_int_equal(forth.metrics[METRIC_WORST_STALL], CHANGE_UNKNOWN);
		assert_int_equal(forth.patterns.items[0].change, CHANGE_UNKNOWN);
		assert_int_equal(back.patterns.items[0].change, CHANGE_UNKNOWN);
		assert_int_equal(back.outcome, CHANGE_NONE);
		assert_non_null(strstr(forth.caveats.items[forth.caveats.cnt - 1], cases[i][1]));
		comparison_release(&forth);
		comparison_release(&back);
		assert_int_equal(outcome_of(low, high), CHANGE_NONE);
	}
}

static enum change fate_of_the_hog(const char *before_text, const char *after_text)
{
	struct digest before = read_text(before_text), after = read_text(after_text);
	struct comparison comparison = comparison_make(&before, &after);
	enum change change = CHANGE_CNT;

	array_for_each(entry, &comparison.patterns)
		if (text_equals(entry->pattern->type, "cpu-hog"))
			change = entry->change;
	comparison_release(&comparison);
	outcome_of(before, after);
	return change;
}

static void code_that_stalls_under_another_cause_is_not_resolved(void **state)
{
	static const struct {
		const char *other;
		enum change as_after, as_before;
	} cases[] = {
		{ NO_STALL(50), CHANGE_GONE, CHANGE_NEW },
		{ ONE_STALL("cpu-starved", SLOW, 300), CHANGE_NONE, CHANGE_NONE },
		{ ONE_STALL("gc-pressure", SLOW, 300), CHANGE_NONE, CHANGE_NONE },
		{ ONE_STALL("sync-io", SLOW, 300), CHANGE_NONE, CHANGE_NEW },
		{ ONE_STALL("cpu-starved", "null", 300), CHANGE_UNKNOWN, CHANGE_UNKNOWN },
		{ ONE_STALL("cpu-starved", "null", 60), CHANGE_GONE, CHANGE_NEW },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_equal(fate_of_the_hog(HOG, cases[i].other), cases[i].as_after);
		assert_int_equal(fate_of_the_hog(cases[i].other, HOG), cases[i].as_before);
	}
}

static void the_figures_are_those_of_the_headline(void **state)
{
	struct digest digest = read_text(
		RUN(50,
		    LOOP("main", 2, 200, 100) "," LOOP("main", 1, 90, 90) "," LOOP("worker", 7,
										   5000, 900),
		    "{'role':'main','durationMs':100},{'role':'worker','durationMs':900}", ));

	(void)state;
	assert_float_equal(digest.metrics[METRIC_STALL_RATE], 18, 0.001);
	assert_float_equal(digest.metrics[METRIC_STALLED_SHARE], 2, 0.001);
	assert_float_equal(digest.metrics[METRIC_WORST_STALL], 100, 0.001);
	assert_float_equal(digest.longest_turn.ms, 900, 0.001);
	digest_release(&digest);
	digest = read_text(RUN(50, LOOP("worker", 7, 5000, 900), , ));
	assert_float_equal(digest.metrics[METRIC_STALLED_SHARE], 50, 0.001);
	digest_release(&digest);
}

static void the_longest_turn_need_not_be_a_stall(void **state)
{
	struct digest digest = read_text(NO_STALL(1000));

	(void)state;
	assert_float_equal(digest.longest_turn.ms, 40, 0.001);
	digest_release(&digest);
}

#define WITH(members, run) "{" members "," run
#define BODY(loops, findings)                                            \
	"'thresholdMs':50,'window':{'durationMs':10000},'loops':[" loops \
	"],'blockingPatterns':[" findings "]}"
#define CALM BODY(LOOP("main", 0, 0, 40), )

static void nothing_is_resolved_by_a_run_that_was_not_seen_whole(void **state)
{
	static const char *const runs[] = {
		WITH("'quality':{'blindMs':600}", CALM),
		WITH("'quality':{'lostEvents':1}", CALM),
		WITH("'quality':{'recordingGap':'damaged'}", CALM),
		WITH("'state':'no-data'", BODY(, )),
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(runs); i++) {
		struct digest after = read_text(runs[i]);

		assert_true(after.longest_turn.may_be_longer);
		assert_int_equal(fate_of_the_hog(HOG, runs[i]), CHANGE_UNKNOWN);
		assert_int_equal(outcome_of(read_text(HOG), after), CHANGE_UNKNOWN);
	}
}

#define ROUTE(path, cnt, failed, unanswered, ms)                                \
	"{'method':'GET','route':'" path "','count':" #cnt ",'failed':" #failed \
	",'unanswered':" #unanswered ",'p50Ms':" #ms ",'p95Ms':" #ms ",'p99Ms':" #ms "}"
#define SERVING(routes, findings) \
	WITH("'routes':[" routes "]", BODY(LOOP("main", 0, 0, 40), findings))
#define OUTAGE(type) "{'type':'requests-" type "','method':'GET','route':'/me'}"
#define WORKING SERVING(ROUTE("/me", 100, 0, 0, 40), )
#define FAILING SERVING(ROUTE("/me", 100, 100, 0, 1), OUTAGE("failing"))
#define HANGING SERVING(ROUTE("/me", 0, 0, 55, null), OUTAGE("hanging"))

static void an_outage_is_a_regression_however_quick(void **state)
{
	static const struct {
		const char *before, *after;
		enum change outcome;
	} cases[] = {
		{ WORKING, FAILING, CHANGE_WORSE },
		{ WORKING, HANGING, CHANGE_WORSE },
		{ WORKING, SERVING(ROUTE("/me", 100, 100, 0, 1), ), CHANGE_WORSE },
		{ WORKING, SERVING(ROUTE("/me", 100, 1, 0, 10), ), CHANGE_BETTER },
		{ SERVING(ROUTE("/me", 2000, 0, 0, 40), ), SERVING(ROUTE("/me", 2000, 42, 0, 40), ),
		  CHANGE_WORSE },
		{ SERVING(ROUTE("/me", 2000, 20, 0, 40), ),
		  SERVING(ROUTE("/me", 2000, 42, 0, 40), ), CHANGE_NONE },
		{ HOG, FAILING, CHANGE_WORSE },
		{ HOG, WITH("'state':'crashed'", CALM), CHANGE_WORSE },
		{ FAILING, FAILING, CHANGE_NONE },
		{ FAILING, HANGING, CHANGE_WORSE },
		{ FAILING, WORKING, CHANGE_BETTER },
		{ HANGING, WORKING, CHANGE_BETTER },
		{ FAILING, SERVING(ROUTE("/other", 100, 0, 0, 1), ), CHANGE_NONE },
		{ FAILING, SERVING(, ), CHANGE_UNKNOWN },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		if (outcome_of(read_text(cases[i].before), read_text(cases[i].after)) !=
		    cases[i].outcome)
			fail_msg("case %zu", i);
}

static struct digest many_routes(double ms)
{
	struct digest digest = read_text(SERVING(, ));

	for (int i = 0; i < 25; i++)
		*array_push(&digest.routes) =
			(struct digest_route){ must_strdup("GET"), must_format("/page-%d", i), 100,
					       .timed_cnt = 100, .ms = { ms, ms, ms } };
	return digest;
}

static void every_route_that_changed_is_shown(void **state)
{
	struct digest before = many_routes(10), after = many_routes(90);
	struct comparison comparison = comparison_make(&before, &after);
	struct capture capture;
	size_t cnt = 0;

	(void)state;
	text_comparison(capture_begin(&capture), &(struct text_style){ .width = 80 }, &comparison);

	char *text = capture_end(&capture);

	for (const char *at = text; (at = strstr(at, "GET /page-")); at++)
		cnt++;
	assert_int_equal(cnt, 25);
	free(text);
	comparison_release(&comparison);
	outcome_of(before, after);
}

static void render(const struct digest *before, const struct digest *after)
{
	struct comparison comparison = comparison_make(before, after);
	struct capture capture;

	text_comparison(capture_begin(&capture), &(struct text_style){ .width = 80 }, &comparison);

	char *text = capture_end(&capture);

	assert_null(strchr(text, '\033'));
	free(text);
	cJSON_Delete(json_comparison(&comparison));
	comparison_release(&comparison);
}

static void damaged_reports_are_read_or_refused(void **state)
{
	struct digest sound = read_report(sample_healthy_report());
	struct seeded random = { 1 };
	struct capture capture;
	size_t read_cnt = 0;

	(void)state;
	json_report(capture_begin(&capture), sample_blocked_report());

	char *json = capture_end(&capture);

	for (int round = 0; round < 500; round++) {
		char *damaged = must_strdup(json);
		struct digest digest;
		struct diag d;

		seeded_damage(&random, damaged, strlen(json), 1 + seeded_below(&random, 3));
		if (!json_digest_read(damaged, strlen(json), "\033[2J", &digest, &d)) {
			render(&sound, &digest);
			read_cnt++;
		}
		digest_release(&digest);
		free(damaged);
	}
	assert_in_range(read_cnt, 50, 499);
	digest_release(&sound);
	free(json);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_outcome_follows_the_stalls),
		cmocka_unit_test(a_longer_run_of_a_moved_program_is_no_change),
		cmocka_unit_test(a_function_that_missed_the_list_is_not_new),
		cmocka_unit_test(the_summaries_of_a_watch_count_once),
		cmocka_unit_test(what_is_no_report_is_refused),
		cmocka_unit_test(utf16_is_named),
		cmocka_unit_test(another_threshold_decides_nothing),
		cmocka_unit_test(code_that_stalls_under_another_cause_is_not_resolved),
		cmocka_unit_test(the_figures_are_those_of_the_headline),
		cmocka_unit_test(the_longest_turn_need_not_be_a_stall),
		cmocka_unit_test(nothing_is_resolved_by_a_run_that_was_not_seen_whole),
		cmocka_unit_test(an_outage_is_a_regression_however_quick),
		cmocka_unit_test(every_route_that_changed_is_shown),
		cmocka_unit_test(damaged_reports_are_read_or_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
