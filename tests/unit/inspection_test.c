/* What the analysis makes of the inspector's events, and how the renderers show it. */
#include <cjson/cJSON.h>

#include "core/clock.h"
#include "core/text.h"
#include "tests/unit/support/sample_report.h"
#include "tests/unit/support/seeded.h"
#include "tests/unit/support/unit.h"
#include "userspace/analysis/analysis.h"
#include "userspace/analysis/stalls/loop.h"

#define PID 7
#define MS(ms) ((uint64_t)(ms)*NS_PER_MS)

static const struct frame guilty = { .kind = FRAME_JS,
				     .origin = ORIGIN_APP,
				     .name = "rebuild",
				     .url = "/app/index.js",
				     .at = { 12, 3 } };
static const struct frame *const frames[] = { &guilty };

static struct {
	struct analysis *analysis;
	struct report *report;
	uint64_t turn;
	size_t stalls_heard, lags_heard;
	char *text;
} run;

static void send(uint64_t at_ms, struct event event)
{
	event.time_ns = MS(at_ms);
	event.pid = PID;
	event.tid = event.tid ? event.tid : PID;
	analysis_accept(run.analysis, &event);
}

static void hear_stall(void *context, const struct stall *stall)
{
	(void)context;
	(void)stall;
	run.stalls_heard++;
}

static void hear_lag(void *context, const struct lag *lag)
{
	(void)context;
	(void)lag;
	run.lags_heard++;
}

static int begin_without_loop(void **state)
{
	(void)state;
	memset(&run, 0, sizeof(run));
	run.analysis =
		analysis_new((struct stall_listener){ .on_stall = hear_stall, .on_lag = hear_lag });
	send(1, (struct event){ .kind = EVENT_RUN,
				.run = { .engine = "test", .threshold_ns = MS(50) } });
	send(1, (struct event){ .kind = EVENT_PROCESS, .process.title = "node" });
	return 0;
}

static int begin(void **state)
{
	begin_without_loop(state);
	send(1, (struct event){ .kind = EVENT_LOOP });
	send(1, (struct event){ .kind = EVENT_PROBE, .probe = { MS(100), MS(500) } });
	return 0;
}

static const struct inspection *finish(void)
{
	report_free(run.report);
	run.report = analysis_finish(run.analysis);
	return &run.report->inspection;
}

static int end(void **state)
{
	(void)state;
	report_free(run.report);
	free(run.text);
	return 0;
}

static void stall_in_state(uint64_t start_ms, uint64_t end_ms, enum stall_state state)
{
	uint64_t ns = MS(end_ms - start_ms);

	send(end_ms,
	     (struct event){ .kind = EVENT_SAMPLE,
			     .sample = { ++run.turn, ns, ns, { .stack = { frames, 1 } } } });
	send(end_ms,
	     (struct event){
		     .kind = EVENT_STALL,
		     .stall = { .turn = run.turn, .start_ns = MS(start_ms), .state = state } });
}

static void stall(uint64_t start_ms, uint64_t end_ms)
{
	stall_in_state(start_ms, end_ms, STALL_ENDED);
}

static void lag(uint64_t due_ms, uint64_t ran_ms)
{
	send(ran_ms, (struct event){ .kind = EVENT_LAG, .lag.lag_ns = MS(ran_ms - due_ms) });
}

static void own_pause(uint64_t start_ms, uint64_t end_ms)
{
	send(end_ms, (struct event){ .kind = EVENT_OWN_PAUSE,
				     .own_pause = { MS(end_ms - start_ms), "heap snapshot" } });
}

static void watermark(uint64_t at_ms)
{
	send(at_ms, (struct event){ .kind = EVENT_WATERMARK });
}

static void slow_call(const char *target, uint64_t ms, const char *error)
{
	send(9000, (struct event){ .kind = EVENT_SLOW_IO,
				   .slow_io = { SLOW_IO_HTTPS,
						MS(ms),
						target,
						"GET",
						error,
						error ? 0 : 200,
						{ frames, 1 } } });
}

/* JSON is compared with its quotes written as apostrophes. */
static void assert_shows(bool as_json, const char *part)
{
	struct capture capture;

	if (as_json)
		json_report(capture_begin(&capture), run.report);
	else
		text_report(capture_begin(&capture), &(struct text_style){ .width = 200 },
			    run.report);
	free(run.text);
	run.text = capture_end(&capture);
	if (as_json) {
		cJSON_Minify(run.text);
		for (char *quote = run.text; (quote = strchr(quote, '"'));)
			*quote = '\'';
	}
	if (!strstr(run.text, part))
		fail_msg("no \"%s\" in:\n%s", part, run.text);
}

static void lag_gets_the_culprit_whichever_comes_first(void **state)
{
	(void)state;
	stall(1000, 1300);
	lag(1060, 1301);
	assert_int_equal(run.lags_heard, 1);
	lag(2020, 2201);
	watermark(1900);
	assert_int_equal(run.lags_heard, 1);
	stall(2000, 2200);
	assert_int_equal(run.lags_heard, 2);

	const struct lag *lags = finish()->lags.items;

	for (size_t i = 0; i < 2; i++) {
		assert_int_equal(lags[i].reason, LAG_STALL);
		assert_int_equal(lags[i].stall_id, i + 1);
		assert_ptr_equal(lags[i].blame.culprit, &guilty);
		assert_int_equal(run.report->stalls.items[i].lag_ns, lags[i].duration_ns);
	}
	assert_shows(false, "241 ms from a stall of 300 ms: cpu-hog  rebuild  /app/index.js:12:3");
	assert_shows(true, "'lagEvents':[{'lag':241,'timestamp':1300,'stack':[{'fn':'rebuild',"
			   "'file':'/app/index.js','line':12,'col':3}]");
}

static void lag_that_a_stall_only_touches_is_unexplained(void **state)
{
	(void)state;
	stall(1000, 1060);
	lag(1050, 1300);
	watermark(1300);
	assert_int_equal(run.lags_heard, 0);
	watermark(1500);
	assert_int_equal(run.lags_heard, 1);
	assert_int_equal(finish()->lags.items[0].reason, LAG_UNEXPLAINED);
	assert_shows(false, "No stall explains 1 lag event of up to 250 ms.");
	assert_shows(true, "'explainedBy':'nothing'");
}

static void several_stalls_explain_a_lag_together(void **state)
{
	(void)state;
	lag(1000, 1300);
	stall(1000, 1090);
	stall(1090, 1210);
	stall(1210, 1300);
	assert_int_equal(finish()->lags.items[0].stall_id, 2);
}

static void lag_waits_for_a_stall_that_goes_on(void **state)
{
	(void)state;
	stall_in_state(1000, 1300, STALL_ONGOING);
	lag(1050, 1200);
	watermark(5000);
	assert_int_equal(run.lags_heard, 0);
	assert_int_equal(finish()->lags.items[0].reason, LAG_STALL);
}

static void a_wake_delay_explains_lag(void **state)
{
	(void)state;
	lag(1000, 1200);
	send(1200,
	     (struct event){ .kind = EVENT_WAKE_DELAY, .wake_delay = { MS(190), MS(190), NULL } });
	assert_int_equal(finish()->lags.items[0].blame.cause, CAUSE_THROTTLED);
	assert_shows(false, "200 ms from a wake delay of 190 ms: cpu-throttled");
}

static void an_own_pause_is_no_finding(void **state)
{
	(void)state;
	own_pause(1002, 1990);
	stall(1000, 2000);
	lag(1050, 2000);
	send(2000,
	     (struct event){ .kind = EVENT_INTERVAL,
			     .interval = { MS(1000), 1, MS(1000), &(struct histogram){ { 0 } } } });
	assert_int_equal(analysis_stall_cnt(run.analysis), 0);
	assert_int_equal(finish()->lags.items[0].reason, LAG_OWN_PAUSE);
	assert_int_equal(report_state(run.report), STATE_HEALTHY);
	assert_int_equal(run.stalls_heard + run.report->stalls.cnt, 0);
	assert_int_equal(run.report->loops.items[0].turn_max_ns, 0);
	assert_shows(false, "loopscope itself held the loop for 988 ms (heap snapshot)");
	assert_shows(true, "'lagEvents':[]");
}

static void a_short_own_pause_hides_no_stall(void **state)
{
	(void)state;
	own_pause(1100, 1120);
	stall(1000, 2000);
	finish();
	assert_int_equal(run.report->findings.cnt, 1);
}

static void slow_calls_are_summed_up_by_target(void **state)
{
	(void)state;
	slow_call("a.test/x", 600, NULL);
	slow_call("b.test/\033[2J", 700, NULL);
	slow_call("a.test/x", 900, "socket hang up");

	const struct slow_io_group *group = finish()->slow_io_groups.items;

	assert_string_equal(group->worst.target, "a.test/x");
	assert_int_equal(group->total_ns, MS(1500));
	assert_shows(false, "3 slow I/O calls");
	assert_shows(
		false,
		"2 calls (1 failed), 1.50 s in total, worst 900 ms → socket hang up  from rebuild");
	assert_shows(false, "b.test/\\x1b[2J");
	assert_shows(true, "{'type':'http','protocol':'https','method':'GET','target':'a.test/x',"
			   "'statusCode':200,'duration':600,'timestamp':8999,"
			   "'stack':['at rebuild (/app/index.js:12:3)']");
}

static void memory_shows_the_first_reading_and_the_last(void **state)
{
	(void)state;
	for (uint64_t i = 1; i <= 3; i++)
		send(i, (struct event){ .kind = EVENT_MEMORY,
					.memory = { .rss_bytes = (9 - i) * MIB,
						    .heap_used_bytes = i * MIB } });
	finish();
	assert_shows(false, "RSS -2.0 MiB, heap +2.0 MiB");
	assert_shows(true, "'after':{'rss':6291456,'heapTotal':0,'heapUsed':3145728");
}

static void every_list_is_bounded_and_no_lag_is_lost(void **state)
{
	struct seeded random = { 1 };
	const size_t cnt = 3000;
	uint64_t counted = 0;

	(void)state;
	for (uint64_t i = 1; i <= cnt; i++) {
		char *target = must_format("host/%d", (int)i);
		uint64_t at_ms = 1000 * i, late_ms = 1000 * (1 + seeded_below(&random, cnt));

		if (seeded_below(&random, 4))
			stall(at_ms, at_ms + 50 + seeded_below(&random, 500));
		else
			own_pause(at_ms, at_ms + 100);
		lag(late_ms, late_ms + 100);
		slow_call(target, 500 + i, NULL);
		free(target);
	}

	const struct inspection *inspection = finish();

	for (size_t reason = 0; reason < LAG_REASON_CNT; reason++)
		counted += inspection->lag_totals[reason].cnt;
	assert_int_equal(counted, cnt);
	assert_int_equal(inspection->lags.cnt, LAGS_KEPT_MAX);
	assert_int_equal(run.report->omitted.lags, cnt - LAGS_KEPT_MAX);
	assert_int_equal(inspection->slow_ios.cnt, SLOW_IOS_KEPT_MAX);
	assert_int_equal(inspection->slow_io_groups.cnt, SLOW_IO_GROUPS_KEPT_MAX);
	assert_string_equal(inspection->slow_io_groups.items[0].worst.target, "host/3000");
	assert_int_equal(inspection->own_pauses.cnt, OWN_PAUSES_KEPT_MAX);
}

static void a_young_stuck_loop_is_never_crowded_out(void **state)
{
	(void)state;
	for (uint64_t i = 1; i <= STALLS_KEPT_MAX + 1; i++)
		stall(1000 * i, 1000 * i + 500);
	stall_in_state(2000000, 2000060, STALL_ONGOING);
	finish();
	assert_true(run.report->stalls.items[STALLS_KEPT_MAX - 1].ongoing);
}

static void a_cut_report_covers_its_own_period(void **state)
{
	(void)state;
	stall(100, 400);
	slow_call("a.test", 600, NULL);
	stall_in_state(9500, 10001, STALL_ONGOING);
	run.report = analysis_cut(run.analysis);
	assert_int_equal(run.report->stalls.cnt, 2);
	assert_true(run.report->stalls.items[1].ongoing);
	send(10201,
	     (struct event){
		     .kind = EVENT_STALL,
		     .stall = { .turn = run.turn, .start_ns = MS(9500), .state = STALL_ENDED } });

	assert_int_equal(finish()->slow_io_cnt, 0);
	assert_true(run.report->inspection.probed);
	assert_int_equal(run.report->duration_ns, MS(200));
	assert_int_equal(run.report->targets.cnt, 1);
	assert_int_equal(run.report->stalls.cnt, 1);
	assert_int_equal(run.report->stalls.items[0].id, 2);
	assert_int_equal(run.report->loops.items[0].stalled_ns, MS(200));
}

static void a_run_with_no_loop_is_not_healthy(void **state)
{
	(void)state;
	lag(1000, 1100);
	assert_int_equal(finish()->lags.items[0].reason, LAG_UNEXPLAINED);
	assert_shows(false, "NO DATA");
	assert_shows(true, "'blockingPatterns':[]");
}

#define with_run(test) cmocka_unit_test_setup_teardown(test, begin, end)

int main(void)
{
	const struct CMUnitTest tests[] = {
		with_run(lag_gets_the_culprit_whichever_comes_first),
		with_run(lag_that_a_stall_only_touches_is_unexplained),
		with_run(several_stalls_explain_a_lag_together),
		with_run(lag_waits_for_a_stall_that_goes_on),
		with_run(a_wake_delay_explains_lag),
		with_run(an_own_pause_is_no_finding),
		with_run(a_short_own_pause_hides_no_stall),
		with_run(slow_calls_are_summed_up_by_target),
		with_run(memory_shows_the_first_reading_and_the_last),
		with_run(every_list_is_bounded_and_no_lag_is_lost),
		with_run(a_young_stuck_loop_is_never_crowded_out),
		with_run(a_cut_report_covers_its_own_period),
		cmocka_unit_test_setup_teardown(a_run_with_no_loop_is_not_healthy,
						begin_without_loop, end),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
