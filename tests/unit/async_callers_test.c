/* Async callers on the official builds, against what a blocked program says of itself. */
#include <stdio.h>

#include "core/text.h"
#include "symbols/v8/jobs/guard.h"
#include "symbols/v8/objects/value_cache.h"
#include "tests/unit/support/blocked_node.h"
#include "tests/unit/support/unit.h"

#define TEXT_SZ 1024
#define SHAPE_STOP_MIN 76
#define STARTER_CASE_CNT 11

static struct blocked_node node;

static int stop(void **state)
{
	(void)state;
	blocked_node_stop(&node);
	return 0;
}

static void start(const char *version, const char *program)
{
	const char *args[] = { "--allow-natives-syntax", "--sparkplug", "--expose-gc", program,
			       NULL };

	blocked_node_start(version, args, &node);
}

/* Starts with the name of the case, so that a failure shows it. */
static size_t begin_text(char out[TEXT_SZ])
{
	return (size_t)snprintf(out, TEXT_SZ, "%.*s", (int)strcspn(node.line, " "), node.line);
}

static void callers_equal_the_programs_own_trace(void **state)
{
	size_t stop_cnt = 0;

	for (start(*state, "tests/unit/programs/awaits.js"); blocked_node_next(&node); stop_cnt++) {
		struct stack callers = blocked_node_look(&node).async_stack;
		char text[TEXT_SZ];
		size_t used = begin_text(text);

		for (size_t i = 0; i < callers.cnt && used < sizeof(text); i++) {
			const struct frame *frame = callers.frames[i];

			assert_false(frame->began_work);
			used += (size_t)(frame->url ? snprintf(text + used, sizeof(text) - used,
							       " %u:%u", frame->at.line,
							       frame->at.column)
						    : snprintf(text + used, sizeof(text) - used,
							       " %s", frame->name));
		}
		assert_string_equal(text, node.line);
	}
	assert_true(stop_cnt >= SHAPE_STOP_MIN);
}

static void the_code_that_began_the_work_is_named_only_where_it_is_known(void **state)
{
	size_t stop_cnt = 0;

	for (start(*state, "tests/unit/programs/starters.js"); blocked_node_next(&node);
	     stop_cnt++) {
		const struct frame *frame = stack_caller(blocked_node_look(&node).async_stack);
		char text[TEXT_SZ];
		size_t used = begin_text(text);

		if (frame && frame->origin == ORIGIN_APP)
			snprintf(text + used, sizeof(text) - used, " %s %s:%u",
				 frame->began_work ? "began" : "awaits", frame->name,
				 frame->at.line);
		assert_string_equal(text, node.line);
	}
	assert_int_equal(stop_cnt, STARTER_CASE_CNT);
}

static struct {
	size_t cnt;
	struct v8_job last;
	bool has_contexts;
	size_t stops_to_pass; /* during the first search */
	size_t kept_shape_cnt;
} searches;

static void note_search(void *context, const struct v8_job *job)
{
	v8_values_allow(context, SIZE_MAX);
	v8_property(context, job->frames[0].function, "absent");
	searches.cnt++;
	searches.last = *job;
	searches.has_contexts = job->frames[0].context != 0;
	for (; searches.stops_to_pass; searches.stops_to_pass--)
		assert_true(blocked_node_next(&node));
}

static bool search(const struct job_copy *copy, size_t stops_to_pass)
{
	const struct watched_loop *loop = node.loop;
	struct v8_values *values =
		v8_values_new(loop->owner->layout, loop_process(loop), &loop->subject.v8);

	searches.cnt = 0;
	searches.stops_to_pass = stops_to_pass;

	bool is_accepted = v8_job_search(
		&(struct v8_job_search){ values, &loop->subject, note_search, values }, copy);

	searches.kept_shape_cnt = HASH_COUNT(values->shapes.entries);
	v8_values_free(values);
	return is_accepted;
}

static void assert_sees_next_job(void)
{
	struct job_copy copy;

	assert_true(blocked_node_next(&node));
	blocked_node_copy_job(&node, &copy);
	assert_true(copy.stamp.id);
	assert_true(search(&copy, 0));
	assert_true(!searches.last.has_moved_on && searches.has_contexts);
	assert_true(search(&copy, 1));
	assert_int_equal(searches.cnt, 2);
	assert_true(searches.last.has_moved_on && !searches.has_contexts);
	assert_int_equal(searches.last.promise, copy.link_cnt ? copy.links[1].promise : 0);
}

/* Each pair of its stops has the same stack. */
static void the_guard_sees_another_job_and_a_collection(void **state)
{
	struct job_copy before, after;

	start(*state, "tests/unit/programs/moving-on.js");
	assert_sees_next_job(); /* promise jobs */
	assert_sees_next_job(); /* two timers in one turn */
	assert_sees_next_job(); /* one interval in two turns */

	assert_true(blocked_node_next(&node));
	blocked_node_copy_job(&node, &before);
	assert_false(search(&before, 1));
	assert_true(searches.kept_shape_cnt > 0); /* it was read before the collection */
	assert_false(search(&before, 0));
	assert_int_equal(searches.cnt, 0);
	blocked_node_copy_job(&node, &after);
	assert_int_equal(after.stamp.id, before.stamp.id);
	assert_true(search(&after, 0));
}

#define build_test(test) cmocka_unit_test_prestate_setup_teardown(test, NULL, stop, version)

static int test_build(char *version)
{
	const struct CMUnitTest tests[] = {
		build_test(callers_equal_the_programs_own_trace),
		build_test(the_code_that_began_the_work_is_named_only_where_it_is_known),
		build_test(the_guard_sees_another_job_and_a_collection),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

int main(void)
{
	return official_node_each(test_build);
}
