/* The verdicts of `threads`, on made-up threads: above all, those that must not be given. */
#include "userspace/analysis/threads/thread_record.h"

#include "core/clock.h"
#include "tests/unit/support/unit.h"

#define THREAD_MAX 16
#define LOOK_GAP_NS (10 * NS_PER_MS)

#define SCRIPT(function, whose) \
	(&(const struct frame){ \
		.kind = FRAME_JS, .origin = (whose), .name = (function), .url = "/app.js" })
#define NATIVE(function)        \
	(&(const struct frame){ \
		.kind = FRAME_NATIVE, .origin = ORIGIN_RUNTIME, .name = (function) })

static const struct frame *const computing[] = { SCRIPT("work", ORIGIN_APP) };
static const struct frame *const elsewhere[] = { SCRIPT("other", ORIGIN_APP) };
static const struct frame *const misnamed[] = { SCRIPT("pthread_mutex_lock", ORIGIN_APP) };
static const struct frame *const matching[] = { NATIVE("v8::internal::IrregexpInterpreter::Match"),
						SCRIPT("work", ORIGIN_APP) };
static const struct frame *const collecting[] = { NATIVE("v8::internal::Heap::CollectGarbage"),
						  SCRIPT("work", ORIGIN_APP) };
static const struct frame *const marking[] = { NATIVE("v8::internal::ConcurrentMarking::Run") };
static const struct frame *const locking[] = { NATIVE("v8::internal::FutexEmulation::WaitSync"),
					       SCRIPT("work", ORIGIN_APP) };
static const struct frame *const awaiting_task[] = {
	NATIVE("v8::internal::FutexEmulation::WaitSync"), SCRIPT("nextTask", ORIGIN_PACKAGE)
};
static const struct frame *const on_mutex[] = { NATIVE("pthread_mutex_lock"), NATIVE("crunch") };

#define AT(frames) .activity = { .stack = { frames, ARRAY_SIZE(frames) }, .call.fd = -1 }
#define RUNNING(frames) ((struct thread_look){ .was_stopped = true, AT(frames) })
#define ASLEEP(frames) ((struct thread_look){ AT(frames) })

/* A window of one second, on two CPUs. */
struct scene {
	struct thread_record records[THREAD_MAX];
	size_t cnt;
	struct sign_cache signs;
	struct thread_report report;
	uint64_t now_ns, turn;
	bool is_stuck;
};

static int set_up(void **state)
{
	struct scene *scene = must_calloc(1, sizeof(*scene));

	scene->report = (struct thread_report){ .duration_ns = NS_PER_S, .cpu_cnt = 2 };
	*state = scene;
	return 0;
}

static int tear_down(void **state)
{
	struct scene *scene = *state;

	for (size_t i = 0; i < scene->cnt; i++)
		thread_record_release(&scene->records[i]);
	thread_report_release(&scene->report);
	free(scene);
	return 0;
}

static struct thread_usage *add_thread(struct scene *scene, enum thread_role role, uint64_t cpu_ms,
				       uint64_t wake_cnt)
{
	struct thread_record *record = &scene->records[scene->cnt++];

	record->role = role;
	record->last.tid = (pid_t)scene->cnt;
	record->last.usage.cpu_ns = cpu_ms * NS_PER_MS;
	record->last.usage.voluntary_switches = wake_cnt;
	scene->report.cpu_ns += record->last.usage.cpu_ns;
	return &record->last.usage;
}

/* At the thread that was added last. */
static void see(struct scene *scene, size_t cnt, struct thread_look look)
{
	struct thread_record *record = &scene->records[scene->cnt - 1];

	look.has_loop = record->role == THREAD_MAIN || record->role == THREAD_WORKER;
	while (cnt--) {
		look.time_ns = scene->now_ns += LOOK_GAP_NS;
		look.turn = scene->turn += !scene->is_stuck;
		thread_record_add(record, &scene->signs, &look);
	}
}

/* The first finding; NULL if there is none. */
static const struct load_finding *judge(struct scene *scene)
{
	load_findings_judge(scene->records, scene->cnt, &scene->report);
	return scene->report.findings.cnt ? scene->report.findings.items : NULL;
}

static const struct load_finding *assert_only(struct scene *scene, enum load_type type)
{
	const struct load_finding *finding = judge(scene);

	assert_int_equal(scene->report.findings.cnt, 1);
	assert_int_equal(finding->type, type);
	return finding;
}

static void light_load_is_no_finding(void **state)
{
	add_thread(*state, THREAD_MAIN, 200, 500);
	see(*state, 20, RUNNING(computing));
	assert_null(judge(*state));
}

static void a_few_samples_give_no_verdict(void **state)
{
	struct scene *scene = *state;

	add_thread(scene, THREAD_MAIN, 1000, 0);
	see(scene, 4, RUNNING(collecting));
	assert_null(judge(scene));
	assert_true(scene->report.cpu_is_high);
}

static void waiting_for_a_cpu_counts_as_demand(void **state)
{
	add_thread(*state, THREAD_MAIN, 100, 0)->run_queue_ns = 900 * NS_PER_MS;
	see(*state, 10, RUNNING(misnamed));
	assert_only(*state, LOAD_REAL);
}

static void an_endless_loop_is_named_from_its_own_turn(void **state)
{
	struct scene *scene = *state;

	add_thread(scene, THREAD_MAIN, 1000, 0);
	see(scene, 150, RUNNING(elsewhere));
	scene->is_stuck = true;
	see(scene, 110, RUNNING(computing));
	assert_ptr_equal(assert_only(scene, LOAD_INFINITE_LOOP)->blame.culprit, computing[0]);
}

static void a_long_turn_that_ended_is_load(void **state)
{
	struct scene *scene = *state;

	add_thread(scene, THREAD_MAIN, 1000, 0);
	scene->is_stuck = true;
	see(scene, 150, RUNNING(computing));
	scene->is_stuck = false;
	see(scene, 1, RUNNING(computing));
	assert_only(scene, LOAD_REAL);
}

static void one_long_match_is_no_endless_loop(void **state)
{
	struct scene *scene = *state;

	add_thread(scene, THREAD_MAIN, 1000, 0);
	scene->is_stuck = true;
	see(scene, 150, RUNNING(matching));

	const struct load_finding *finding = assert_only(scene, LOAD_REAL);

	assert_int_equal(finding->blame.cause, CAUSE_REGEX);
	assert_true(finding->turn_age_ns >= NS_PER_S);
}

static void collecting_by_helpers_is_laid_to_the_loop(void **state)
{
	add_thread(*state, THREAD_V8_HELPER, 900, 0);
	see(*state, 90, RUNNING(marking));
	add_thread(*state, THREAD_MAIN, 800, 0);
	see(*state, 85, RUNNING(computing));
	see(*state, 15, RUNNING(collecting));
	assert_ptr_equal(assert_only(*state, LOAD_GC)->blame.culprit, collecting[1]);
}

static void add_waiting_workers(struct scene *scene, size_t cnt, struct thread_look wait)
{
	while (cnt--) {
		add_thread(scene, THREAD_WORKER, 400, 200);
		see(scene, 40, RUNNING(computing));
		see(scene, 60, wait);
	}
}

static void the_holder_of_a_lock_is_among_its_contenders(void **state)
{
	struct scene *scene = *state;

	add_thread(scene, THREAD_WORKER, 1000, 0);
	scene->is_stuck = true;
	see(scene, 150, RUNNING(computing));
	add_waiting_workers(scene, 2, ASLEEP(locking));
	assert_int_equal(assert_only(scene, LOAD_LOCK_CONTENTION)->tids.cnt, 3);
}

static void a_starved_lock_may_change_hands_slowly(void **state)
{
	for (int i = 0; i < 4; i++) {
		add_thread(*state, THREAD_WORKER, 50, 6)->run_queue_ns = 200 * NS_PER_MS;
		see(*state, 8, RUNNING(computing));
		see(*state, 22, ASLEEP(locking));
	}
	assert_only(*state, LOAD_LOCK_CONTENTION);
}

static void one_waiter_is_no_contention(void **state)
{
	add_waiting_workers(*state, 1, ASLEEP(locking));
	assert_only(*state, LOAD_REAL);
}

static void a_pool_awaiting_tasks_is_no_contention(void **state)
{
	add_waiting_workers(*state, 3, ASLEEP(awaiting_task));
	assert_only(*state, LOAD_REAL);
}

static void pauses_are_no_contention(void **state)
{
	add_waiting_workers(*state, 3, (struct thread_look){ .has_timeout = true, AT(locking) });
	assert_only(*state, LOAD_REAL);
}

#define AWAITING(...) ((struct thread_look){ .awaited = { __VA_ARGS__ }, AT(locking) })

static void add_busy_main_thread(struct scene *scene)
{
	add_thread(scene, THREAD_MAIN, 100, 500);
	see(scene, 10, RUNNING(elsewhere));
	scene->is_stuck = true;
}

static void waits_on_a_held_word_are_contention_beside_a_busy_loop(void **state)
{
	add_busy_main_thread(*state);
	add_waiting_workers(*state, 3, AWAITING(.value = 1));
	assert_only(*state, LOAD_LOCK_CONTENTION);
}

static void waits_on_an_empty_queue_are_neither_contention_nor_endless(void **state)
{
	add_busy_main_thread(*state);
	add_waiting_workers(*state, 3, AWAITING(.value = 0));
	see(*state, 20, RUNNING(computing));
	assert_only(*state, LOAD_REAL);
}

static void waits_on_a_word_each_are_no_contention(void **state)
{
	for (int i = 0; i < 3; i++)
		add_waiting_workers(*state, 1, AWAITING(.index = i, .value = 1));
	assert_only(*state, LOAD_REAL);
}

static void waits_on_a_rising_count_are_no_contention(void **state)
{
	add_busy_main_thread(*state);
	for (int i = 0; i < 3; i++) {
		add_thread(*state, THREAD_WORKER, 400, 200);
		for (int task = 1; task <= 20; task++) {
			see(*state, 3, AWAITING(.value = task));
			see(*state, 2, RUNNING(computing));
		}
	}
	assert_only(*state, LOAD_REAL);
}

static void a_native_lock_is_laid_to_who_takes_it(void **state)
{
	for (int i = 0; i < 2; i++) {
		add_thread(*state, THREAD_OTHER, 400, 200);
		see(*state, 20, ASLEEP(on_mutex));
	}
	assert_ptr_equal(assert_only(*state, LOAD_LOCK_CONTENTION)->blame.culprit, on_mutex[1]);
}

static void a_lone_loop_may_switch_often(void **state)
{
	add_thread(*state, THREAD_MAIN, 600, 40000);
	see(*state, 60, RUNNING(computing));
	assert_only(*state, LOAD_REAL);
}

static void threads_that_wake_each_other_are_too_many(void **state)
{
	for (int i = 0; i < 2; i++) {
		add_thread(*state, THREAD_WORKER, 400, 40000);
		see(*state, 40, RUNNING(computing));
	}
	assert_int_equal(assert_only(*state, LOAD_TOO_MANY_THREADS)->crowding, CROWDING_SWITCHES);
}

static void a_crowd_needs_no_stacks(void **state)
{
	for (int i = 0; i < THREAD_MAX; i++)
		add_thread(*state, THREAD_OTHER, 120, 0)->run_queue_ns = 880 * NS_PER_MS;
	assert_int_equal(assert_only(*state, LOAD_TOO_MANY_THREADS)->crowding, CROWDING_RUNNABLE);
}

static void time_of_ended_threads_is_churn(void **state)
{
	struct scene *scene = *state;

	add_thread(scene, THREAD_MAIN, 100, 30);
	scene->report.cpu_ns = NS_PER_S;
	scene->report.ended_cnt = 10;
	assert_int_equal(assert_only(scene, LOAD_TOO_MANY_THREADS)->cpu_ns, 900 * NS_PER_MS);
}

#define SCENE_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCENE_TEST(light_load_is_no_finding),
		SCENE_TEST(a_few_samples_give_no_verdict),
		SCENE_TEST(waiting_for_a_cpu_counts_as_demand),
		SCENE_TEST(an_endless_loop_is_named_from_its_own_turn),
		SCENE_TEST(a_long_turn_that_ended_is_load),
		SCENE_TEST(one_long_match_is_no_endless_loop),
		SCENE_TEST(collecting_by_helpers_is_laid_to_the_loop),
		SCENE_TEST(the_holder_of_a_lock_is_among_its_contenders),
		SCENE_TEST(a_starved_lock_may_change_hands_slowly),
		SCENE_TEST(one_waiter_is_no_contention),
		SCENE_TEST(a_pool_awaiting_tasks_is_no_contention),
		SCENE_TEST(pauses_are_no_contention),
		SCENE_TEST(waits_on_a_held_word_are_contention_beside_a_busy_loop),
		SCENE_TEST(waits_on_an_empty_queue_are_neither_contention_nor_endless),
		SCENE_TEST(waits_on_a_word_each_are_no_contention),
		SCENE_TEST(waits_on_a_rising_count_are_no_contention),
		SCENE_TEST(a_native_lock_is_laid_to_who_takes_it),
		SCENE_TEST(a_lone_loop_may_switch_often),
		SCENE_TEST(threads_that_wake_each_other_are_too_many),
		SCENE_TEST(a_crowd_needs_no_stacks),
		SCENE_TEST(time_of_ended_threads_is_churn),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
