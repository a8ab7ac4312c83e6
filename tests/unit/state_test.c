/* The blame on scripted runs that have no stall. */
#include <signal.h>
#include <string.h>

#include "tests/unit/support/stall_rule.h"
#include "tests/unit/support/unit.h"
#include "userspace/analysis/analysis.h"
#include "userspace/report/wording/wording.h"

#define PID 4242
#define AT(ms) (1000 * NS_PER_S + (ms)*NS_PER_MS)
#define BLIND(why, from_ms, to_ms)                                                          \
	{                                                                                   \
		EVENT_BLIND, AT(to_ms), .blind = { why, ((to_ms) - (from_ms)) * NS_PER_MS } \
	}

static struct analysis *begin_run(void)
{
	const struct event events[] = {
		{ EVENT_RUN, AT(0), .run = { .engine = "ebpf", .threshold_ns = 50 * NS_PER_MS } },
		{ EVENT_PROCESS, AT(0), PID, .process = { .title = "node app.js" } },
		{ EVENT_LOOP, AT(0), PID, PID, .loop = { LOOP_MAIN } },
	};
	struct analysis *analysis = analysis_new((struct stall_listener){ 0 });

	for (size_t i = 0; i < ARRAY_SIZE(events); i++)
		analysis_accept(analysis, &events[i]);
	return analysis;
}

static void advance(struct analysis *analysis, uint64_t ms)
{
	analysis_accept(analysis, &(struct event){ .kind = EVENT_WATERMARK, .time_ns = AT(ms) });
}

static struct report *run_of(const struct event *events, size_t cnt)
{
	struct analysis *analysis = begin_run();

	for (size_t i = 0; i < cnt; i++)
		analysis_accept(analysis, &events[i]);
	advance(analysis, 10000);
	return analysis_finish(analysis);
}

static int gate(const struct report *report)
{
	return stall_rule_status(report, 100);
}

static void a_run_that_saw_all_is_healthy_and_says_what_was_not_asked(void **state)
{
	struct report *report = run_of(NULL, 0);
	struct headline headline = headline_of(report);

	(void)state;
	assert_int_equal(report_state(report), STATE_HEALTHY);
	assert_int_equal(gate(report), EXIT_DONE);
	assert_int_equal(headline.remarks.cnt, 1);
	assert_string_equal(headline.remarks.items[0],
			    "Requests were not looked at; see --requests.");
	headline_release(&headline);
	report_free(report);
}

static void blind_time_of_any_kind_is_unsure_and_passes_no_gate(void **state)
{
	(void)state;
	for (enum blind_reason reason = 0; reason < BLIND_REASON_CNT; reason++) {
		struct report *report = run_of(&(struct event)BLIND(reason, 1000, 1600), 1);
		struct headline headline = headline_of(report);

		assert_int_equal(report_state(report), STATE_UNSURE);
		assert_int_equal(report->quality.blind_ns, 600 * NS_PER_MS);
		assert_int_equal(gate(report), EXIT_UNSURE);
		assert_non_null(strstr(headline.remarks.items[0], "For 600 ms or more"));
		assert_null(strstr(headline.remarks.items[0], "(null)"));
		headline_release(&headline);
		report_free(report);
	}
}

static void blind_stretches_that_overlap_count_once(void **state)
{
	const struct event events[] = {
		BLIND(BLIND_UNWATCHED, 1000, 2000),
		BLIND(BLIND_UNWATCHED, 3000, 4000),
		BLIND(BLIND_ENGINE_GAP, 1500, 3500),
		BLIND(BLIND_SHARD_DAMAGED, 9000, 9000), /* of unknown length */
		{ .kind = EVENT_WATERMARK, .time_ns = AT(5000) },
		{ EVENT_LOSS, AT(5200), .lost_cnt = 3 },
	};
	struct report *report = run_of(events, ARRAY_SIZE(events));

	(void)state;
	assert_int_equal(report->quality.blind_ns, (3000 + 50 + 200) * NS_PER_MS);
	report_free(report);
}

static void many_blind_stretches_add_up(void **state)
{
	struct analysis *analysis = begin_run();

	(void)state;
	for (uint64_t ms = 0; ms < 10000; ms += 10)
		analysis_accept(analysis, &(struct event)BLIND(BLIND_ENGINE_GAP, ms, ms + 4));

	struct report *report = analysis_finish(analysis);

	assert_int_equal(report->quality.blind_ns, 4000 * NS_PER_MS);
	report_free(report);
}

static void each_summary_has_its_own_blind_time(void **state)
{
	struct analysis *analysis = begin_run();

	(void)state;
	analysis_accept(analysis, &(struct event)BLIND(BLIND_ENGINE_GAP, 100, 300));
	advance(analysis, 1000);

	struct report *first = analysis_cut(analysis);

	advance(analysis, 2000);

	struct report *second = analysis_finish(analysis);

	assert_int_equal(report_state(first), STATE_UNSURE);
	assert_int_equal(report_state(second), STATE_HEALTHY);
	report_free(first);
	report_free(second);
}

static void how_a_target_ended_decides_the_state(void **state)
{
	static const struct {
		struct exit_event exit;
		enum report_state state;
		const char *words;
	} cases[] = {
		{ { EXIT_REASON_SIGNAL, SIGABRT }, STATE_CRASHED, "was killed by SIGABRT. " },
		{ { EXIT_REASON_SIGNAL, SIGKILL }, STATE_CRASHED, "was killed by SIGKILL. " },
		{ { EXIT_REASON_SIGNAL, SIGTERM }, STATE_HEALTHY, "No stall of" },
		{ { EXIT_REASON_CODE, 0 }, STATE_HEALTHY, "No stall of" },
		{ { EXIT_REASON_CODE, 143 }, STATE_HEALTHY, "No stall of" },
		{ { EXIT_REASON_CODE, 1 }, STATE_DEGRADED, "exited with code 1. " },
		{ { EXIT_REASON_UNKNOWN, 0 }, STATE_UNSURE, "ended for an unknown reason. " },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct event end = { EVENT_PROCESS_EXIT, AT(5000), PID, .exit = cases[i].exit };
		struct report *report = run_of(&end, 1);
		struct headline headline = headline_of(report);

		assert_int_equal(report_state(report), cases[i].state);
		assert_int_equal(gate(report),
				 cases[i].state == STATE_CRASHED ? EXIT_TARGET_GONE : EXIT_DONE);
		assert_non_null(strstr(headline.text, cases[i].words));
		headline_release(&headline);
		report_free(report);
	}
}

static void a_crash_shows_after_thousands_of_clean_exits(void **state)
{
	struct analysis *analysis = begin_run();

	(void)state;
	for (pid_t pid = 5000; pid <= 8000; pid++) {
		struct exit_event end = { EXIT_REASON_SIGNAL, pid < 8000 ? SIGTERM : SIGSEGV };

		analysis_accept(analysis, &(struct event){ EVENT_PROCESS, AT(1), pid,
							   .process = { .title = "node job.js" } });
		analysis_accept(analysis,
				&(struct event){ EVENT_PROCESS_EXIT, AT(2), pid, .exit = end });
	}

	struct report *report = analysis_finish(analysis);

	assert_int_equal(report_state(report), STATE_CRASHED);
	report_free(report);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_run_that_saw_all_is_healthy_and_says_what_was_not_asked),
		cmocka_unit_test(blind_time_of_any_kind_is_unsure_and_passes_no_gate),
		cmocka_unit_test(blind_stretches_that_overlap_count_once),
		cmocka_unit_test(many_blind_stretches_add_up),
		cmocka_unit_test(each_summary_has_its_own_blind_time),
		cmocka_unit_test(how_a_target_ended_decides_the_state),
		cmocka_unit_test(a_crash_shows_after_thousands_of_clean_exits),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
