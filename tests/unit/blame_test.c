/* From events to a stall's cause, culprit and breakdown. */
#include "core/catalog.h"
#include "core/clock.h"
#include "tests/unit/support/scripted_loop.h"
#include "tests/unit/support/seeded.h"
#include "tests/unit/support/unit.h"
#include "userspace/analysis/analysis.h"
#include "userspace/analysis/stalls/loop.h"
#include "userspace/report/wording/wording.h"

static void an_applications_names_are_no_evidence(void **state)
{
	(void)state;
	compute_in(60, STACK(app("JSON.parse", 3), app("readFileSync", 9), app("deflate", 20)));
	expect(CAUSE_CPU_HOG, app("JSON.parse", 3));
}

static void a_package_is_not_blamed_for_its_callback(void **state)
{
	(void)state;
	compute_in(60, STACK(app("rankOf", 3), in_package("sortBy"), app("list", 9)));
	compute_in(40, STACK(in_package("sortBy"), app("list", 9)));

	const struct evidence *evidence = &expect(CAUSE_CPU_HOG, app("rankOf", 3))->evidence;

	assert_null(evidence->texts[EVIDENCE_PACKAGE]);
	assert_string_equal(evidence->texts[EVIDENCE_FUNCTION], "rankOf");
}

static void a_function_named_beside_a_package_is_its_own(void **state)
{
	(void)state;
	compute_in(40, STACK(app("rankOf", 3), in_package("sortBy"), app("list", 9)));
	compute_in(35, STACK(in_package("compare"), in_package("sortBy"), app("list", 9)));
	compute_in(25, STACK(in_package("sortBy"), app("list", 9)));

	const struct evidence *evidence = &expect(CAUSE_CPU_HOG, app("list", 9))->evidence;

	assert_string_equal(evidence->texts[EVIDENCE_PACKAGE], "lib");
	assert_string_equal(evidence->texts[EVIDENCE_FUNCTION], "compare");
}

static void a_builtin_is_not_blamed_for_its_callback(void **state)
{
	const struct frame *sort = script(ORIGIN_BUILTIN, "sort", NULL, 0);

	(void)state;
	compute_in(70, STACK(app("byRank", 3), sort, app("list", 9)));
	compute_in(30, STACK(sort, app("list", 9)));
	assert_null(expect(CAUSE_CPU_HOG, app("byRank", 3))->evidence.texts[EVIDENCE_BUILTIN]);
}

static void a_packages_time_goes_to_its_caller(void **state)
{
	(void)state;
	compute_in(60, STACK(script(ORIGIN_PACKAGE, "sort", "/node_modules/lib/a.js", 1),
			     app("rank", 7)));
	assert_string_equal(expect(CAUSE_CPU_HOG, app("rank", 7))->evidence.texts[EVIDENCE_PACKAGE],
			    "lib");
}

static void the_function_is_elected_before_its_line(void **state)
{
	(void)state;
	compute_in(30, STACK(app("once", 1)));
	compute_in(20, STACK(app("spread", 11)));
	compute_in(25, STACK(app("spread", 12)));
	expect(CAUSE_CPU_HOG, app("spread", 12));
}

static void an_unnamed_frame_shields_its_caller(void **state)
{
	(void)state;
	compute_in(60, STACK(frame_unnamed(FRAME_JS), app("caller", 2)));
	expect(CAUSE_CPU_HOG, NULL);
}

static void a_parse_owns_its_collections(void **state)
{
	const struct frame *parser = native("v8::internal::JsonParser::ParseJson");

	(void)state;
	compute_in(20, STACK(parser, app("load", 4)));
	compute(60, (struct activity){ STACK(parser, app("load", 4)), .in_gc = true });
	expect(CAUSE_JSON, app("load", 4));
	assert_int_equal(run.report->stalls.items->breakdown_ns[PART_GC], 60 * NS_PER_MS);
}

static void near_the_limit_a_collection_is_the_cause(void **state)
{
	const struct frame *parser = native("v8::internal::JsonParser::ParseJson");

	(void)state;
	emit((struct event){ EVENT_HEAP, .heap = { 95 * MIB, 100 * MIB } });
	compute(60, (struct activity){ STACK(parser, app("load", 4)), .in_gc = true });
	assert_true(expect(CAUSE_GC, app("load", 4))->evidence.near_heap_limit);
}

static void waiting_behind_the_collectors_helpers_is_gc(void **state)
{
	struct activity collecting = { STACK(app("grow", 5)), .in_gc = true };

	(void)state;
	compute(20, collecting);
	wait_for(80, WAIT_RUN_QUEUE, collecting);
	expect(CAUSE_GC, app("grow", 5));
	assert_int_equal(run.report->stalls.items->breakdown_ns[PART_RUN_QUEUE], 80 * NS_PER_MS);
}

static void throttled_code_is_not_blamed(void **state)
{
	(void)state;
	compute_in(20, STACK(app("innocent", 5)));
	wait_for(80, WAIT_THROTTLED, (struct activity){ 0 });
	expect(CAUSE_THROTTLED, NULL);
}

static void slow_code_that_is_held_back_is_blamed_too(void **state)
{
	(void)state;
	compute_in(60, STACK(native("PKCS5_PBKDF2_HMAC"), app("login", 5)));
	wait_for(200, WAIT_RUN_QUEUE, (struct activity){ 0 });

	const struct evidence *evidence = &expect(CAUSE_CRYPTO, app("login", 5))->evidence;

	assert_int_equal(evidence->machine_cause, CAUSE_STARVED);
	assert_int_equal(evidence->numbers[EVIDENCE_OWN_NS], 60 * NS_PER_MS);
	assert_string_equal(evidence->texts[EVIDENCE_OPERATION], "pbkdf2");
	assert_int_equal(evidence->terms[EVIDENCE_OPERATION], TERM_PBKDF2);
}

static void a_longer_innocent_stall_hides_no_guilty_one(void **state)
{
	(void)state;
	compute_in(60, STACK(app("guilty", 5)));
	wait_for(100, WAIT_THROTTLED, (struct activity){ 0 });
	end_turn(STALL_ENDED);
	wait_for(300, WAIT_THROTTLED, (struct activity){ 0 });
	end_turn(STALL_ENDED);
	run.report = analysis_finish(run.analysis);
	assert_int_equal(run.report->findings.cnt, 2);
	assert_ptr_equal(run.report->findings.items[1].blame.culprit, app("guilty", 5));
}

static void a_quota_does_not_excuse_an_endless_loop(void **state)
{
	(void)state;
	compute_in(300, STACK(app("spin", 5)));
	wait_for(2700, WAIT_THROTTLED, (struct activity){ 0 });
	assert_int_equal(only_stall(STALL_ONGOING)->blame.cause, CAUSE_INFINITE_LOOP);
}

static void a_stuck_loop_leads_however_many_findings_are_worse(void **state)
{
	(void)state;
	for (uint32_t line = 1; line <= STALLS_KEPT_MAX + 1; line++) {
		wait_for(2000, WAIT_SLEEP,
			 (struct activity){ STACK(app("nap", line)), .call.purpose = CALL_SLEEP });
		end_turn(STALL_ENDED);
	}
	compute_in(1100, STACK(app("spin", 5)));
	end_turn(STALL_ONGOING);
	run.report = analysis_finish(run.analysis);
	assert_ptr_equal(run.report->findings.items->blame.culprit, app("spin", 5));
	assert_true(run.report->stalls.items[STALLS_KEPT_MAX - 1].ongoing);
}

static void a_stripped_addon_is_known_by_its_package(void **state)
{
	const struct frame *addon = catalog_frame(
		run.catalog, &(struct frame){ FRAME_NATIVE, ORIGIN_PACKAGE, "(unnamed)",
					      .package = "@node-rs/bcrypt-linux-x64-gnu" });

	(void)state;
	compute_in(60, STACK(addon, app("login", 5)));
	expect(CAUSE_CRYPTO, app("login", 5));
}

static void a_poll_below_javascript_is_synchronous_io(void **state)
{
	(void)state;
	wait_for(80, WAIT_SLEEP,
		 (struct activity){ STACK(app("query", 5)),
				    .call = { CALL_POLL, "poll", .fd = -1 } });
	expect(CAUSE_SYNC_IO, app("query", 5));
}

static void a_nested_loop_is_not_guessed_at(void **state)
{
	(void)state;
	wait_for(80, WAIT_SLEEP,
		 (struct activity){ STACK(app("block", 5)),
				    .call = { CALL_POLL, "epoll_pwait", .fd = -1 } });
	expect(CAUSE_UNKNOWN, app("block", 5));
}

static void a_message_is_cloned_before_any_javascript_runs(void **state)
{
	(void)state;
	compute_in(60, STACK(native("v8::internal::ValueDeserializer::ReadObject")));
	assert_string_equal(expect(CAUSE_CPU_HOG, NULL)->evidence.texts[EVIDENCE_OPERATION],
			    "structured clone");
}

static void a_small_chore_does_not_name_a_hog(void **state)
{
	(void)state;
	compute_in(60, STACK(app("rank", 5)));
	compute_in(5, STACK(native("v8::internal::ValueSerializer::WriteObject"), app("rank", 6)));
	assert_null(expect(CAUSE_CPU_HOG, app("rank", 5))->evidence.texts[EVIDENCE_OPERATION]);
}

static void a_chore_does_not_own_a_long_collection(void **state)
{
	const struct frame *concat = script(ORIGIN_RUNTIME, "concat", "node:buffer", 1);

	(void)state;
	compute(90, (struct activity){ STACK(concat, app("join", 5)), .in_gc = true });
	expect(CAUSE_GC, app("join", 5));
}

static void many_short_callbacks_are_an_overload(void **state)
{
	(void)state;
	for (uint32_t job = 10; job < 50; job++)
		compute(2, (struct activity){ STACK(app("handle", 5)), .job = job });
	expect(CAUSE_OVERLOAD, app("handle", 5));
}

static void a_stall_hardly_seen_is_unknown(void **state)
{
	(void)state;
	compute_in(10, STACK(app("glimpsed", 5)));
	run.now_ns += 200 * NS_PER_MS;
	assert_int_equal(only_stall(STALL_ENDED)->blame.cause, CAUSE_UNKNOWN);
}

static void a_hog_still_going_after_a_second_is_endless(void **state)
{
	(void)state;
	compute_in(1100, STACK(app("spin", 5)));
	assert_int_equal(only_stall(STALL_ONGOING)->blame.cause, CAUSE_INFINITE_LOOP);
}

static void short_turns_get_no_blame_for_a_stall(void **state)
{
	(void)state;
	for (int i = 0; i < 500; i++) {
		compute_in(2, STACK(app("hot", 1)));
		end_turn(STALL_ENDED);
	}
	compute_in(120, STACK(app("rare", 9)));
	expect(CAUSE_CPU_HOG, app("rare", 9));
	assert_ptr_equal(run.report->hot_functions.items->frame, app("hot", 1));
}

static void every_breakdown_adds_up(void **state)
{
	struct seeded random = { 1 };

	(void)state;
	for (int turn = 0; turn < 100; turn++) {
		for (uint64_t left = seeded_below(&random, 12); left; left--) {
			compute_in((unsigned int)seeded_below(&random, 20),
				   STACK(app("work", (uint32_t)left)));
			wait_for((unsigned int)seeded_below(&random, 9),
				 (enum wait_reason)seeded_below(&random, WAIT_FROZEN + 1),
				 (struct activity){ 0 });
			run.now_ns += seeded_below(&random, NS_PER_MS);
		}
		end_turn(STALL_ENDED);
	}
	run.report = analysis_finish(run.analysis);
	assert_true(run.report->stalls.cnt > 30);
	array_for_each(stall, &run.report->stalls) {
		uint64_t sum_ns = 0;

		for (size_t part = 0; part < PART_CNT; part++)
			sum_ns += stall->breakdown_ns[part];
		assert_int_equal(sum_ns, stall->duration_ns);
	}
}

static void a_cpu_shortage_is_not_said_to_be_a_requests_own(void **state)
{
	struct known_stall stall = { .cause = CAUSE_STARVED,
				     .has_guilty = true,
				     .most_blamed.label.name = { "POST", "/signup" } };
	char *text = wording_known_stall(&stall);

	(void)state;
	assert_string_equal(text, "a CPU shortage during POST /signup");
	free(text);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		with_run(an_applications_names_are_no_evidence),
		with_run(a_package_is_not_blamed_for_its_callback),
		with_run(a_function_named_beside_a_package_is_its_own),
		with_run(a_builtin_is_not_blamed_for_its_callback),
		with_run(a_packages_time_goes_to_its_caller),
		with_run(the_function_is_elected_before_its_line),
		with_run(an_unnamed_frame_shields_its_caller),
		with_run(a_parse_owns_its_collections),
		with_run(near_the_limit_a_collection_is_the_cause),
		with_run(waiting_behind_the_collectors_helpers_is_gc),
		with_run(throttled_code_is_not_blamed),
		with_run(slow_code_that_is_held_back_is_blamed_too),
		with_run(a_longer_innocent_stall_hides_no_guilty_one),
		with_run(a_quota_does_not_excuse_an_endless_loop),
		with_run(a_stuck_loop_leads_however_many_findings_are_worse),
		with_run(a_stripped_addon_is_known_by_its_package),
		with_run(a_poll_below_javascript_is_synchronous_io),
		with_run(a_nested_loop_is_not_guessed_at),
		with_run(a_message_is_cloned_before_any_javascript_runs),
		with_run(a_small_chore_does_not_name_a_hog),
		with_run(a_chore_does_not_own_a_long_collection),
		with_run(many_short_callbacks_are_an_overload),
		with_run(a_stall_hardly_seen_is_unknown),
		with_run(a_hog_still_going_after_a_second_is_endless),
		with_run(short_turns_get_no_blame_for_a_stall),
		with_run(every_breakdown_adds_up),
		cmocka_unit_test(a_cpu_shortage_is_not_said_to_be_a_requests_own),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
