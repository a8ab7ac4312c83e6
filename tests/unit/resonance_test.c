/* Resonances in made-up event streams: those that are there are found, and no others. */
#include <math.h>
#include <string.h>

#include "core/clock.h"
#include "tests/unit/support/seeded.h"
#include "tests/unit/support/unit.h"
#include "userspace/analysis/analysis.h"
#include "userspace/report/json/sections.h"
#include "userspace/report/text/sections.h"
#include "userspace/report/wording/wording.h"

#define PID 100
#define OTHER_TID 101
#define START_NS (1000 * NS_PER_S)
#define RUN_MS 10000
#define READING_INTERVAL_MS 100
#define COUPLED_RUN_CNT 10

/* What one thread is asked to do. It does one thing at a time, so some have to wait. */
enum deed {
	DEED_SCAVENGE,
	DEED_FULL_GC,
	DEED_COMPUTE,
	DEED_IO_WAIT,
	DEED_FAULT,
	DEED_LOCK_WAIT,
};

struct task {
	double due_ms, length_ms;
	enum deed deed;
};

struct script {
	struct seeded random;
	double length_ms;
	ARRAY_OF(struct task) tasks; /* of the main thread */
	ARRAY_OF(double) bursts_ms; /* of the other thread, which also throttle the cgroup */
	enum thread_role role;
	bool bursts_throttle;
	uint32_t job; /* of all the tasks */
};

typedef void (*scenario)(struct script *script);

static double between(struct script *script, double low, double high)
{
	return low + (high - low) * (double)seeded_below(&script->random, 1000000) / 1e6;
}

static double exponential(struct script *script, double mean)
{
	return -mean * log(1 - between(script, 0, 1));
}

static void plan(struct script *script, enum deed deed, double due_ms, double length_ms)
{
	*array_push(&script->tasks) = (struct task){ due_ms, length_ms, deed };
}

static bool is_in_time(const struct script *script, double at_ms)
{
	return at_ms < script->length_ms;
}

static void advance(double *at_ms, double gap_ms)
{
	*at_ms += gap_ms;
}

/* Runs its body at times `at`, from a random phase and `gap` apart. */
#define every(script, at, gap) \
	for (double(at) = between(script, 0, gap); is_in_time(script, at); advance(&(at), gap))

static uint64_t to_ns(double ms)
{
	return (uint64_t)(ms * NS_PER_MS);
}

static struct event event_at(enum event_kind kind, double time_ms)
{
	return (struct event){
		.kind = kind, .time_ns = START_NS + to_ns(time_ms), .pid = PID, .tid = PID
	};
}

static void send_task(struct analysis *analysis, const struct task *task, double end_ms,
		      uint32_t job)
{
	struct event event = event_at(EVENT_WAIT, end_ms);
	uint64_t ns = to_ns(task->length_ms);

	if (task->deed == DEED_SCAVENGE || task->deed == DEED_FULL_GC) {
		event.kind = EVENT_SAMPLE;
		event.sample = (struct sample_event){ 1, ns, ns, { .in_gc = true, .job = job } };
		analysis_accept(analysis, &event);
		event.kind = EVENT_GC;
		event.gc = (struct gc_event){ 1, ns,
					      task->deed == DEED_FULL_GC ? GC_MARK_COMPACT
									 : GC_SCAVENGE };
	} else if (task->deed == DEED_COMPUTE) {
		event.kind = EVENT_SAMPLE;
		event.sample = (struct sample_event){ 1, ns, ns, { .call.fd = -1 } };
	} else {
		event.wait = (struct wait_event){ 1, ns, WAIT_SLEEP,
						  .activity = { .call.fd = -1, .job = job } };
		if (task->deed == DEED_FAULT)
			event.wait.reason = WAIT_PAGE_FAULT;
		else
			event.wait.activity.call.purpose =
				task->deed == DEED_IO_WAIT ? CALL_FILE : CALL_FUTEX;
	}
	analysis_accept(analysis, &event);
}

static void send_readings(struct analysis *analysis, const struct script *script, double time_ms)
{
	struct event event = event_at(EVENT_COUNTER, time_ms);
	uint64_t cnt = 0;

	array_for_each(burst_ms, &script->bursts_ms)
		cnt += *burst_ms <= time_ms;
	event.tid = OTHER_TID;
	event.counter = (struct counter_event){ .source = SOURCE_THREAD,
						.role = script->role,
						.cpu_ns = script->bursts_throttle * cnt * to_ns(50),
						.written_bytes = cnt * 8 * MIB };
	analysis_accept(analysis, &event);
	event.tid = 0;
	event.counter =
		(struct counter_event){ .source = SOURCE_CGROUP,
					.name = "/pod",
					.throttled_ns = script->bursts_throttle * cnt * to_ns(30) };
	analysis_accept(analysis, &event);
}

static int by_due_time(const void *a, const void *b)
{
	return COMPARE(((const struct task *)a)->due_ms, ((const struct task *)b)->due_ms);
}

static struct analysis *perform(scenario write, uint64_t seed, double length_ms)
{
	struct script script = { .random = { seed }, .length_ms = length_ms };
	struct analysis *analysis = analysis_new((struct stall_listener){ 0 });
	struct event event = event_at(EVENT_RUN, 0);
	double now_ms = 0;
	unsigned int reading_ms = 0;

	event.run = (struct run_event){ .engine = "test", .threshold_ns = 50 * NS_PER_MS };
	analysis_accept(analysis, &event);
	event.kind = EVENT_PROCESS;
	event.process = (struct process_event){ .title = "node" };
	analysis_accept(analysis, &event);
	event.kind = EVENT_LOOP;
	event.loop = (struct loop_event){ LOOP_MAIN, true };
	analysis_accept(analysis, &event);

	write(&script);
	array_sort(&script.tasks, by_due_time);
	array_for_each(task, &script.tasks) {
		now_ms = MAX(now_ms, task->due_ms) + task->length_ms;
		for (; reading_ms < now_ms; reading_ms += READING_INTERVAL_MS)
			send_readings(analysis, &script, reading_ms);
		send_task(analysis, task, now_ms, script.job);
	}
	send_readings(analysis, &script, MAX(now_ms, length_ms));
	array_free(&script.tasks);
	array_free(&script.bursts_ms);
	return analysis;
}

static void nothing(struct script *script)
{
	(void)script;
}

static void gc_then_faults(struct script *script)
{
	every(script, at, between(script, 250, 750)) {
		plan(script, DEED_FULL_GC, at, 8);
		plan(script, DEED_FAULT, at + 8 + 20, 60);
	}
}

static void gc_then_io_amid_noise(struct script *script)
{
	every(script, at, between(script, 150, 450)) {
		plan(script, DEED_FULL_GC, at, 8);
		if (between(script, 0, 1) < 0.8)
			plan(script, DEED_IO_WAIT, at + between(script, 9, 25), 30);
	}
	every(script, at, exponential(script, 30))
		plan(script, DEED_SCAVENGE, at, 1);
	every(script, at, exponential(script, 50))
		plan(script, DEED_IO_WAIT, at, exponential(script, 2));
	every(script, at, exponential(script, 10))
		plan(script, DEED_COMPUTE, at, 3);
}

static void gc_then_a_long_wait(struct script *script)
{
	every(script, at, between(script, 500, 1100)) {
		plan(script, DEED_FULL_GC, at, 10);
		plan(script, DEED_IO_WAIT, at + 1, 250);
	}
}

/* What is faulted in often sets off a second collection. */
static void gc_then_faults_then_gc(struct script *script)
{
	every(script, at, between(script, 250, 650)) {
		plan(script, DEED_FULL_GC, at, 15);
		plan(script, DEED_FAULT, at + 1, 30);
		if (between(script, 0, 1) < 0.6)
			plan(script, DEED_FULL_GC, at + 2, 10);
	}
}

/* Shifted onto the second collection, the faults do as well as after the first: no period, though.
 */
static void faults_between_two_gcs(struct script *script)
{
	every(script, at, between(script, 100, 420)) {
		plan(script, DEED_FULL_GC, at, 6);
		plan(script, DEED_COMPUTE, at + 1, 3);
		plan(script, DEED_FAULT, at + 2, 15);
		plan(script, DEED_COMPUTE, at + 3, 30);
		plan(script, DEED_FULL_GC, at + 4, 2);
	}
}

/* Too close to its period to be told from two timers, but for the callback that they share. */
static void callback_with_gc_and_io(struct script *script)
{
	script->job = JOB_NONE + 1;
	every(script, at, 300) {
		plan(script, DEED_FULL_GC, at, 40);
		plan(script, DEED_IO_WAIT, at + 1, 30);
	}
}

static void timer_with_gc_and_io(struct script *script)
{
	every(script, at, 500) {
		plan(script, DEED_FULL_GC, at, 8);
		plan(script, DEED_IO_WAIT, at + 1, 60);
	}
}

static void writes_then_lock_waits(struct script *script)
{
	script->role = THREAD_WORKER;
	every(script, at, between(script, 300, 900)) {
		*array_push(&script->bursts_ms) = at;
		plan(script, DEED_LOCK_WAIT, at + 5, 40);
	}
}

static void helpers_then_throttling(struct script *script)
{
	script->role = THREAD_V8_HELPER;
	script->bursts_throttle = true;
	every(script, at, between(script, 300, 900))
		*array_push(&script->bursts_ms) = at;
	plan(script, DEED_COMPUTE, script->length_ms, 1);
}

static void both_at_random(struct script *script)
{
	script->role = THREAD_POOL;
	every(script, at, exponential(script, 300))
		plan(script, DEED_FULL_GC, at, 10);
	every(script, at, exponential(script, 500))
		*array_push(&script->bursts_ms) = at;
	for (enum deed deed = DEED_IO_WAIT; deed <= DEED_LOCK_WAIT; deed++)
		every(script, at, exponential(script, 400))
			plan(script, deed, at, exponential(script, 30));
}

/* Much of the I/O falls due during a pause, and so runs right after it. */
static void long_pauses(struct script *script)
{
	every(script, at, between(script, 200, 500))
		plan(script, DEED_FULL_GC, at, 120);
	every(script, at, exponential(script, 80))
		plan(script, DEED_IO_WAIT, at, 10);
}

static void two_timers(struct script *script, double gc_ms, double io_ms, double drift_ms)
{
	every(script, at, gc_ms + between(script, -drift_ms, drift_ms))
		plan(script, DEED_FULL_GC, at, 10);
	every(script, at, io_ms + between(script, -drift_ms, drift_ms))
		plan(script, DEED_IO_WAIT, at, 30);
}

static void equal_periods(struct script *script)
{
	double period_ms = between(script, 150, 1200);

	two_timers(script, period_ms, period_ms, 0);
}

static void drifting_periods(struct script *script)
{
	double period_ms = between(script, 150, 1200);

	two_timers(script, period_ms, period_ms, between(script, 1, 40));
}

/* Each further timer is one more chance of starting just after the collector's. */
static void many_equal_periods(struct script *script)
{
	double period_ms = between(script, 300, 1200);

	two_timers(script, period_ms, period_ms, 0);
	for (enum deed deed = DEED_FAULT; deed <= DEED_LOCK_WAIT; deed++)
		every(script, at, period_ms)
			plan(script, deed, at, 30);
}

static void harmonic_periods(struct script *script)
{
	two_timers(script, 600, between(script, 0, 1) < 0.5 ? 300 : 1200, 1);
}

static void slow_periods(struct script *script)
{
	script->length_ms = 4 * RUN_MS;
	two_timers(script, 3000, 3000, 1);
}

/* Each burst of requests computes, collects, writes from the pool and waits. */
static void request_bursts(struct script *script)
{
	double burst_ms = between(script, 40, 300);

	script->role = THREAD_POOL;
	every(script, at, burst_ms + between(script, 200, 700)) {
		for (unsigned int step_ms = 0; step_ms < burst_ms; step_ms += 8) {
			plan(script, DEED_COMPUTE, at + step_ms, 3);
			plan(script, DEED_IO_WAIT, at + step_ms + 3, 3);
		}
		plan(script, DEED_SCAVENGE, at + between(script, 0, burst_ms), 2);
		*array_push(&script->bursts_ms) = at + between(script, 0, burst_ms);
	}
}

/* The same, in a service that hardly computes. */
static void bursts_of_waiting(struct script *script)
{
	double burst_ms = between(script, 40, 300);

	every(script, at, burst_ms + between(script, 200, 700)) {
		for (unsigned int step_ms = 0; step_ms < burst_ms; step_ms += 8)
			plan(script, DEED_IO_WAIT, at + step_ms, 5);
		for (int i = 0; i < 3; i++)
			plan(script, DEED_SCAVENGE, at + between(script, 0, burst_ms), 2);
	}
}

/* Every request allocates and then writes; now and then the allocating collects. */
static void work_of_the_same_turn(struct script *script)
{
	every(script, at, between(script, 30, 130)) {
		plan(script, DEED_COMPUTE, at, 2);
		if (between(script, 0, 1) < 0.15)
			plan(script, DEED_SCAVENGE, at + 1, 2);
		plan(script, DEED_IO_WAIT, at + 2, 10);
	}
}

static void too_small_to_matter(struct script *script)
{
	every(script, at, between(script, 400, 1000)) {
		plan(script, DEED_FULL_GC, at, 8);
		plan(script, DEED_IO_WAIT, at + 1, 2.5);
	}
}

static void clear_effects_are_found_in_ten_seconds(void **state)
{
	static const struct {
		scenario write;
		const char *leader, *follower;
	} effects[] = {
		{ gc_then_faults, "gc", "page-faults" },
		{ gc_then_io_amid_noise, "gc", "io-wait" },
		{ gc_then_a_long_wait, "gc", "io-wait" },
		{ gc_then_faults_then_gc, "gc", "page-faults" },
		{ faults_between_two_gcs, "gc", "page-faults" },
		{ callback_with_gc_and_io, "gc", "io-wait" },
		{ timer_with_gc_and_io, "gc", "io-wait" },
		{ writes_then_lock_waits, "worker-writes", "lock-wait" },
		{ helpers_then_throttling, "gc-helpers", "throttling" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(effects); i++) {
		size_t found_cnt = 0;

		for (uint64_t seed = 1; seed <= COUPLED_RUN_CNT; seed++) {
			struct report *report =
				analysis_finish(perform(effects[i].write, seed, RUN_MS));

			array_for_each(found, &report->resonances) {
				assert_string_equal(leader_kinds[found->leader].name,
						    effects[i].leader);
				assert_string_equal(follower_kinds[found->follower].name,
						    effects[i].follower);
				found_cnt++;
			}
			report_free(report);
		}
		print_message("effect %zu: found in %zu of %d\n", i, found_cnt, COUPLED_RUN_CNT);
		assert_in_range(found_cnt, COUPLED_RUN_CNT * 9 / 10, COUPLED_RUN_CNT);
	}
}

static void at_most_one_run_in_twenty_reports_what_is_not_there(void **state)
{
	/* Timers come nearest to the limit, and take more runs to be told from it. */
	static const struct {
		scenario write;
		size_t run_cnt;
	} controls[] = {
		{ both_at_random, 20 },	       { long_pauses, 20 },
		{ equal_periods, 200 },	       { drifting_periods, 40 },
		{ harmonic_periods, 200 },     { slow_periods, 200 },
		{ request_bursts, 20 },	       { bursts_of_waiting, 40 },
		{ work_of_the_same_turn, 20 }, { too_small_to_matter, 20 },
		{ many_equal_periods, 40 },
	};
	const char *asked = getenv("RESONANCE_RUNS");

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(controls); i++) {
		size_t run_cnt = asked ? strtoul(asked, NULL, 10) : controls[i].run_cnt;
		size_t false_cnt = 0;

		for (uint64_t seed = 1; seed <= run_cnt; seed++) {
			struct report *report =
				analysis_finish(perform(controls[i].write, seed, RUN_MS));

			false_cnt += report->resonances.cnt != 0;
			report_free(report);
		}
		print_message("control %zu: reported in %zu of %zu\n", i, false_cnt, run_cnt);
		assert_in_range(false_cnt, 0, run_cnt / 20);
	}
}

static void figures_hold_over_many_blocks(void **state)
{
	struct report *report = analysis_finish(perform(gc_then_faults, 1, 30 * RUN_MS));
	const struct resonance *found = report->resonances.items;

	(void)state;
	assert_int_equal(report->resonances.cnt, 1);
	assert_int_equal(found->pid, PID);
	assert_int_equal(found->window_ns, to_ns(120));
	assert_in_range(found->delay_ns, to_ns(15), to_ns(25));
	assert_in_range(found->observed_ns, to_ns(59), to_ns(61));
	assert_in_range(found->case_cnt, 560, 620);
	assert_int_equal(found->case_cnt, found->leader_cnt);
	/* By chance, a window of 133 ms gets its share of 60 ms in every 500. */
	assert_float_equal(found->lift, 500.0 / 133, 0.2);

	char *message = resonance_message(found);

	assert_non_null(strstr(message, "GC pauses are followed by page faults"));
	assert_non_null(strstr(message, "correlation"));
	free(message);
	report_free(report);
}

static size_t count_after_kernel_time_in(const char *function)
{
	struct analysis *analysis = perform(nothing, 1, 0);
	struct frame frame = { .kind = FRAME_KERNEL, .origin = ORIGIN_RUNTIME, .name = function };
	const struct frame *frames[] = { &frame };
	struct seeded random = { 1 };

	for (unsigned int at_ms = 500; at_ms < RUN_MS; at_ms += 250 + seeded_below(&random, 500)) {
		struct event event = event_at(EVENT_SAMPLE, at_ms + 50);

		send_task(analysis, &(struct task){ 0, 8, DEED_FULL_GC }, at_ms, JOB_UNKNOWN);
		event.sample = (struct sample_event){
			1, to_ns(45), to_ns(45), { .stack = { .frames = frames, .cnt = 1 } }
		};
		analysis_accept(analysis, &event);
	}

	struct report *report = analysis_finish(analysis);
	size_t cnt = report->resonances.cnt;

	report_free(report);
	return cnt;
}

static void an_interrupt_is_no_page_fault(void **state)
{
	(void)state;
	assert_int_equal(count_after_kernel_time_in("asm_exc_page_fault"), 1);
	assert_int_equal(count_after_kernel_time_in("net_rx_action"), 0);
}

static void a_long_run_makes_no_resonance_of_nothing(void **state)
{
	static const scenario controls[] = { both_at_random, long_pauses, request_bursts,
					     work_of_the_same_turn, too_small_to_matter };

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(controls); i++) {
		struct report *report = analysis_finish(perform(controls[i], 1, 12 * RUN_MS));

		assert_int_equal(report->resonances.cnt, 0);
		report_free(report);
	}
}

static void a_process_that_has_exited_keeps_its_resonance_until_the_cut(void **state)
{
	struct analysis *analysis = perform(gc_then_faults, 1, RUN_MS);
	struct event exited = event_at(EVENT_PROCESS_EXIT, RUN_MS);
	struct event days_later = event_at(EVENT_WATERMARK, 1e9);

	(void)state;
	analysis_accept(analysis, &exited);
	analysis_accept(analysis, &days_later);

	struct report *first = analysis_cut(analysis), *second = analysis_finish(analysis);

	assert_int_equal(first->resonances.cnt, 1);
	assert_int_equal(second->resonances.cnt, 0);
	report_free(first);
	report_free(second);
}

/* A recording is untrusted. The sanitizers are the judge here. */
static void any_times_and_lengths_are_safe(void **state)
{
	struct seeded random = { 1 };

	(void)state;
	for (int run = 0; run < 12; run++) {
		struct analysis *analysis = perform(gc_then_faults, 1, 1500);

		for (int i = 0; i < 200; i++) {
			unsigned int shift = 24 + (unsigned int)seeded_below(&random, 16);
			struct task task = { .deed = seeded_below(&random, DEED_LOCK_WAIT + 1),
					     .length_ms = ns_to_ms(seeded_next(&random) >> shift) };

			send_task(analysis, &task, (double)seeded_below(&random, 1000 << run % 12),
				  JOB_NONE + 1);
		}
		report_free(analysis_finish(analysis));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(clear_effects_are_found_in_ten_seconds),
		cmocka_unit_test(at_most_one_run_in_twenty_reports_what_is_not_there),
		cmocka_unit_test(figures_hold_over_many_blocks),
		cmocka_unit_test(an_interrupt_is_no_page_fault),
		cmocka_unit_test(a_long_run_makes_no_resonance_of_nothing),
		cmocka_unit_test(a_process_that_has_exited_keeps_its_resonance_until_the_cut),
		cmocka_unit_test(any_times_and_lengths_are_safe),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
