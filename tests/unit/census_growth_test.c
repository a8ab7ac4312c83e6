/* What two traces of a real heap take for a leak. The program moves only when it is told to. */
#include "symbols/v8/census/census.h"
#include "tests/unit/support/live_heap.h"
#include "tests/unit/support/unit.h"

#define BUILD_CNT 5

struct run {
	struct live_heap heap;
	const char *command_within; /* at each pause of a trace */
};

static void tell(struct run *run, const char *command)
{
	char line[32];

	fprintf(run->heap.child.input, "%s\n", command);
	assert_int_equal(fflush(run->heap.child.input), 0);
	assert_non_null(fgets(line, sizeof(line), run->heap.child.output));
}

static bool go_on(void *context, uint64_t done_bytes)
{
	struct run *run = context;

	if (run->command_within && done_bytes)
		tell(run, run->command_within);
	return true;
}

static const struct frame *name_nothing(void *context, const struct js_frame_ids *ids)
{
	(void)context, (void)ids;
	return NULL;
}

static struct heap_census census_around(const char *version, const char *command, bool is_within)
{
	struct run run = { .heap = live_heap_of(version, "tests/unit/programs/caches.js") };
	struct heap_census result = { 0 };
	struct v8_census *census;
	struct diag d;

	run.heap.source.pace = (struct v8_pace){ go_on, &run };
	assert_int_equal(
		v8_census_open(&run.heap.source, v8_reader_offsets(run.heap.reader), &census, &d),
		0);
	assert_true(v8_census_walk(census) && v8_census_trace(census));
	if (is_within)
		run.command_within = command;
	else
		tell(&run, command);
	assert_true(v8_census_trace(census));
	assert_true(v8_census_result(census, (struct v8_function_namer){ name_nothing, NULL }, 0,
				     &result));
	v8_census_free(census);
	live_heap_end(&run.heap);
	return result;
}

static void assert_leak(struct heap_census census, enum link_kind kind, const char *variable)
{
	const struct census_holder *leak = census_leak(&census);

	assert_non_null(leak);
	assert_int_equal(leak->chain.items[census_container_index(leak)].kind, kind);
	assert_string_equal(leak->chain.items[census_anchor_index(leak)].name, variable);
	census_release(&census);
}

static void a_map_that_gains_entries_is_a_leak(void **version)
{
	assert_leak(census_around(*version, "add", false), LINK_ENTRY, "pages");
}

static void a_cache_that_turns_over_during_a_trace_is_none(void **version)
{
	struct heap_census census = census_around(*version, "replace", true);

	/* Both the old entries and the new ones were counted. */
	assert_string_equal(census.classes.items->name, "Page");
	assert_true(census_growth_bytes(&census.classes.items->figures) > (int64_t)(256 * KIB));
	assert_null(census_leak(&census));
	census_release(&census);
}

static void a_weak_map_is_on_the_chain_of_its_values(void **version)
{
	assert_leak(census_around(*version, "note", false), LINK_WEAK_ENTRY, "notes");
}

/* The walker's test has every build, so the first few take turns here. */
static int test_build(char *version)
{
	static size_t build_cnt;
	const struct CMUnitTest all[] = {
		cmocka_unit_test_prestate(a_cache_that_turns_over_during_a_trace_is_none, version),
		cmocka_unit_test_prestate(a_weak_map_is_on_the_chain_of_its_values, version),
		cmocka_unit_test_prestate(a_map_that_gains_entries_is_a_leak, version),
	};
	const struct CMUnitTest tests[] = { all[build_cnt++ % ARRAY_SIZE(all)] };

	return build_cnt <= BUILD_CNT ? cmocka_run_group_tests(tests, NULL, NULL) : 0;
}

int main(void)
{
	return official_node_each(test_build);
}
