/* The readers of values and jobs, on a real Node's memory: one byte to choose it, then lies. */
#include "symbols/v8/jobs/guard.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/lies.h"
#include "tests/unit/support/blocked_node.h"
#include "userspace/capture/stacks/job_reader.h"
#include "userspace/capture/stacks/snapshot.h"

#define READ_CNT 3000
#define DEPTH_MAX 3
#define ITEMS_MAX 8

enum phase {
	PHASE_COPY,
	PHASE_SEARCH,
	PHASE_VALUES,
};

/* The latest release of each major, blocked in a program of tests/unit/programs. */
static struct subject {
	const char *program;
	int stop_cnt;
	struct blocked_node node;
	struct read_counts usual;
} subjects[] = {
	{ "tests/unit/programs/starters.js", .stop_cnt = 1 },
	{ "tests/unit/programs/values.js", .stop_cnt = 3 },
	{ "tests/unit/programs/starters.js", .stop_cnt = 7 },
	{ "tests/unit/programs/values.js", .stop_cnt = 9 },
	{ "tests/unit/programs/starters.js", .stop_cnt = 5 },
};

struct tour {
	struct v8_values *values;
	int depth;
};

// NOLINTBEGIN(misc-no-recursion): values nest, to a small depth
static void visit(struct tour tour, uint64_t value);

static bool visit_property(void *context, const struct v8_property *property)
{
	const struct tour *tour = context;

	fuzz_read_text(property->name);
	visit(*tour, property->value);
	return v8_values_are_spent(tour->values);
}

static void visit_context(struct tour tour, uint64_t tagged)
{
	struct v8_context context;
	uint64_t slots[ITEMS_MAX];

	if (!v8_context_read(tour.values, tagged, &context))
		return;
	v8_variable(tour.values, &context, "v1");
	for (size_t i = v8_context_slots(tour.values, &context, slots, ITEMS_MAX); i--;) {
		fuzz_read_text(v8_variable_name(tour.values, &context, i));
		v8_variable_may_change(tour.values, &context, i);
		visit(tour, slots[i]);
	}
}

static void visit(struct tour tour, uint64_t value)
{
	struct v8_values *values = tour.values;
	struct v8_map_entry entries[ITEMS_MAX];
	uint64_t elements[ITEMS_MAX];
	struct v8_closure closure;
	struct v8_object object;
	char text[32];
	size_t cnt;

	if (tour.depth++ == DEPTH_MAX || !v8_value_read(values, value, &object))
		return;
	v8_value_text(values, value, text, sizeof(text));
	fuzz_read_text(text);
	fuzz_read_text(v8_class_name(values, value));
	v8_is_a(values, value, "Base");
	v8_collection_size(values, value, &cnt);
	v8_property_of(values, &object, "k1");
	v8_properties_each(values, &object, visit_property, &tour);
	for (size_t i = v8_array_elements(values, value, elements, ITEMS_MAX); i--;)
		visit(tour, elements[i]);
	for (size_t i = v8_map_entries(values, value, entries, ITEMS_MAX); i--;)
		visit(tour, entries[i].value);
	if (v8_closure_read(values, value, &closure))
		visit_context(tour, closure.context);
}
// NOLINTEND(misc-no-recursion)

static void visit_frames(const struct watched_loop *loop, const struct job_copy *job)
{
	struct tour tour = {
		v8_values_new(loop->owner->layout, loop_process(loop), &loop->subject.v8), 0
	};

	v8_values_begin(tour.values, READ_CNT);
	for (size_t i = 0; i < MIN(job->frame_cnt, JOB_FRAME_MAX); i++) {
		visit(tour, job->frames[i].arguments[0]);
		visit(tour, job->frames[i].receiver);
	}
	v8_values_free(tour.values);
}

static struct read_counts read_all(struct subject *subject, const void *lies, size_t sz)
{
	const struct watched_loop *loop = subject->node.loop;
	struct job_reader *reader =
		job_reader_new(loop->owner->layout, loop_process(loop), &loop->subject);
	static struct capture capture;
	struct job_copy job = { 0 };
	struct diag d;

	lies_begin(lies, sz, subject->usual);
	lies_enter(PHASE_COPY);
	snapshot_sleeper(loop_process(loop), loop->tid, &loop->subject, &capture, &job, &d);
	lies_enter(PHASE_SEARCH);
	job_reader_search(reader, &job);
	if (lies_enter(PHASE_VALUES) || !sz)
		visit_frames(loop, &job);
	job_reader_free(reader);
	return lies_end();
}

static int add_subject(char *version)
{
	static uint8_t cnt;

	if (cnt == ARRAY_SIZE(subjects))
		return 0;

	struct subject *subject = &subjects[cnt];

	blocked_node_start(version, (const char *[]){ subject->program, NULL }, &subject->node);
	for (int stop = 0; stop < subject->stop_cnt; stop++)
		fuzz_require(blocked_node_next(&subject->node));
	subject->usual = read_all(subject, "", 0);
	lies_seed(cnt++);
	return 0;
}

static void prepare(void)
{
	fuzz_require(!official_node_each(add_subject));
}

static void run(const char *data, size_t sz)
{
	if (sz)
		read_all(&subjects[(uint8_t)data[0] % ARRAY_SIZE(subjects)], data + 1, sz - 1);
}

const struct harness values_harness = { "values", prepare, run, NULL };
