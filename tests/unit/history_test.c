/* Reports that reach back over many cuts, and the table that `top` makes of them. */
#include "userspace/analysis/history.h"

#include "tests/unit/support/scripted_loop.h"
#include "userspace/report/terminal.h"
#include "userspace/report/top/top.h"

#define SPAN_S 24

static struct history *history;

static int begin_with_history(void **state)
{
	begin(state);
	run.report = NULL;
	history = history_new(SPAN_S * NS_PER_S);
	analysis_keep_history(run.analysis, history);
	return 0;
}

static int end_with_history(void **state)
{
	report_free(analysis_finish(run.analysis));
	history_free(history);
	return end(state);
}

static const struct report *cut(void)
{
	emit((struct event){ .kind = EVENT_WATERMARK });
	report_free(run.report);
	return run.report = analysis_cut(run.analysis);
}

static const struct report *idle_for(unsigned int seconds)
{
	for (unsigned int i = 0; i < seconds; i++) {
		run.turn_start_ns = run.now_ns += NS_PER_S;
		cut();
	}
	return run.report;
}

static void stall_in(const char *name, unsigned int ms)
{
	compute_in(ms, STACK(app(name, 3)));
	end_turn(STALL_ENDED);
}

static void tell_of_ongoing_stall(void)
{
	emit((struct event){ EVENT_STALL,
			     .stall = { run.turn, run.turn_start_ns, STALL_ONGOING } });
}

static void stalls_count_for_the_span_and_no_longer(void **state)
{
	(void)state;
	stall_in("first", 300);
	idle_for(10);
	stall_in("second", 100);
	idle_for(1);
	stall_in("second", 60);

	const struct report *report = idle_for(1);

	assert_int_equal(report_state(report), STATE_BLOCKED);
	assert_int_equal(report->duration_ns, 12460 * NS_PER_MS);
	assert_int_equal(report->loops.items[0].stall_cnt, 3);
	assert_int_equal(report->loops.items[0].stalled_ns, 460 * NS_PER_MS);
	assert_int_equal(report->findings.cnt, 2);
	assert_int_equal(report->findings.items[1].total_ns, 160 * NS_PER_MS);
	assert_int_equal(report->stalls.cnt, 1);
	assert_int_equal(report->stalls.items[0].duration_ns, 60 * NS_PER_MS);
	assert_int_equal(report->hot_functions.cnt, 2);
	assert_int_equal(report->hot_functions.items[1].self_ns, 160 * NS_PER_MS);

	report = idle_for(SPAN_S - 5);
	assert_int_equal(report->findings.cnt, 1);
	assert_string_equal(report->findings.items[0].blame.culprit->name, "second");

	report = idle_for(1000);
	assert_int_equal(report_state(report), STATE_HEALTHY);
	assert_in_range(report->duration_ns, SPAN_S * NS_PER_S, (SPAN_S + 2) * NS_PER_S);
	assert_int_equal(report->stalls.cnt + report->hot_functions.cnt, 0);
}

static void a_stall_over_many_cuts_counts_once(void **state)
{
	(void)state;
	compute_in(30, STACK(app("spin", 3)));
	cut();
	for (int i = 0; i < 3; i++) {
		compute_in(1000, STACK(app("spin", 3)));
		tell_of_ongoing_stall();
		assert_int_equal(report_state(cut()), STATE_STUCK);
		assert_int_equal(run.report->loops.items[0].stall_cnt, 1);
	}
	stall_in("spin", 70);

	const struct report *report = idle_for(1);

	assert_int_equal(report_state(report), STATE_BLOCKED);
	assert_int_equal(report->loops.items[0].stall_cnt, 1);
	assert_int_equal(report->loops.items[0].stalled_ns, 3100 * NS_PER_MS);
	assert_int_equal(report->findings.cnt, 1);
	assert_int_equal(report->findings.items[0].stall_cnt, 1);
	assert_int_equal(report->findings.items[0].total_ns, 3100 * NS_PER_MS);
	assert_false(report->findings.items[0].ongoing);
}

static void blind_time_is_remembered_as_long(void **state)
{
	(void)state;
	idle_for(2);
	emit((struct event){ EVENT_BLIND, .blind = { BLIND_UNWATCHED, 200 * NS_PER_MS } });
	assert_int_equal(report_state(idle_for(SPAN_S - 1)), STATE_UNSURE);
	assert_int_equal(run.report->quality.blind_ns, 200 * NS_PER_MS);
	assert_int_equal(report_state(idle_for(4)), STATE_HEALTHY);
}

static void a_storm_of_timers_counts_until_a_span_after_its_end(void **state)
{
	struct finding storm = { { PID, PID, LOOP_MAIN },
				 .ongoing = true,
				 .case_cnt = 1,
				 .blame.cause = CAUSE_TIMER_STORM };

	(void)state;
	history_note_finding(history, &storm, run.now_ns);
	assert_int_equal(report_state(idle_for(3 * SPAN_S)), STATE_DEGRADED);
	storm.ongoing = false;
	history_note_finding(history, &storm, run.now_ns);
	assert_int_equal(report_state(idle_for(SPAN_S - 1)), STATE_DEGRADED);
	assert_int_equal(run.report->findings.cnt, 1);
	assert_int_equal(report_state(idle_for(4)), STATE_HEALTHY);
}

static void the_table_fits_any_width_and_shows_text_as_text(void **state)
{
	struct overview overview = { "ebpf", "host", 50 * NS_PER_MS, .span_ns = NS_PER_S };
	struct overview_process *process = array_push(&overview.processes);

	(void)state;
	stall_in("\033[2J注文を処理する\u200f", 200);
	*process = (struct overview_process){ 1, PID, "node", .report = idle_for(1) };
	*array_push(&process->loops) =
		(struct overview_loop){ { PID, PID, LOOP_MAIN }, false, 5, -1 };
	*array_push(&overview.processes) =
		(struct overview_process){ 2, 4194303, "店\033]0;x\a-with-a-very-long-name.js",
					   .refusal = "no permission" };
	for (unsigned int width = 1; width <= 200; width++) {
		struct table_map map;
		size_t sz, line_cnt = 0;
		char *text;
		FILE *out = open_memstream(&text, &sz);

		text_top_table(out, &(struct text_style){ .width = width }, &overview, &map);
		fclose(out);
		assert_null(strpbrk(text, "\033\a"));
		assert_true(width < 20 || (strstr(text, "BLOCKED") && strstr(text, "NOT WATCHED")));
		assert_true(width < 80 || strstr(text, "cpu-hog in \\x1b[2J注文を処理する\\u200f"));
		for (char *rest = text, *line; (line = strsep(&rest, "\n")) && rest; line_cnt++)
			assert_in_range(terminal_columns(line), 0, width);
		assert_int_equal(map.starts.cnt, 3);
		assert_int_equal(map.starts.items[2], line_cnt);
		array_free(&map.starts);
		free(text);
	}
	overview_release(&overview);
}

static void the_table_does_not_deny_a_rise_that_has_no_verdict(void **state)
{
	static const struct {
		double mib_per_s;
		const char *expected;
	} cases[] = { { 1.5, "up 30 MiB" }, { 0.01, "no rise" }, { -1, "no rise" } };
	struct overview overview = { "ebpf", "host", 50 * NS_PER_MS, .span_ns = NS_PER_S };
	struct overview_process *process = array_push(&overview.processes);
	const struct loop_id loop = { PID, PID, LOOP_MAIN };

	(void)state;
	*process = (struct overview_process){ 1, PID, "node", .report = idle_for(1) };
	*array_push(&process->loops) = (struct overview_loop){ loop, false, 5, -1 };

	struct memory_trend *trend = array_push(&run.report->memory.trends);

	*trend = (struct memory_trend){
		loop, AREA_HEAP, .growth = { .span_ns = 20 * NS_PER_S, .to_bytes = 40 * MIB }
	};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		size_t sz;
		char *text;
		FILE *out = open_memstream(&text, &sz);

		trend->growth.bytes_per_s = cases[i].mib_per_s * MIB;
		text_top_table(out, &(struct text_style){ .width = 120 }, &overview, NULL);
		fclose(out);
		assert_non_null(strstr(text, cases[i].expected));
		free(text);
	}
	overview_release(&overview);
}

#define with_history(name) \
	cmocka_unit_test_setup_teardown(name, begin_with_history, end_with_history)

int main(void)
{
	const struct CMUnitTest tests[] = {
		with_history(stalls_count_for_the_span_and_no_longer),
		with_history(a_stall_over_many_cuts_counts_once),
		with_history(blind_time_is_remembered_as_long),
		with_history(a_storm_of_timers_counts_until_a_span_after_its_end),
		with_history(the_table_fits_any_width_and_shows_text_as_text),
		with_history(the_table_does_not_deny_a_rise_that_has_no_verdict),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
