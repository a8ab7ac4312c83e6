#include <math.h>

#include "core/clock.h"
#include "tests/unit/support/busy_service.h"
#include "tests/unit/support/unit.h"
#include "userspace/analysis/timeline/timeline.h"

#define PID BUSY_SERVICE_PID
#define START_NS NS_PER_S

/* A timeline, and what it was told. */
struct witness {
	struct catalog *catalog;
	struct timeline *timeline;
	uint64_t cpu_ns, off_cpu_ns, stalled_ns, app_leaf_ns;
	size_t most_slices, most_nodes;
};

static void hear(void *context, const struct event *event)
{
	struct witness *witness = context;
	struct event_sink sink = timeline_sink(witness->timeline);

	event_send(&sink, event);
	if (event->kind == EVENT_SAMPLE) {
		witness->cpu_ns += event->sample.cpu_ns;
		if (event->sample.activity.stack.frames[0]->origin == ORIGIN_APP)
			witness->app_leaf_ns += event->sample.cpu_ns;
	} else if (event->kind == EVENT_WAIT) {
		witness->off_cpu_ns += event->wait.duration_ns;
	} else if (event->kind == EVENT_STALL) {
		witness->stalled_ns += event->time_ns - event->stall.start_ns;
	}
	witness->most_slices = MAX(witness->most_slices, witness->timeline->slices.cnt);
	witness->most_nodes = MAX(witness->most_nodes, witness->timeline->tree.nodes.cnt);
}

static int setup(void **state)
{
	struct witness *witness = *state = must_calloc(1, sizeof(*witness));

	witness->catalog = catalog_new();
	witness->timeline = timeline_new();
	return 0;
}

static int teardown(void **state)
{
	struct witness *witness = *state;

	timeline_free(witness->timeline);
	catalog_free(witness->catalog);
	free(witness);
	return 0;
}

static void watch(struct witness *witness, struct busy_service service, size_t slices_max)
{
	busy_service_run(&service, witness->catalog, (struct event_sink){ hear, witness });
	timeline_settle(witness->timeline, slices_max);
}

static void assert_totals(const struct witness *witness)
{
	uint64_t ns[2] = { 0 }, previous_ns = 0;

	array_for_each(slice, &witness->timeline->slices) {
		ns[slice->off_cpu] += slice->duration_ns;
		assert_true(slice->end_ns >= previous_ns);
		assert_in_range(slice->node, 1, witness->timeline->tree.nodes.cnt - 1);
		previous_ns = slice->end_ns;
	}
	assert_int_equal(ns[false], witness->cpu_ns);
	assert_int_equal(ns[true], witness->off_cpu_ns);
}

static uint64_t time_in_stalls_ns(const struct timeline *timeline)
{
	uint64_t ns = 0;

	array_for_each(slice, &timeline->slices)
		ns += slice->stall_ns ? slice->duration_ns : 0;
	return ns;
}

static void a_short_run_is_kept_whole(void **state)
{
	struct witness *witness = *state;

	watch(witness, (struct busy_service){ 5, 100, 100 }, TIMELINE_SLICES_MAX);
	assert_int_equal(witness->timeline->grain_ns, 0);
	assert_int_equal(time_in_stalls_ns(witness->timeline), witness->stalled_ns);
	assert_totals(witness);
}

static void thinning_keeps_totals_stalls_and_shares(void **state)
{
	struct witness *witness = *state;
	const struct timeline *timeline = witness->timeline;
	uint64_t app_leaf_ns = 0;
	size_t in_stall_cnt = 0;

	watch(witness, (struct busy_service){ 500, 100, 100 }, 8000);
	assert_in_range(witness->most_slices, TIMELINE_SLICES_MAX / 2, TIMELINE_SLICES_MAX);
	assert_in_range(timeline->slices.cnt, 2000, 8000);
	assert_totals(witness);
	assert_int_equal(time_in_stalls_ns(timeline), witness->stalled_ns);
	array_for_each(slice, &timeline->slices) {
		in_stall_cnt += slice->stall_ns != 0;
		if (call_tree_frame(&timeline->tree, slice->node)->origin == ORIGIN_APP)
			app_leaf_ns += slice->duration_ns;
	}
	/* Stalls are a sixth of the time. */
	assert_true(in_stall_cnt > timeline->slices.cnt / 3);
	assert_in_range(app_leaf_ns, witness->app_leaf_ns * 85 / 100,
			witness->app_leaf_ns * 115 / 100);
}

static void endless_new_stacks_stay_bounded(void **state)
{
	struct witness *witness = *state;

	watch(witness, (struct busy_service){ 200, 5000, 1000000000 }, TIMELINE_SLICES_MAX);
	assert_true(witness->timeline->grain_ns > 0);
	assert_in_range(witness->most_nodes, TIMELINE_NODES_MAX / 2, TIMELINE_NODES_MAX);
	assert_totals(witness);
}

static void asking_for_too_few_slices_ends(void **state)
{
	watch(*state, (struct busy_service){ 3, 100, 100 }, 1);
	assert_totals(*state);
}

static void tell(struct witness *witness, uint64_t ms, pid_t tid, struct event event)
{
	event.time_ns = START_NS + ms * NS_PER_MS;
	event.pid = PID;
	event.tid = tid;
	hear(witness, &event);
}

static void assert_lane(const struct lanes *lanes, size_t index, enum lane_metric metric,
			double value)
{
	const struct resource_lane *lane = &lanes->list.items[index];

	assert_int_equal(lane->metric, metric);
	assert_in_range(lane->steps.cnt, 1, 4096);
	for (size_t step = 0; step < lane->steps.cnt; step++)
		assert_true(fabs(lanes_value(lanes, lane, step) - value) < value / 1000);
	assert_true(isnan(lanes_value(lanes, lane, lane->steps.cnt)));
}

static void counters_become_rates_however_long_the_run(void **state)
{
	const struct lanes *lanes = &((struct witness *)*state)->timeline->lanes;

	tell(*state, 0, 0, (struct event){ .kind = EVENT_RUN });
	for (uint64_t ms = 0; ms < 1000000; ms += 250) {
		struct counter_event process = { SOURCE_PROCESS, .rss_bytes = MIB,
						 .cpu_ns = NS_PER_S + ms * NS_PER_MS / 2 };
		struct counter_event pool = { SOURCE_THREAD, .written_bytes = ms,
					      .role = THREAD_POOL };

		tell(*state, ms, 0, (struct event){ EVENT_COUNTER, .counter = process });
		for (pid_t tid = PID + 1; tid <= PID + 4; tid++)
			tell(*state, ms, tid, (struct event){ EVENT_COUNTER, .counter = pool });
	}
	assert_true(lanes->doublings > 0);
	assert_int_equal(lanes->list.cnt, 3);
	assert_lane(lanes, 0, LANE_CPU, 50);
	assert_lane(lanes, 1, LANE_RSS, MIB);
	assert_lane(lanes, 2, LANE_WRITTEN, 4000);
	assert_int_equal(lanes->list.items[2].owner.role, THREAD_POOL);
}

static void workers_do_not_crowd_out_main_loops(void **state)
{
	const struct timeline *timeline = ((struct witness *)*state)->timeline;

	for (pid_t tid = PID + 1; tid < PID + 1000; tid++)
		tell(*state, 0, tid, (struct event){ EVENT_LOOP, .loop = { .role = LOOP_WORKER } });
	tell(*state, 0, PID, (struct event){ EVENT_LOOP, .loop = { .role = LOOP_MAIN } });
	assert_int_equal(timeline->loops.items[timeline->loops.cnt - 1].id.tid, PID);
	assert_int_equal(timeline->loops.cnt + timeline->omitted_loop_cnt, 1000);
}

static void workers_leave_lanes_for_what_a_process_does_later(void **state)
{
	struct lanes lanes = { 0 };

	(void)state;
	for (uint64_t second = 1; second <= 2; second++) {
		struct event event = { .kind = EVENT_COUNTER,
				       .time_ns = second * NS_PER_S,
				       .pid = PID };

		event.counter = (struct counter_event){ SOURCE_THREAD, .cpu_ns = second,
							.role = THREAD_WORKER };
		for (event.tid = PID + 1; event.tid < PID + 1000; event.tid++)
			lanes_add_reading(&lanes, &event, true);
		event.tid = 0;
		event.counter = (struct counter_event){ SOURCE_PROCESS, .major_faults = second };
		lanes_add_reading(&lanes, &event, false);
	}
	assert_true(lanes.is_full);
	assert_int_equal(lanes.list.items[lanes.list.cnt - 1].metric, LANE_MAJOR_FAULTS);
	lanes_release(&lanes);
}

static void time_that_was_not_seen_is_known(void **state)
{
	struct witness *witness = *state;
	const struct timeline *timeline = witness->timeline;
	const struct event events[] = {
		{ EVENT_LOOP, 100, .pid = PID, .tid = PID },
		{ EVENT_OWN_PAUSE, 150, PID, PID, .own_pause = { 20, "starting the profiler" } },
		{ EVENT_SAMPLE, 160, .pid = PID, .tid = PID },
		{ EVENT_OWN_PAUSE, 200, PID, PID, .own_pause = { 20, "a later pause" } },
		{ EVENT_BLIND, 400, PID, PID, .blind = { BLIND_ENGINE_GAP, 100 } },
		{ EVENT_BLIND, 500, PID, PID, .blind = { BLIND_ENGINE_GAP, 100 } },
		{ EVENT_BLIND, 600, PID + 1, .blind = { BLIND_UNWATCHED, 500 } },
		{ EVENT_LOOP_END, 700, .pid = PID, .tid = PID },
	};

	for (size_t i = 0; i < ARRAY_SIZE(events); i++)
		timeline_sink(witness->timeline).accept(witness->timeline, &events[i]);
	assert_int_equal(timeline->loops.items[0].start_ns, 150);
	assert_int_equal(timeline->loops.items[0].end_ns, 700);
	assert_int_equal(timeline->gaps.cnt, 1);
	assert_int_equal(timeline->gaps.items[0].start_ns, 300);
	assert_int_equal(timeline->gaps.items[0].end_ns, 500);
}

#define timeline_test(test) cmocka_unit_test_setup_teardown(test, setup, teardown)

int main(void)
{
	const struct CMUnitTest tests[] = {
		timeline_test(a_short_run_is_kept_whole),
		timeline_test(thinning_keeps_totals_stalls_and_shares),
		timeline_test(endless_new_stacks_stay_bounded),
		timeline_test(asking_for_too_few_slices_ends),
		timeline_test(counters_become_rates_however_long_the_run),
		timeline_test(workers_do_not_crowd_out_main_loops),
		timeline_test(time_that_was_not_seen_is_known),
		cmocka_unit_test(workers_leave_lanes_for_what_a_process_does_later),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
