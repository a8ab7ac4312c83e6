/* What is said of a loop that a quota or other load holds back. */
#include "core/throttling.h"
#include "tests/unit/support/unit.h"
#include "userspace/analysis/analysis.h"

#define PID 100
#define START_NS NS_PER_S

static struct event at(uint64_t ms, struct event event)
{
	event.time_ns = START_NS + ms * NS_PER_MS;
	event.pid = PID;
	event.tid = event.kind == EVENT_COUNTER ? 0 : PID;
	return event;
}

/* Of a group with 30 ms in every 100. */
static struct event reading(uint64_t ms, const char *name, uint64_t sum_ms, uint64_t periods)
{
	return at(ms,
		  (struct event){ EVENT_COUNTER, .counter = { .source = SOURCE_CGROUP,
							      .name = name,
							      .quota_ns = 30 * NS_PER_MS,
							      .period_ns = 100 * NS_PER_MS,
							      .throttled_ns = sum_ms * NS_PER_MS,
							      .throttled_periods = periods } });
}

static struct report *report_of(const struct event *events, size_t cnt)
{
	struct analysis *analysis = analysis_new((struct stall_listener){ 0 });
	const struct event start[] = {
		at(0, (struct event){ EVENT_RUN,
				      .run = { "ptrace", .threshold_ns = 100 * NS_PER_MS } }),
		at(0, (struct event){ EVENT_PROCESS, .process.title = "node" }),
		at(0, (struct event){ EVENT_LOOP, .loop.role = LOOP_MAIN }),
	};

	for (size_t i = 0; i < ARRAY_SIZE(start); i++)
		analysis_accept(analysis, &start[i]);
	for (size_t i = 0; i < cnt; i++)
		analysis_accept(analysis, &events[i]);
	return analysis_finish(analysis);
}

static void throttled_time_is_elapsed_time(void **state)
{
	(void)state;
	for (uint64_t cpu_cnt = 1; cpu_cnt <= 64; cpu_cnt *= 2) {
		const struct event events[] = { reading(0, "/pod", 0, 0),
						reading(3000, "/pod", 30 * (100 * cpu_cnt - 30),
							30) };
		struct report *report = report_of(events, ARRAY_SIZE(events));
		uint64_t expected_ns = (3000 * NS_PER_MS) - (900 * NS_PER_MS / cpu_cnt);

		assert_in_range(report->cpu.items[0].throttled_ns, expected_ns - NS_PER_US,
				expected_ns + NS_PER_US);
		report_free(report);
	}
}

static void another_groups_totals_are_no_throttling(void **state)
{
	const struct event events[] = { reading(0, "/pod/app", 0, 0),
					reading(100, "/pod", 9000, 99),
					reading(200, "/pod", 9020, 100) };
	struct throttle_meter meter = { 0 };
	uint64_t held_ns;

	(void)state;
	assert_false(throttle_meter_read(&meter, &events[0], &held_ns));
	assert_false(throttle_meter_read(&meter, &events[1], &held_ns));
	assert_true(throttle_meter_read(&meter, &events[2], &held_ns));
	assert_int_equal(held_ns, 20 * NS_PER_MS);
}

static enum cause cause_of_starved_stall(uint64_t seen_ms)
{
	const struct event events[] = {
		at(seen_ms, (struct event){ EVENT_WAIT,
					    .wait = { 2, seen_ms * NS_PER_MS, WAIT_RUN_QUEUE } }),
		at(1000, (struct event){ EVENT_STALL, .stall = { 2, START_NS, STALL_ENDED } }),
	};
	struct report *report = report_of(events, ARRAY_SIZE(events));
	enum cause cause = report->stalls.items[0].blame.cause;

	report_free(report);
	return cause;
}

static void a_starved_stall_half_seen_does_not_clear_the_code(void **state)
{
	(void)state;
	assert_int_equal(cause_of_starved_stall(950), CAUSE_STARVED);
	assert_int_equal(cause_of_starved_stall(500), CAUSE_UNKNOWN);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(throttled_time_is_elapsed_time),
		cmocka_unit_test(another_groups_totals_are_no_throttling),
		cmocka_unit_test(a_starved_stall_half_seen_does_not_clear_the_code),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
