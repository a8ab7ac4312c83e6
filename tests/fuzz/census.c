/* One byte to choose the Node, then lies about its heap: its layout, its pages or its objects. */
#include "symbols/v8/census/census.h"
#include "symbols/v8/census/walker.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/lies.h"
#include "tests/unit/support/live_heap.h"
#include "userspace/report/json/census.h"
#include "userspace/report/json/writer.h"
#include "userspace/report/text/census.h"

#define SUBJECTS_MAX 5
/* A lie may say that a collection never ends. */
#define WAITS_MAX 5000

enum phase {
	PHASE_OPEN,
	PHASE_WALK,
	PHASE_CENSUS,
};

static struct subject {
	struct live_heap heap;
	struct v8_heap_view *view;
	struct read_counts read_counts;
} subjects[SUBJECTS_MAX];
static uint8_t subject_cnt;
static size_t wait_cnt;

static bool go_on(void *unused, uint64_t done_bytes)
{
	(void)unused;
	return done_bytes || ++wait_cnt < WAITS_MAX;
}

static bool check_object(void *sum, const struct v8_heap_object *object, const uint64_t *words,
			 size_t word_cnt)
{
	fuzz_require(word_cnt && word_cnt <= object->sz / V8_WORD_SZ && words[0] == object->map);
	*(uint64_t *)sum += words[word_cnt - 1];
	return true;
}

static const struct frame *name_nothing(void *unused, const struct js_frame_ids *ids)
{
	(void)unused;
	(void)ids;
	return NULL;
}

/* Returns the objects that were reached. */
static uint64_t take_census(const struct live_heap *heap)
{
	struct text_style style = { .colour = true, .width = 100 };
	struct page page = page_open(fuzz_nowhere, &style);
	struct heap_census result = { 0 };
	struct v8_census *census;
	struct diag d;

	if (v8_census_open(&heap->source, v8_reader_offsets(heap->reader), &census, &d))
		return 0;
	if (v8_census_trace(census) && v8_census_walk(census))
		v8_census_result(census, (struct v8_function_namer){ name_nothing, NULL }, 0,
				 &result);
	text_census(&page, &result, NULL);
	json_line(fuzz_nowhere, json_census(&result, NULL));
	census_release(&result);
	v8_census_free(census);
	return result.summary.total.cnt;
}

/* Without lies, every phase runs. Returns as take_census(). */
static uint64_t read_all(struct subject *subject, const char *lies, size_t sz)
{
	struct v8_heap_view *view;
	uint64_t cnt = 0;
	struct diag d;

	wait_cnt = subject->view->is_cancelled = 0;
	word_table_release(&subject->view->maps);
	lies_begin(lies, sz, subject->read_counts);
	if ((lies_enter(PHASE_OPEN) || !lies) && !v8_view_open(&subject->heap.source, &view, &d))
		v8_view_free(view);
	if (lies_enter(PHASE_WALK) || !lies)
		v8_walk(subject->view, &(struct v8_visitor){ check_object, &(uint64_t){ 0 } });
	if (lies_enter(PHASE_CENSUS) || !lies)
		cnt = take_census(&subject->heap);

	struct read_counts counts = lies_end();

	if (!lies)
		subject->read_counts = counts;
	return cnt;
}

static int add_subject(char *version)
{
	struct diag d;

	if (subject_cnt == SUBJECTS_MAX)
		return 0;

	struct subject *subject = &subjects[subject_cnt];

	subject->heap = live_heap_start(version);
	subject->heap.source.pace.go_on = go_on;
	fuzz_require(!v8_view_open(&subject->heap.source, &subject->view, &d));
	fuzz_require(read_all(subject, NULL, 0));
	lies_seed(subject_cnt++);
	return 0;
}

static void prepare(void)
{
	fuzz_require(!official_node_each(add_subject));
}

static void run(const char *data, size_t sz)
{
	if (sz)
		read_all(&subjects[(uint8_t)data[0] % subject_cnt], data + 1, sz - 1);
}

const struct harness census_harness = { "census", prepare, run, NULL };
