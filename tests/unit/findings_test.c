/* One fault is one finding, whatever load and collections did; flat profiles; async callers. */
#include "tests/unit/support/scripted_loop.h"
#include "userspace/analysis/stalls/loop.h"
#include "userspace/report/render.h"
#include "userspace/report/wording/wording.h"

static void starve(unsigned int ms)
{
	run.now_ns += ms * NS_PER_MS;
	emit((struct event){ EVENT_WAIT, .wait = { run.turn, ms * NS_PER_MS, WAIT_RUN_QUEUE,
						   .held_by = "backup" } });
}

static void stall_of(struct stack stack, unsigned int own_ms, unsigned int gc_ms,
		     unsigned int starved_ms)
{
	compute_in(own_ms, stack);
	compute(gc_ms, (struct activity){ stack, .in_gc = true });
	if (starved_ms)
		starve(starved_ms);
	end_turn(STALL_ENDED);
}

static const struct finding *findings(size_t cnt)
{
	run.report = analysis_finish(run.analysis);
	assert_int_equal(run.report->findings.cnt, cnt);
	return run.report->findings.items;
}

static void assert_output_has(void (*render)(FILE *out), const char *wanted)
{
	char *text;
	size_t sz;
	FILE *out = open_memstream(&text, &sz);

	render(out);
	assert_int_equal(fclose(out), 0);
	if (!strstr(text, wanted))
		fail_msg("no \"%s\" in\n%s", wanted, text);
	free(text);
}

static void as_text(FILE *out)
{
	text_report(out, &(struct text_style){ .width = 1000 }, run.report);
}

static void as_json(FILE *out)
{
	json_summary_line(out, run.report);
}

static void one_site_is_one_finding_whatever_else_ran(void **state)
{
	(void)state;
	stall_of(STACK(app("rank", 5)), 30, 0, 400);
	stall_of(STACK(app("rank", 5)), 40, 90, 0);
	stall_of(STACK(app("rank", 6)), 60, 0, 200);
	stall_of(STACK(app("rank", 6)), 120, 0, 0);

	const struct finding *finding = findings(1);

	assert_int_equal(finding->blame.cause, CAUSE_CPU_HOG);
	assert_ptr_equal(finding->blame.culprit, app("rank", 6));
	assert_int_equal(finding->stall_cnt, 4);
	assert_int_equal(finding->total_ns, 940 * NS_PER_MS);
	assert_int_equal(finding->worst_stall_id, 1);
	assert_output_has(as_text, "64% of the time was lost because the loop was ready to run");
	assert_output_has(as_text, "among them backup");
	assert_string_equal(finding->blame.evidence.texts[EVIDENCE_HELD_BY], "backup");
}

static void code_that_never_stalls_alone_is_not_at_fault(void **state)
{
	(void)state;
	stall_of(STACK(app("list", 5)), 35, 0, 20);
	stall_of(STACK(app("show", 9)), 20, 0, 90);

	const struct finding *finding = findings(1);

	assert_int_equal(finding->blame.cause, CAUSE_STARVED);
	assert_null(finding->blame.culprit);
	assert_int_equal(finding->stall_cnt, 2);
}

static void a_site_does_not_take_the_stalls_of_other_code(void **state)
{
	(void)state;
	stall_of(STACK(app("rank", 5)), 900, 0, 0);
	stall_of(STACK(app("list", 9)), 30, 0, 100);
	stall_of(STACK(app("rank", 5)), 2, 0, 100);
	assert_int_equal(findings(2)[1].stall_cnt, 2);
}

static void two_calls_in_one_function_are_two_faults(void **state)
{
	const struct frame *parser = native("v8::internal::JsonParser::ParseJson");

	(void)state;
	stall_of(STACK(parser, app("load", 4)), 60, 0, 0);
	stall_of(STACK(app("load", 9)), 60, 0, 0);
	findings(2);
}

static void a_collection_joins_the_work_that_it_interrupted(void **state)
{
	(void)state;
	stall_of(STACK(app("build", 4)), 300, 0, 0);
	compute_in(30, STACK(app("build", 4)));
	stall_of(STACK(app("makeRow", 20), app("build", 5)), 0, 100, 0);
	assert_ptr_equal(findings(1)->blame.culprit, app("build", 4));
}

static void a_heap_that_fills_up_is_one_finding(void **state)
{
	(void)state;
	stall_of(STACK(app("remember", 4)), 0, 300, 0);
	emit((struct event){ EVENT_HEAP, .heap = { 95 * MIB, 100 * MIB } });
	stall_of(STACK(app("render", 9)), 0, 100, 0);
	assert_true(findings(1)->blame.evidence.near_heap_limit);
}

static void page_faults_near_the_limit_are_memory(void **state)
{
	const struct frame *fault = catalog_frame(
		run.catalog, &(struct frame){ FRAME_KERNEL, ORIGIN_RUNTIME, .name = "clear_page" });

	(void)state;
	stall_of(STACK(fault, app("fill", 4)), 100, 0, 0);
	emit((struct event){ EVENT_HEAP, .heap = { 95 * MIB, 100 * MIB } });
	stall_of(STACK(fault, app("fill", 4)), 200, 0, 0);
	assert_int_equal(findings(1)->blame.cause, CAUSE_GC);
	assert_int_equal(run.report->stalls.items[0].blame.cause, CAUSE_CPU_HOG);
}

static void a_loop_that_is_stopped_now_is_not_endless(void **state)
{
	(void)state;
	compute_in(300, STACK(app("rank", 5)));
	wait_for(5000, WAIT_STOPPED_BY_SIGNAL, (struct activity){ 0 });
	assert_int_equal(only_stall(STALL_ONGOING)->blame.cause, CAUSE_STOPPED);
}

static void code_that_has_ended_before_is_not_endless(void **state)
{
	(void)state;
	stall_of(STACK(app("rank", 5)), 2000, 0, 0);
	compute_in(1100, STACK(app("rank", 5)));
	end_turn(STALL_ONGOING);
	assert_int_equal(findings(1)->blame.cause, CAUSE_CPU_HOG);
}

static void the_sites_that_load_held_up_crowd_out_no_fault(void **state)
{
	(void)state;
	for (uint32_t line = 1; line <= 2 * FINDINGS_KEPT_MAX; line++)
		stall_of(STACK(native("PKCS5_PBKDF2_HMAC"), app("login", line)), 12, 0, 500);
	stall_of(STACK(app("rank", 5)), 60, 0, 0);
	assert_ptr_equal(findings(2)[1].blame.culprit, app("rank", 5));
	assert_int_equal(run.report->omitted.findings, 0);
}

static void compute_flatly(const struct frame *(*frame_of)(const char *name),
			   const struct frame *caller, const struct frame *outermost)
{
	for (int i = 0; i < 100; i++) {
		char *name = must_format("check%d", i);

		compute_in(2, STACK(frame_of(name), caller, outermost));
		free(name);
	}
}

static const struct frame *in_app(const char *name)
{
	return app(name, 1);
}

static void a_flat_package_has_no_culprit(void **state)
{
	(void)state;
	compute_flatly(in_package, in_package("compile"), in_package("main"));
	compute_in(1, STACK(app("log", 3), in_package("main")));

	const struct evidence *evidence = &expect(CAUSE_CPU_HOG, NULL)->evidence;

	assert_int_equal(evidence->numbers[EVIDENCE_FLAT_FUNCTIONS], 101);
	assert_null(evidence->texts[EVIDENCE_FUNCTION]);
	assert_output_has(as_text, "flat profile");
}

static void flat_code_is_blamed_on_the_call_that_holds_it(void **state)
{
	(void)state;
	compute_flatly(in_app, app("compile", 7), app("main", 2));
	assert_ptr_equal(expect(CAUSE_CPU_HOG, app("compile", 7))->stack.frames[0],
			 app("compile", 7));
}

static void build_rows(unsigned int ms, struct stack chain)
{
	compute(ms, (struct activity){ STACK(in_package("build"), in_package("run")),
				       .async_stack = chain });
}

static void a_few_chains_name_the_await(void **state)
{
	(void)state;
	build_rows(90, (struct stack){ 0 });
	build_rows(2, STACK(in_package("findAll"), app("listOrders", 7), app("route", 2)));
	compute_in(20, STACK(app("getter", 30), in_package("run")));

	const struct blame *blame = expect(CAUSE_CPU_HOG, app("listOrders", 7));

	assert_ptr_equal(blame->stack.frames[0], in_package("build"));
	assert_int_equal(blame->async_stack.cnt, 3);
	assert_output_has(as_text, "main.js:7:1 (awaits the work)");
	assert_output_has(as_text, "Await route (main.js:2) > listOrders > findAll (lib)");
	assert_output_has(as_json, "\"asyncStack\":[{\"kind\":\"js\",\"functionName\":\"findAll\"");
}

static void a_stall_whose_callers_were_missed_joins_the_only_await(void **state)
{
	(void)state;
	build_rows(500, (struct stack){ 0 });
	end_turn(STALL_ENDED);
	build_rows(60, STACK(app("listOrders", 7)));
	end_turn(STALL_ENDED);
	assert_ptr_equal(findings(1)->blame.culprit, app("listOrders", 7));
}

static void two_awaits_of_one_package_are_two_faults(void **state)
{
	(void)state;
	for (int i = 0; i < 4; i++) {
		build_rows(60, STACK(i % 2 ? app("listOrders", 7) : app("listUsers", 20)));
		end_turn(STALL_ENDED);
	}
	build_rows(60, (struct stack){ 0 });
	end_turn(STALL_ENDED);
	assert_int_equal(findings(3)->stall_cnt, 2);
}

static void an_await_is_not_blamed_for_another_packages_time(void **state)
{
	const struct frame *parse = catalog_frame(
		run.catalog, &(struct frame){ FRAME_JS, ORIGIN_PACKAGE, "parse",
					      "/node_modules/driver/a.js", .package = "driver" });

	(void)state;
	compute_in(100, STACK(parse));
	build_rows(3, STACK(app("listOrders", 7)));
	assert_int_equal(expect(CAUSE_CPU_HOG, parse)->async_stack.cnt, 0);
}

static void an_await_is_not_blamed_for_the_queue_of_jobs(void **state)
{
	struct stack chain = STACK(app("route", 2));

	(void)state;
	compute(70,
		(struct activity){ STACK(native("Builtins_RunMicrotasks")), .async_stack = chain });
	compute(30, (struct activity){ STACK(app("poll", 10), native("Builtins_RunMicrotasks")),
				       .async_stack = chain });
	end_turn(STALL_ENDED);
	assert_ptr_equal(findings(1)->blame.culprit, app("poll", 10));
}

static void a_wait_takes_the_callers_that_a_sample_had(void **state)
{
	(void)state;
	build_rows(2, STACK(app("save", 7)));
	wait_for(80, WAIT_SLEEP,
		 (struct activity){ STACK(in_package("run")), .call.purpose = CALL_FILE });
	assert_int_equal(expect(CAUSE_SYNC_IO, app("save", 7))->async_stack.cnt, 1);
}

static void the_real_stack_comes_before_its_async_callers(void **state)
{
	(void)state;
	compute(60,
		(struct activity){ STACK(app("rank", 5)), .async_stack = STACK(app("route", 2)) });
	assert_ptr_equal(expect(CAUSE_CPU_HOG, app("rank", 5))->async_stack.frames[0],
			 app("route", 2));
}

static void a_frame_that_began_the_work_awaits_nothing(void **state)
{
	struct frame draft = *app("connect", 4);

	(void)state;
	draft.began_work = true;
	compute_in(80, STACK(native("SSL_do_handshake")));
	compute(1, (struct activity){ STACK(script(ORIGIN_RUNTIME, "onConnect", "node:tls", 1)),
				      .async_stack = STACK(catalog_frame(run.catalog, &draft)) });
	expect(CAUSE_CRYPTO, catalog_frame(run.catalog, &draft));
	assert_output_has(as_text, "(began the work)");
}

static void begun_by(unsigned int ms, const struct frame *frame)
{
	struct frame draft = *frame,
		     driver = { FRAME_JS, ORIGIN_PACKAGE, "parse", .package = "driver" };

	draft.began_work = true;
	compute(ms, (struct activity){ STACK(catalog_frame(run.catalog, &driver)),
				       .async_stack = STACK(catalog_frame(run.catalog, &draft)) });
}

static void the_stack_and_its_callers_tell_of_the_same_work(void **state)
{
	(void)state;
	begun_by(30, app("listOrders", 7));
	build_rows(90, (struct stack){ 0 });
	build_rows(2, STACK(in_package("findAll"), app("listOrders", 7)));
	assert_int_equal(expect(CAUSE_CPU_HOG, app("listOrders", 7))->async_stack.cnt, 2);
}

static void a_running_function_is_not_its_own_async_caller(void **state)
{
	(void)state;
	begun_by(10, app("charge", 7));
	compute_in(90, STACK(app("charge", 7)));
	assert_int_equal(expect(CAUSE_CPU_HOG, app("charge", 7))->async_stack.cnt, 0);
}

static struct counter_event counters = { SOURCE_THREAD };

static void read_counters(void)
{
	emit((struct event){ EVENT_COUNTER, .counter = counters });
}

static const struct frame *in_timers(const char *name)
{
	return script(ORIGIN_RUNTIME, name, "node:internal/timers", 1);
}

/* So many short turns, each of `us` in this stack. */
static void short_turns(uint64_t cnt, uint64_t us, struct stack stack)
{
	struct histogram lengths = { 0 };
	uint64_t ns = us * NS_PER_US;

	counters.cpu_ns += cnt * ns;
	histogram_add(&lengths, ns, cnt);
	emit((struct event){ EVENT_SAMPLE,
			     .sample = { run.turn++, cnt * ns, ns, { .stack = stack } } });
	emit((struct event){ EVENT_INTERVAL, .interval = { cnt * ns, cnt, ns, &lengths } });
}

static void fire_slow_timers(uint64_t cnt, uint64_t us, const char *callback)
{
	short_turns(cnt, us, STACK(app(callback, 5), in_timers("listOnTimeout")));
	counters.timer_start_cnt += cnt;
	counters.timer_look_cnt++;
}

static void fire(uint64_t cnt, uint64_t us, const char *callback)
{
	fire_slow_timers(cnt, us, callback);
	counters.brief_timer_cnt++;
}

#define for_seconds(cnt)                                        \
	for (int second = (read_counters(), 0); second < (cnt); \
	     second++, run.now_ns += NS_PER_S, read_counters())

static void a_timer_without_pause_degrades_the_run(void **state)
{
	(void)state;
	for_seconds(3) fire(900, 700, "poll");
	assert_ptr_equal(findings(1)->blame.culprit, app("poll", 5));
	assert_int_equal(report_state(run.report), STATE_DEGRADED);
	assert_int_equal(run.report->advisories.cnt, 0);
	assert_output_has(as_text,
			  "DEGRADED  Timers wake the loop 900 times a second. No stall of");
	assert_output_has(as_json, "\"type\":\"timer-storm\"");
}

static void a_slow_timer_is_not_named_for_a_storm(void **state)
{
	(void)state;
	for_seconds(3)
	{
		fire(900, 10, "poll");
		fire(1, 20000, "flushMetrics");
	}
	assert_null(findings(1)->blame.culprit);
	assert_output_has(as_text, "The samples do not");
}

static void a_storm_needs_no_look_in_each_period(void **state)
{
	(void)state;
	counters.timer_look_cnt = counters.brief_timer_cnt = 1;
	for_seconds(2)
	{
		short_turns(900, 10, STACK(in_timers("listOnTimeout")));
		counters.timer_start_cnt += 900;
	}
	assert_int_equal(findings(1)->blame.cause, CAUSE_TIMER_STORM);
}

static void many_slow_timers_are_no_storm(void **state)
{
	(void)state;
	for_seconds(3) fire_slow_timers(900, 20, "heartbeat");
	findings(0);
}

static void waiting_for_a_cpu_does_not_hide_a_storm(void **state)
{
	(void)state;
	for_seconds(3)
	{
		fire(200, 20, "poll");
		counters.run_queue_ns += 750 * NS_PER_MS;
	}
	assert_int_equal(findings(1)->blame.cause, CAUSE_TIMER_STORM);
}

static void a_crowd_of_brief_timers_is_a_storm_in_few_turns(void **state)
{
	(void)state;
	for_seconds(3)
	{
		fire(50, 5000, "expire");
		short_turns(50, 5000, STACK(in_timers("listOnTimeout")));
	}
	assert_ptr_equal(findings(1)->blame.culprit, app("expire", 5));
}

static void work_that_yields_by_a_timer_is_no_storm(void **state)
{
	(void)state;
	for_seconds(3) fire(160, 5000, "nextChunk");
	findings(0);
}

static void a_collection_that_only_waited_is_not_at_fault(void **state)
{
	struct activity joining = { STACK(app("list", 5)), .call.purpose = CALL_FUTEX,
				    .in_gc = true };

	(void)state;
	wait_for(180, WAIT_SLEEP, joining);
	wait_for(120, WAIT_RUN_QUEUE, joining);
	end_turn(STALL_ENDED);
	assert_int_equal(findings(1)->blame.cause, CAUSE_STARVED);
}

static void a_call_and_its_callback_are_one_fault(void **state)
{
	struct frame call = *app("rank", 5), callback = *app("(anonymous)", 6);

	(void)state;
	call.at.column = 20;
	callback.defined_at = (struct position){ 5, 25 };
	stall_of(STACK(catalog_frame(run.catalog, &call)), 100, 0, 0);
	stall_of(STACK(catalog_frame(run.catalog, &callback), catalog_frame(run.catalog, &call)),
		 100, 0, 0);
	assert_int_equal(findings(1)->stall_cnt, 2);
}

static void a_finding_has_the_sizes_of_all_its_stalls(void **state)
{
	(void)state;
	for (uint32_t length = 9000; length <= 13000; length += 4000) {
		compute(100,
			(struct activity){ STACK(app("rank", 5)),
					   .input = { INPUT_SORT, { SIZE_ELEMENTS, length } } });
		end_turn(STALL_ENDED);
	}
	findings(1);
	assert_output_has(as_text, "9,000 to 13,000 elements");
}

static void a_busy_servers_timers_are_no_storm(void **state)
{
	(void)state;
	for_seconds(3)
	{
		fire(900, 500, "afterDelay");
		short_turns(900, 40, STACK(app("onRequest", 9)));
	}
	findings(0);
}

static void an_animation_beside_quick_turns_is_no_storm(void **state)
{
	(void)state;
	for_seconds(3)
	{
		fire(120, 3000, "drawFrame");
		short_turns(2000, 2, STACK(app("onMessage", 9)));
	}
	findings(0);
}

static void the_probe_is_no_storm(void **state)
{
	(void)state;
	emit((struct event){ EVENT_PROBE, .probe.interval_ns = NS_PER_MS });
	for_seconds(3) fire(950, 20, "drawFrame");
	findings(0);
}

static void an_overflowing_delay_is_a_storm_even_in_a_busy_server(void **state)
{
	const struct frame *warn =
		script(ORIGIN_RUNTIME, "emitWarning", "node:internal/process/warning", 1);

	(void)state;
	for_seconds(3)
	{
		short_turns(300, 50,
			    STACK(warn, in_timers("Timeout"), app("renew", 8),
				  in_timers("listOnTimeout")));
		fire(10, 9000, "flushMetrics");
		short_turns(900, 400, STACK(app("onRequest", 9)));
	}
	assert_ptr_equal(findings(1)->blame.culprit, app("renew", 8));
	assert_output_has(as_text, "24.8 days");
}

static void note_change(void *changes, const struct finding *finding, uint64_t time_ns)
{
	format_append(changes, "%s at %d; ", finding->ongoing ? "on" : "off",
		      (int)(time_ns / NS_PER_S));
}

static void a_listener_hears_a_storm_start_and_end_across_reports(void **state)
{
	char *changes = NULL;

	(void)state;
	report_free(analysis_finish(run.analysis));
	run.analysis = analysis_new(
		(struct stall_listener){ .on_finding = note_change, .context = &changes });
	emit((struct event){ EVENT_RUN, .run = { "ebpf", .threshold_ns = 50 * NS_PER_MS } });
	emit((struct event){ .kind = EVENT_LOOP });
	for_seconds(20)
	{
		fire(second < 10 ? 900 : 1, 30, "poll");
		report_free(analysis_cut(run.analysis));
	}
	findings(0);
	assert_string_equal(changes, "on at 6; off at 16; ");
	free(changes);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		with_run(one_site_is_one_finding_whatever_else_ran),
		with_run(code_that_never_stalls_alone_is_not_at_fault),
		with_run(a_site_does_not_take_the_stalls_of_other_code),
		with_run(two_calls_in_one_function_are_two_faults),
		with_run(a_collection_joins_the_work_that_it_interrupted),
		with_run(a_heap_that_fills_up_is_one_finding),
		with_run(page_faults_near_the_limit_are_memory),
		with_run(a_loop_that_is_stopped_now_is_not_endless),
		with_run(code_that_has_ended_before_is_not_endless),
		with_run(the_sites_that_load_held_up_crowd_out_no_fault),
		with_run(a_flat_package_has_no_culprit),
		with_run(flat_code_is_blamed_on_the_call_that_holds_it),
		with_run(a_few_chains_name_the_await),
		with_run(a_stall_whose_callers_were_missed_joins_the_only_await),
		with_run(two_awaits_of_one_package_are_two_faults),
		with_run(an_await_is_not_blamed_for_another_packages_time),
		with_run(an_await_is_not_blamed_for_the_queue_of_jobs),
		with_run(a_wait_takes_the_callers_that_a_sample_had),
		with_run(the_real_stack_comes_before_its_async_callers),
		with_run(a_frame_that_began_the_work_awaits_nothing),
		with_run(the_stack_and_its_callers_tell_of_the_same_work),
		with_run(a_running_function_is_not_its_own_async_caller),
		with_run(a_timer_without_pause_degrades_the_run),
		with_run(a_slow_timer_is_not_named_for_a_storm),
		with_run(a_storm_needs_no_look_in_each_period),
		with_run(many_slow_timers_are_no_storm),
		with_run(waiting_for_a_cpu_does_not_hide_a_storm),
		with_run(a_crowd_of_brief_timers_is_a_storm_in_few_turns),
		with_run(work_that_yields_by_a_timer_is_no_storm),
		with_run(a_collection_that_only_waited_is_not_at_fault),
		with_run(a_call_and_its_callback_are_one_fault),
		with_run(a_finding_has_the_sizes_of_all_its_stalls),
		with_run(a_busy_servers_timers_are_no_storm),
		with_run(an_animation_beside_quick_turns_is_no_storm),
		with_run(the_probe_is_no_storm),
		with_run(an_overflowing_delay_is_a_storm_even_in_a_busy_server),
		with_run(a_listener_hears_a_storm_start_and_end_across_reports),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
