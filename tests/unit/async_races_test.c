/* Every sample of a real engine, on a program whose short jobs and collections never pause. */
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "core/text.h"
#include "tests/unit/support/official_node.h"
#include "tests/unit/support/unit.h"
#include "userspace/capture/tracker.h"

#define DRAIN_GAP_US 20000
#define PATIENCE_NS (60 * NS_PER_S)
#define WORK "work"

struct trial {
	const struct engine_kind *engine;
	const char *version;
	size_t chains_wanted;
};

static struct {
	struct node_child child;
	size_t sample_cnt, chain_cnt, wrong_cnt;
} run;

static bool is_named(const struct frame *frame, const char *prefix, const char *number)
{
	return text_starts_with(frame->name, prefix) &&
	       text_equals(frame->name + strlen(prefix), number);
}

static void check_sample(void *context, const struct event *event)
{
	const struct activity *activity = &event->sample.activity;
	const char *number = NULL;

	(void)context;
	if (event->kind != EVENT_SAMPLE || activity->in_gc)
		return;
	for (size_t i = 0; i < activity->stack.cnt; i++)
		if (activity->stack.frames[i]->kind == FRAME_JS &&
		    text_starts_with(activity->stack.frames[i]->name, WORK))
			number = activity->stack.frames[i]->name + strlen(WORK);
	run.sample_cnt += number != NULL;
	if (!number || !activity->async_stack.cnt)
		return;

	struct stack chain = activity->async_stack;

	run.chain_cnt++;
	if (chain.cnt != 2 || !is_named(chain.frames[0], "inner", number) ||
	    !is_named(chain.frames[1], "outer", number)) {
		print_error("work%s has %zu async callers, first %s\n", number, chain.cnt,
			    chain.frames[0]->name);
		run.wrong_cnt++;
	}
}

static void watch(const struct trial *trial, struct engine *engine)
{
	const struct warner silent = { 0 };
	const struct event_sink sink = { check_sample, NULL };
	struct naming naming = { catalog_new(), kernel_symbols_new(), &silent, JS_NAMES_V8 };
	struct tracker *tracker = tracker_new(engine, &sink);
	struct elf_cache *cache = elf_cache_new();
	uint64_t deadline_ns = clock_now_ns() + PATIENCE_NS;
	struct node_process *node;
	struct diag d;

	if (node_process_open(run.child.pid, cache, &node, &d) ||
	    tracker_add(tracker, node, &naming, &d))
		fail_msg("%s", d.message);
	while (run.chain_cnt < trial->chains_wanted && clock_now_ns() < deadline_ns) {
		usleep(DRAIN_GAP_US);
		tracker_update(tracker, false);
	}
	tracker_update(tracker, true);
	tracker_free(tracker);
	elf_cache_free(cache);
	kernel_symbols_free(naming.kernel_symbols);
	catalog_free(naming.catalog);
}

static void no_sample_has_another_jobs_callers(void **state)
{
	const struct trial *trial = *state;
	const char *args[] = { "--max-semi-space-size=2", "tests/unit/programs/short-jobs.js",
			       NULL };
	struct engine_options options = { .threshold_ns = 50 * NS_PER_MS,
					  .warner = &(struct warner){ 0 },
					  .fixed_period_ns = NS_PER_MS };
	struct engine *engine;
	struct diag d;
	char line[16];
	int err = trial->engine->open(&options, &engine, &d);

	if (err == -EPERM) {
		print_message("skipped: %s\n", d.message);
		skip();
	}
	assert_int_equal(err, 0);
	run.child = official_node_start(trial->version, args);
	assert_non_null(fgets(line, sizeof(line), run.child.output));
	watch(trial, engine);
	engine_free(engine);
	print_message("%s, Node %s: %zu of %zu samples have a chain\n", trial->engine->name,
		      trial->version, run.chain_cnt, run.sample_cnt);
	assert_int_equal(run.wrong_cnt, 0);
	assert_true(run.chain_cnt >= trial->chains_wanted);
	/* The kernel side reads the chain while the thread stands still. */
	if (engine_has(trial->engine, ENGINE_USES_BPF))
		assert_true(run.chain_cnt * 10 >= run.sample_cnt * 9);
}

static int stop(void **state)
{
	(void)state;
	official_node_kill(&run.child);
	memset(&run, 0, sizeof(run));
	return 0;
}

static int test_build(char *version)
{
	struct trial trials[] = { { &ebpf_engine, version, 200 }, { &ptrace_engine, version, 20 } };
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_prestate_setup_teardown(no_sample_has_another_jobs_callers, NULL,
							 stop, &trials[0]),
		cmocka_unit_test_prestate_setup_teardown(no_sample_has_another_jobs_callers, NULL,
							 stop, &trials[1]),
	};

	/* The other tests of async callers have the first releases too. */
	return strstr(version, ".0.0") ? 0 : cmocka_run_group_tests(tests, NULL, NULL);
}

int main(void)
{
	return official_node_each(test_build);
}
