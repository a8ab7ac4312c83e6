/* From the SDK's buffer to trees. Times stay within the second that a record may be ahead. */
#include "tests/unit/support/unit.h"

#include "core/clock.h"
#include "tests/unit/support/seeded.h"
#include "tests/unit/support/span_stage.h"
#include "userspace/analysis/requests/span_tree.h"

#define US NS_PER_US
#define MS NS_PER_MS
#define RANDOM_TRACES 20
#define RANDOM_SPANS 200
#define RANDOM_STEPS 3000

static struct span_stage stage;
static struct span_collector collector;
static struct span_tree tree;
static struct trace *traces[RANDOM_TRACES], *running;
static size_t started_cnt, ended_cnt;
static bool releases_at_end;

static void collect(void *context, const struct event *event)
{
	span_collector_accept(context, event);
}

static void on_start(void *context, struct trace *trace, uint64_t time_ns)
{
	(void)context, (void)time_ns;
	traces[started_cnt++ % RANDOM_TRACES] = trace;
}

static void on_switch(void *context, struct trace *trace, uint64_t time_ns)
{
	(void)context, (void)time_ns;
	running = trace;
}

static void on_end(void *context, struct trace *trace, uint64_t time_ns)
{
	(void)context, (void)time_ns;
	ended_cnt++;
	if (releases_at_end)
		trace_release(trace);
}

static void open_stage(uint32_t head)
{
	started_cnt = ended_cnt = 0;
	releases_at_end = false;
	running = NULL;
	collector = (struct span_collector){ 0 };
	span_stage_open(&stage, (struct event_sink){ collect, &collector },
			(struct trace_listener){ on_start, on_switch, on_end, NULL }, head);
}

static void close_stage(void)
{
	span_stage_close(&stage);
	span_tree_release(&tree);
	span_tree_release(&collector.pending);
}

static void put(enum ring_kind kind, uint32_t number, uint64_t at_ns)
{
	span_stage_put(&stage, kind, number, at_ns, 0, NULL, NULL);
}

/* Starts a span, a root without `parent`, and switches to it. */
static void enter(uint32_t number, uint32_t parent, uint64_t at_ns)
{
	span_stage_put(&stage, parent ? RING_SPAN : RING_TRACE, number, at_ns, parent, "work",
		       NULL);
	put(RING_SWITCH, number, at_ns);
}

static void sleep_until(uint64_t at_ns, uint64_t ns, enum call_purpose purpose)
{
	struct event event = { .kind = EVENT_WAIT, .wait.duration_ns = ns };

	event.wait.activity.call.purpose = purpose;
	span_stage_play(&stage, at_ns, &event);
}

static void collect_until(uint64_t at_ns, uint64_t ns)
{
	span_stage_play(&stage, at_ns, &(struct event){ .kind = EVENT_GC, .gc.duration_ns = ns });
}

static const struct span_node *tree_of(size_t index, uint64_t at_ns)
{
	span_stage_play(&stage, at_ns, NULL);
	trace_send(traces[index], 7, stage.start_ns + at_ns);
	span_tree_release(&tree);
	tree = span_collector_take(&collector,
				   &(struct event){ .tid = stage.loop.tid, .context_id = 7 });
	return tree.nodes.items;
}

/* The buffer's clock is a float of milliseconds. */
#define assert_about(ns, expected_ns) \
	assert_in_range((ns) + 2 * US, (expected_ns), (expected_ns) + 4 * US)

static void waits_and_pauses_are_not_cpu(void **state)
{
	(void)state;
	open_stage(0);
	enter(1, 0, 1 * MS);
	enter(2, 1, 2 * MS);
	sleep_until(10 * MS, 5 * MS, CALL_READ);
	sleep_until(20 * MS, 3 * MS, CALL_FUTEX);
	sleep_until(34 * MS, 2 * MS, CALL_FUTEX);
	collect_until(37 * MS, 7 * MS);
	assert_int_equal(spans_current_id(stage.spans), 2);
	assert_ptr_equal(running, traces[0]);
	put(RING_FAIL, 2, 42 * MS);
	put(RING_LEAVE, 0, 42 * MS);
	put(RING_END, 1, 60 * MS);
	sleep_until(50 * MS, 5 * MS, CALL_READ);
	assert_null(running);

	const struct span_node *nodes = tree_of(0, 70 * MS);

	assert_about(nodes[1].span.own.io_wait_ns, 5 * MS);
	assert_about(nodes[1].span.own.lock_wait_ns, 3 * MS);
	assert_about(nodes[1].span.own.gc_ns, 7 * MS);
	assert_about(nodes[1].span.own.cpu_ns, 25 * MS);
	assert_about(nodes[0].total.cpu_ns, 26 * MS);
	assert_about(nodes[0].span.duration_ns, 59 * MS);
	assert_true(nodes[1].span.failed && !trace_failed(traces[0]));
	close_stage();
}

static void a_span_waits_no_longer_than_it_lasts(void **state)
{
	(void)state;
	open_stage(0);
	enter(1, 0, 0);
	sleep_until(5 * MS, 4 * MS, CALL_READ);
	spans_add_io_wait(stage.spans, 1, 0, 9 * MS);
	assert_about(tree_of(0, 10 * MS)->span.own.io_wait_ns, 10 * MS);
	close_stage();
}

static void overlapping_operations_are_waited_for_once(void **state)
{
	(void)state;
	open_stage(0);
	enter(1, 0, 0);
	span_stage_play(&stage, MS, NULL);
	spans_add_io_wait(stage.spans, 1, 20, 30);
	spans_add_io_wait(stage.spans, 1, 10, 40);
	spans_add_io_wait(stage.spans, 1, 35, 50);
	spans_add_io_wait(stage.spans, 1, 70, 75);
	spans_add_io_wait(stage.spans, 9, 0, 1000);
	assert_int_equal(tree_of(0, MS)->span.own.io_wait_ns, 45);
	close_stage();
}

static void allocation_goes_to_the_span_between_two_readings(void **state)
{
	(void)state;
	open_stage(0);
	put(RING_HEAP_USED, 1000, 0);
	enter(1, 0, 0);
	put(RING_HEAP_USED, 1000, 2 * MS);
	enter(2, 1, 2 * MS);
	put(RING_HEAP_USED, 1000 + MIB / RING_HEAP_UNIT_BYTES, 3 * MS);
	put(RING_SWITCH, 0, 3 * MS);

	const struct span_node *nodes = tree_of(0, 4 * MS);

	assert_int_equal(nodes[0].span.own.allocated_bytes, 0);
	assert_in_range(nodes[0].total.allocated_bytes, MIB - KIB, MIB + KIB);
	close_stage();
}

static void what_readings_add_to_the_total_is_taken_out(void **state)
{
	struct heap_event heap = { .allocated_bytes = UINT64_C(20000) * RING_HEAP_UNIT_BYTES };

	(void)state;
	open_stage(0);
	put(RING_HEAP_ALLOCATED, 5000, 0);
	put(RING_HEAP_USED, 1000, 0);
	enter(1, 0, 0);
	put(RING_HEAP_ALLOCATED, 5000 + 100 + 6000, 1 * MS);
	put(RING_HEAP_USED, 1000 + 100, 1 * MS);
	collect_until(2 * MS, US);
	put(RING_HEAP_ALLOCATED, 11100 + 900 + 6000, 3 * MS);
	put(RING_HEAP_USED, 500, 3 * MS);
	put(RING_SWITCH, 0, 3 * MS);
	assert_in_range(tree_of(0, 4 * MS)->total.allocated_bytes / RING_HEAP_UNIT_BYTES, 999,
			1000);
	spans_correct_heap(stage.spans, &heap);
	assert_int_equal(heap.allocated_bytes / RING_HEAP_UNIT_BYTES, 20000 - 2 * 6000);
	close_stage();
}

static void only_ids_and_names_are_kept(void **state)
{
	(void)state;
	open_stage(0);
	span_stage_put(&stage, RING_TRACE, 1, 0, 0, "GET",
		       "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01");
	span_stage_put(&stage, RING_END, 1, 0, 0, "GET /\xff?token=1", NULL);
	span_stage_put(&stage, RING_TRACE, 2, 0, 0, NULL, NULL);
	span_stage_play(&stage, MS, NULL);
	assert_string_equal(trace_id(traces[0]), "4bf92f3577b34da6a3ce929d0e0e4736");
	assert_string_equal(trace_name(traces[0]), "GET /\uFFFD");
	assert_null(trace_id(traces[1]));
	close_stage();
}

static void strays_are_counted_and_charged_to_nobody(void **state)
{
	(void)state;
	open_stage(0);
	enter(1, 0, 0);
	enter(2, 1, 1 * MS);
	enter(3, 99, 2 * MS);
	enter(4, 3, 5 * MS);
	put(RING_END, 1, 9 * MS);

	const struct span_node *nodes = tree_of(0, 10 * MS);

	assert_int_equal(tree.nodes.cnt, 2);
	assert_about(nodes[0].total.cpu_ns, 2 * MS);
	assert_true(nodes[1].span.unfinished && !nodes[0].span.unfinished);
	trace_release(traces[0]);
	put(RING_SWITCH, 2, 11 * MS);
	span_stage_play(&stage, 12 * MS, NULL);
	assert_int_equal(spans_current_id(stage.spans), 0);
	close_stage();
	assert_int_equal(collector.counts.started_cnt, 4);
	assert_int_equal(collector.counts.orphan_cnt, 2);
	assert_int_equal(collector.counts.unfinished_cnt, 1);
}

static void a_full_trace_charges_further_spans_to_their_parent(void **state)
{
	(void)state;
	open_stage(0);
	enter(1, 0, 0);
	for (uint32_t number = 2; number <= TRACE_SPANS_MAX + 500; number++) {
		enter(number, 1, US * 10 * number);
		put(RING_END, number, US * 10 * number + 5 * US);
	}
	assert_about(tree_of(0, 20 * MS)->total.cpu_ns, 20 * MS);
	assert_int_equal(tree.nodes.cnt, TRACE_SPANS_MAX);
	close_stage();
	assert_int_equal(collector.counts.over_limit_cnt, 500);
}

static void traces_that_never_end_are_given_up(void **state)
{
	(void)state;
	open_stage(0);
	releases_at_end = true;
	for (uint32_t number = 1; number <= TRACES_MAX + 100; number++)
		enter(number, 0, number);
	span_stage_play(&stage, MS, NULL);
	assert_int_equal(started_cnt, TRACES_MAX + 100);
	assert_int_equal(ended_cnt, 100);
	close_stage();
	assert_int_equal(collector.counts.unfinished_cnt, TRACES_MAX + 100);
}

static void an_overrun_is_a_loss(void **state)
{
	(void)state;
	open_stage(0);
	enter(1, 0, 0);
	span_stage_play(&stage, MS, NULL);
	for (uint32_t i = 0; i <= RING_SLOT_CNT; i++)
		put(RING_SWITCH, i % 2, 2 * MS);
	span_feed_refresh(stage.feed);
	enter(2, 0, 30 * MS);

	const struct span_node *root = tree_of(0, 40 * MS);

	assert_true(root->span.incomplete);
	assert_about(root->total.cpu_ns, MS);
	assert_false(tree_of(1, 40 * MS)->span.incomplete);
	close_stage();
	assert_int_equal(collector.counts.lost_slot_cnt, RING_SLOT_CNT + 1);
}

static void a_leave_that_is_taken_back_loses_nothing(void **state)
{
	(void)state;
	open_stage(0);
	enter(1, 0, 0);
	put(RING_LEAVE, 0, 500 * MS);
	span_feed_refresh(stage.feed);
	stage.header->head--;
	enter(2, 1, 600 * MS);
	assert_about(tree_of(0, 700 * MS)->total.cpu_ns, 700 * MS);
	assert_int_equal(tree.nodes.cnt, 2);
	close_stage();
}

/* Spans are numbered from 1, the roots first. */
struct model {
	uint32_t parents[RANDOM_SPANS + 1], cnt, running;
	struct span_cost totals[RANDOM_SPANS + 1];
	uint64_t now_ns;
};

static void take_random_step(struct seeded *random, struct model *model)
{
	uint64_t cpu_ns = (1 + seeded_below(random, 50)) * US;
	uint64_t wait_ns = seeded_below(random, 3) * 20 * US, gc_ns = seeded_below(random, 2) * US;

	if (model->cnt < RANDOM_SPANS && (model->cnt < RANDOM_TRACES || !seeded_below(random, 8))) {
		model->running = ++model->cnt;
		if (model->cnt > RANDOM_TRACES)
			model->parents[model->cnt] = 1 + seeded_below(random, model->cnt - 1);
		enter(model->cnt, model->parents[model->cnt], model->now_ns);
	} else {
		model->running = seeded_below(random, model->cnt + 1);
		put(RING_SWITCH, model->running, model->now_ns);
	}
	model->now_ns += cpu_ns + wait_ns;
	sleep_until(model->now_ns, wait_ns, CALL_FILE_LOCK);
	model->now_ns += gc_ns;
	collect_until(model->now_ns, gc_ns);
	for (uint32_t number = model->running; number; number = model->parents[number]) {
		model->totals[number].cpu_ns += cpu_ns;
		model->totals[number].lock_wait_ns += wait_ns;
		model->totals[number].gc_ns += gc_ns;
	}
}

static void assert_as_modelled(const struct model *model, uint32_t root)
{
	uint32_t path[RANDOM_SPANS + 1] = { 0 };

	assert_int_equal(tree.nodes.items[0].span.id, root);
	array_for_each(node, &tree.nodes) {
		const struct span_cost *total = &model->totals[node->span.id];

		assert_int_equal(path[node->depth], model->parents[node->span.id]);
		path[node->depth + 1] = node->span.id;
		assert_about(node->total.cpu_ns, total->cpu_ns);
		assert_about(node->total.lock_wait_ns, total->lock_wait_ns);
		assert_about(node->total.gc_ns, total->gc_ns);
	}
}

/* The head starts near the end of the buffer and of its own range, so both wrap. */
static void interleaved_traces_add_up_as_in_a_model(void **state)
{
	(void)state;
	for (uint64_t seed = 1; seed <= 8; seed++) {
		struct seeded random = { seed };
		struct model model = { 0 };
		size_t span_cnt = 0;

		open_stage(UINT32_MAX - seeded_below(&random, 100));
		for (size_t step = 0; step < RANDOM_STEPS; step++)
			take_random_step(&random, &model);
		for (uint32_t root = 1; root <= RANDOM_TRACES; root++) {
			tree_of(root - 1, model.now_ns);
			assert_as_modelled(&model, root);
			span_cnt += tree.nodes.cnt;
		}
		assert_int_equal(span_cnt, RANDOM_SPANS);
		close_stage();
	}
}

static void forged_spans_make_a_bounded_forest(void **state)
{
	struct event event = { .kind = EVENT_SPAN, .context_id = 1, .span.name = "x" };

	(void)state;
	collector = (struct span_collector){ 0 };
	span_collector_accept(&collector, &event);
	event.context_id = 2;
	event.span.own.cpu_ns = UINT64_MAX;
	for (uint32_t i = 0; i < SPAN_TREE_MAX + 3; i++) {
		event.span.id = 1 + i % 2;
		event.span.parent_id = 2 - i % 2;
		span_collector_accept(&collector, &event);
	}
	tree = span_collector_take(&collector, &event);
	assert_int_equal(tree.omitted_cnt, 3);
	assert_int_equal(tree.nodes.items[0].span.parent_id, 0);
	assert_int_equal(tree.nodes.items[SPAN_TREE_MAX - 1].depth, SPAN_TREE_MAX - 1);
	assert_true(tree.nodes.items[0].total.cpu_ns >= tree.nodes.items[0].span.own.cpu_ns);
	span_tree_release(&tree);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(waits_and_pauses_are_not_cpu),
		cmocka_unit_test(overlapping_operations_are_waited_for_once),
		cmocka_unit_test(a_span_waits_no_longer_than_it_lasts),
		cmocka_unit_test(allocation_goes_to_the_span_between_two_readings),
		cmocka_unit_test(what_readings_add_to_the_total_is_taken_out),
		cmocka_unit_test(only_ids_and_names_are_kept),
		cmocka_unit_test(strays_are_counted_and_charged_to_nobody),
		cmocka_unit_test(a_full_trace_charges_further_spans_to_their_parent),
		cmocka_unit_test(traces_that_never_end_are_given_up),
		cmocka_unit_test(an_overrun_is_a_loss),
		cmocka_unit_test(a_leave_that_is_taken_back_loses_nothing),
		cmocka_unit_test(interleaved_traces_add_up_as_in_a_model),
		cmocka_unit_test(forged_spans_make_a_bounded_forest),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
