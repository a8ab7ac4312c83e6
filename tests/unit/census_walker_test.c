/* The walker and the tracer, on the heap of every Node in tests/node-versions.json. */
#include "core/text.h"
#include "symbols/v8/census/census.h"
#include "symbols/v8/census/walker.h"
#include "tests/unit/support/live_heap.h"
#include "tests/unit/support/seeded.h"
#include "tests/unit/support/unit.h"

#define DAMAGE_ROUND_CNT 20

struct walked {
	uint64_t end, bytes;
	size_t cnt;
};

static bool add_object(void *context, const struct v8_heap_object *object, const uint64_t *words,
		       size_t word_cnt)
{
	struct walked *walked = context;

	assert_true(object->address >= walked->end);
	assert_int_equal(words[0], object->map);
	assert_in_range(word_cnt, 1, object->sz / V8_WORD_SZ);
	walked->end = object->address + object->sz;
	walked->bytes += object->sz;
	walked->cnt++;
	return true;
}

static struct walked walk_copy(struct v8_heap_view *view, struct v8_page page,
			       const uint64_t *words)
{
	struct walked walked = { .end = page.start };

	v8_walk_page(view, page, words, (page.end - page.start) / V8_WORD_SZ,
		     &(struct v8_visitor){ add_object, &walked }, &(bool){ false });
	assert_true(walked.end <= page.end);
	return walked;
}

/* Whatever a page holds, its objects lie in order within it, and a damaged map costs few. */
static void check_damage(struct v8_heap_view *view)
{
	struct seeded random = { 1 };
	v8_page_list pages = { 0 };

	assert_true(v8_pages_of_space(view, view->layout.old_spaces[0], 1, &pages));

	struct v8_page page = pages.items[0];
	size_t sz = page.end - page.start;
	uint64_t *sound = must_calloc(sz, 1);

	assert_true(process_read(view->process, page.start, sound, sz));

	struct walked whole = walk_copy(view, page, sound);

	for (size_t round = 0; round < DAMAGE_ROUND_CNT; round++) {
		uint64_t *words = must_copy(sound, sz);

		for (size_t i = 0; i < 5; i++)
			words[seeded_below(&random, sz / V8_WORD_SZ)] = 0;
		assert_true(walk_copy(view, page, words).cnt + 50 >= whole.cnt);
		seeded_damage(&random, words, sz, 200 * round);
		walk_copy(view, page, words);
		free(words);
	}
	free(sound);
	array_free(&pages);
}

static const struct frame *name_nothing(void *unused, const struct js_frame_ids *ids)
{
	(void)unused;
	(void)ids;
	return NULL;
}

static struct census_event check_books(struct v8_census *census, enum census_basis basis)
{
	struct heap_census result = { 0 };
	uint64_t cnt = 0;

	assert_true(v8_census_result(census, (struct v8_function_namer){ name_nothing, NULL }, 0,
				     &result));
	assert_int_equal(result.summary.basis, basis);
	array_for_each(class, &result.classes)
		if (text_equals(class->name, "Book"))
			cnt = class->figures.cnt;
	assert_int_equal(cnt, LIVE_HEAP_BOOK_CNT);
	census_release(&result);
	return result.summary;
}

static int check_version(char *version)
{
	struct live_heap heap = live_heap_start(version);
	struct v8_heap_view *view;
	struct v8_census *census;
	struct diag d;

	if (v8_view_open(&heap.source, &view, &d) ||
	    v8_census_open(&heap.source, v8_reader_offsets(heap.reader), &census, &d)) {
		print_error("Node %s: %s\n", version, d.message);
		live_heap_end(&heap);
		return 1;
	}
	check_damage(view);
	assert_true(v8_census_walk(census));
	check_books(census, CENSUS_UPPER_BOUND);
	assert_true(v8_census_trace(census));

	/* It has just been collected, so nearly all is reachable. */
	struct census_event summary = check_books(census, CENSUS_REACHABLE);

	assert_true(summary.total.cnt * 100 >= summary.stored.cnt * 85);
	v8_census_free(census);
	v8_view_free(view);
	live_heap_end(&heap);
	return 0;
}

static void every_node_gives_exact_counts(void **state)
{
	(void)state;
	assert_int_equal(official_node_each(check_version), 0);
}

static int check_refusal(char *version)
{
	static bool is_done;

	if (is_done)
		return 0;
	is_done = true;

	struct live_heap heap = live_heap_start(version);
	struct v8_heap_view *view;
	struct diag d;

	heap.layout->types.map++;
	assert_int_not_equal(v8_view_open(&heap.source, &view, &d), 0);
	heap.layout->types.map--;
	assert_int_equal(v8_view_open(&heap.source, &view, &d), 0);
	for (size_t type = 0; type < V8_TYPE_CNT; type++)
		view->kinds.rules[type].header_sz += V8_WORD_SZ;
	assert_false(v8_walk_check(view));
	v8_view_free(view);
	live_heap_end(&heap);
	return 0;
}

static void a_layout_that_does_not_fit_is_refused(void **state)
{
	(void)state;
	official_node_each(check_refusal);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_node_gives_exact_counts),
		cmocka_unit_test(a_layout_that_does_not_fit_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
