/* The warm-up on scripted runs, the summaries of --watch, and the parser of budgets. */
#include <math.h>
#include <signal.h>

#include "tests/unit/support/scripted_loop.h"
#include "tests/unit/support/seeded.h"
#include "tests/unit/support/stall_rule.h"

static void idle(unsigned int ms)
{
	run.turn_start_ns = run.now_ns += ms * NS_PER_MS;
	emit((struct event){ .kind = EVENT_WATERMARK });
}

static void stall_for(unsigned int ms)
{
	compute_in(ms, STACK(app("load", 1)));
	end_turn(STALL_ENDED);
}

static int finish(void)
{
	idle(500);
	run.report = analysis_finish(run.analysis);
	return stall_rule_status(run.report, 100);
}

static void a_stall_that_began_in_the_warm_up_is_left_out_whole(void **state)
{
	(void)state;
	analysis_set_warm_up(run.analysis, 100 * NS_PER_MS);
	compute_in(200, STACK(app("load", 1)));
	emit((struct event){ EVENT_STALL,
			     .stall = { run.turn, run.turn_start_ns, STALL_ONGOING } });
	emit((struct event){ .kind = EVENT_WATERMARK });
	stall_for(200);
	idle(10);
	assert_int_equal(finish(), EXIT_DONE);
	assert_int_equal(report_state(run.report), STATE_HEALTHY);
	assert_int_equal(run.report->warm_up.stall_cnt, 1);
	assert_int_equal(run.report->warm_up.length_ns, 410 * NS_PER_MS);
}

static void a_stall_just_after_it_counts_with_its_culprit(void **state)
{
	(void)state;
	analysis_set_warm_up(run.analysis, 100 * NS_PER_MS);
	idle(90);
	run.turn_start_ns = run.now_ns += 20 * NS_PER_MS;
	stall_for(150);
	assert_int_equal(finish(), EXIT_STALLED);
	assert_ptr_equal(run.report->stalls.items->blame.culprit, app("load", 1));
}

static void a_crash_in_the_warm_up_counts(void **state)
{
	const struct event events[] = {
		{ EVENT_PROCESS, run.now_ns, PID + 1, .process.title = "node child.js" },
		{ EVENT_PROCESS_EXIT, run.now_ns, PID + 1,
		  .exit = { EXIT_REASON_SIGNAL, SIGSEGV } },
	};

	(void)state;
	analysis_set_warm_up(run.analysis, 100 * NS_PER_MS);
	for (size_t i = 0; i < ARRAY_SIZE(events); i++)
		analysis_accept(run.analysis, &events[i]);
	idle(200);
	assert_int_equal(finish(), EXIT_TARGET_GONE);
	assert_true(run.report->warm_up.is_over);
}

static void a_script_that_ends_in_the_warm_up_does_not_pass(void **state)
{
	(void)state;
	analysis_set_warm_up(run.analysis, 100 * NS_PER_MS);
	idle(50);
	emit((struct event){ .kind = EVENT_LOOP_END });
	assert_int_equal(finish(), EXIT_UNSURE);
}

static void a_stall_in_an_earlier_summary_fails_the_run(void **state)
{
	struct outputs *outputs = outputs_new();

	(void)state;
	outputs_rules(outputs)->stall_ms = 100;
	for (int period = 0; period < 2; period++) {
		stall_for(period ? 60 : 150);
		idle(100);
		run.report = analysis_cut(run.analysis);
		outputs_note_period(outputs, run.report);
		report_free(run.report);
	}
	assert_int_equal(finish(), EXIT_DONE);
	assert_int_equal(outputs_judge(outputs, run.report, EXIT_DONE), EXIT_DONE);
	assert_int_equal(outputs_write(outputs, run.report, false, EXIT_DONE), EXIT_STALLED);
	outputs_free(outputs);
}

#define PICK(random, ...)                               \
	((const char *[]){ __VA_ARGS__ })[seeded_below( \
		random, ARRAY_SIZE(((const char *[]){ __VA_ARGS__ })))]

static void a_budget_means_the_same_however_it_is_typed(void **state)
{
	struct seeded random = { 1 };
	struct diag d;

	(void)state;
	for (int round = 0; round < 500; round++) {
		const char *method = PICK(&random, "", "GET", "gRPC");
		const char *route = PICK(&random, "/", "/max/:p95", "/graphql (errors)");
		const char *gap = PICK(&random, " ", "  ", "\t");
		const char *sign = PICK(&random, "=", " = ", "<", " <= ", ": ");
		char *text = must_format(
			"%s%s%s%s%s%s%s%serrors%s%s", method, gap, route, gap,
			PICK(&random, "p95", "P95"), sign, PICK(&random, "250", "250 ms", "0.25s"),
			PICK(&random, " ", ",", "; "), sign, PICK(&random, "1.5%", "1.5 %\r\n"));
		struct budget budget;

		if (budget_parse(text, &budget, &d))
			fail_msg("%s", d.message);
		assert_string_equal(budget.method, method);
		assert_string_equal(budget.route, route);
		assert_float_equal(budget.limits[BUDGET_P95], 250, 0);
		assert_float_equal(budget.limits[BUDGET_ERRORS], 1.5, 0);
		assert_true(isnan(budget.limits[BUDGET_MAX]));
		budget_release(&budget);
		free(text);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		with_run(a_stall_that_began_in_the_warm_up_is_left_out_whole),
		with_run(a_stall_just_after_it_counts_with_its_culprit),
		with_run(a_crash_in_the_warm_up_counts),
		with_run(a_script_that_ends_in_the_warm_up_does_not_pass),
		with_run(a_stall_in_an_earlier_summary_fails_the_run),
		cmocka_unit_test(a_budget_means_the_same_however_it_is_typed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
