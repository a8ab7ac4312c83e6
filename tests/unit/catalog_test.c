/* What a full table of names still names, and what analysis makes of the rest. */
#include "core/catalog.h"

#include "core/clock.h"
#include "core/memory.h"
#include "tests/unit/support/unit.h"
#include "userspace/analysis/analysis.h"

#define THRESHOLD_NS (50 * NS_PER_MS)

static const struct frame *app_frame(struct catalog *catalog, uint32_t line)
{
	return catalog_frame(catalog, &(struct frame){ FRAME_JS, ORIGIN_APP, "work", "/app.js",
						       .defined_at.line = line });
}

/* Gives the first line that was refused. */
static uint32_t fill(struct catalog *catalog, uint32_t line, struct name_claim claim)
{
	for (;; line++) {
		catalog_claim(catalog, claim);
		if (app_frame(catalog, line) == frame_unnamed(FRAME_JS))
			return line;
	}
}

static void ordinary_turns_leave_room_for_stalls(void **state)
{
	struct catalog *catalog = catalog_new_with_reserves(THRESHOLD_NS);
	struct frame native = { FRAME_NATIVE, ORIGIN_RUNTIME, .name = "deflate" };
	struct frame regex = { FRAME_NATIVE, ORIGIN_REGEX, "(regular expression)",
			       .source_text = "(a+)+" };
	uint32_t line = fill(catalog, 1, (struct name_claim){ 0 });

	(void)state;
	line = fill(catalog, line,
		    (struct name_claim){ THRESHOLD_NS - 1, THRESHOLD_NS - 1, false });
	assert_string_equal(catalog_frame(catalog, &native)->name, "deflate");
	assert_int_equal(catalog_frame(catalog, &regex)->origin, ORIGIN_REGEX);

	/* A stall that passes through many functions, and spends its time in one. */
	catalog_claim(catalog, (struct name_claim){ THRESHOLD_NS, NS_PER_MS, false });
	for (uint32_t i = 1; i <= 100000; i++) {
		assert_ptr_equal(app_frame(catalog, line + i), frame_unnamed(FRAME_JS));
		if (i % 50 == 0 && i > 1000)
			assert_int_equal(app_frame(catalog, line)->origin, ORIGIN_APP);
		else if (i % 50 == 0)
			app_frame(catalog, line);
	}

	uint32_t end = fill(catalog, line, NAME_CLAIM_SURE);
	struct catalog *replayed = catalog_new();

	assert_true(end - line > 20000);
	assert_true(fill(replayed, 1, (struct name_claim){ 0 }) > end);
	catalog_free(replayed);
	catalog_free(catalog);
}

static void send(struct analysis *analysis, uint64_t ms, struct event event)
{
	event.time_ns = NS_PER_S + ms * NS_PER_MS;
	event.pid = event.tid = 100;
	analysis_accept(analysis, &event);
}

/* Of a stall of 100 ms, which ends with 10 ms in the other activity. */
static struct report *judge(struct activity most, struct activity last)
{
	struct analysis *analysis = analysis_new((struct stall_listener){ 0 });

	send(analysis, 0,
	     (struct event){ EVENT_RUN, .run = { "ebpf", .threshold_ns = THRESHOLD_NS } });
	send(analysis, 0, (struct event){ EVENT_PROCESS, .process.title = "node" });
	send(analysis, 0, (struct event){ .kind = EVENT_LOOP });
	for (uint64_t ms = 1; ms <= 100; ms++)
		send(analysis, ms,
		     (struct event){ EVENT_SAMPLE, .sample = { 2, NS_PER_MS, NS_PER_MS,
							       ms > 90 ? last : most } });
	send(analysis, 100, (struct event){ EVENT_STALL, .stall = { 2, NS_PER_S, STALL_ENDED } });
	return analysis_finish(analysis);
}

static void frames_without_names_give_no_wrong_verdict(void **state)
{
	struct catalog *catalog = catalog_new();
	const struct frame *frames[] = { frame_unnamed(FRAME_NATIVE), frame_unnamed(FRAME_JS),
					 app_frame(catalog, 1) };
	struct activity native = { { frames, 3 }, .call.fd = -1, .in_native_call = true };
	struct activity unnamed = { { frames + 1, 2 }, .call.fd = -1 };
	struct activity named = { { frames + 2, 1 }, .call.fd = -1 };
	struct report *report = judge(native, native);

	(void)state;
	assert_int_equal(report->stalls.items[0].blame.cause, CAUSE_UNKNOWN);
	report_free(report);

	report = judge(unnamed, named);
	assert_int_equal(report->stalls.items[0].blame.cause, CAUSE_CPU_HOG);
	assert_null(report->stalls.items[0].blame.culprit);
	report_free(report);

	report = judge(named, unnamed);
	assert_ptr_equal(report->stalls.items[0].blame.culprit, frames[2]);
	report_free(report);
	catalog_free(catalog);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(ordinary_turns_leave_room_for_stalls),
		cmocka_unit_test(frames_without_names_give_no_wrong_verdict),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
