#include "userspace/run/loop.h"

#include <malloc.h>

#include "core/clock.h"
#include "userspace/capture/blind.h"

/* Generated code must be named before it is replaced, or its process dies. */
#define DRAIN_INTERVAL_NS (100 * NS_PER_MS)
#define QUICK_DRAIN_NS (10 * NS_PER_MS)
#define CATCH_UP_DRAINS_MAX 5
#define HELD_UP_NS NS_PER_S
/*
 * Each process gets large tables, of which it touches little. Fresh pages cost nothing until then,
 * and go back with it; left to itself, malloc() would take them from the heap and clear them.
 */
#define FRESH_PAGES_FROM_SZ (256 * KIB)

enum step_result {
	STEP_GOES_ON,
	STEP_STOP_ASKED,
	STEP_TARGETS_GONE,
};

/* A duration of 0 has no end. */
static uint64_t deadline_after(uint64_t duration_ns)
{
	return duration_ns ? clock_now_ns() + duration_ns : UINT64_MAX;
}

/* Returns whether `stop_fd` is readable. */
static bool await_input(const struct run_loop *loop, uint64_t deadline_ns, int stop_fd)
{
	uint64_t wait_ns = saturating_sub(deadline_ns, clock_now_ns());
	struct timespec timeout = { (time_t)(wait_ns / NS_PER_S), (long)(wait_ns % NS_PER_S) };
	poll_list inputs = { 0 };

	poll_list_add(&inputs, stop_fd);
	loop->engine->kind->add_inputs(loop->engine, &inputs);
	if (loop->lag_probe)
		loop->lag_probe->kind->add_inputs(loop->lag_probe, &inputs);
	if (loop->startup)
		poll_list_add(&inputs, startup_fd(loop->startup));

	bool stop = ppoll(inputs.items, inputs.cnt, &timeout, NULL) > 0 && inputs.items[0].revents;

	array_free(&inputs);
	return stop;
}

static void drain(struct run_loop *loop, struct engine *engine)
{
	if (engine_has(engine->kind, ENGINE_TAKES_PROCESSES))
		tracker_update(loop->tracker, false);
	else
		engine->kind->drain(engine, false);
}

static void follow_startup(struct run_loop *loop)
{
	if (!startup_step(loop->startup)) {
		startup_free(loop->startup);
		loop->startup = NULL;
	} else if (startup_needs_quick_drains(loop->startup)) {
		loop->next_drain_ns = clock_now_ns() + RUN_EARLY_DRAIN_NS;
	}
}

/* While loopscope was suspended or starved, a child may have come, stalled and gone. */
void run_loop_send_gap(const struct run_loop *loop)
{
	uint64_t now_ns = clock_now_ns();

	if (loop->gap_sink && now_ns >= loop->next_drain_ns + HELD_UP_NS)
		blind_send_part(loop->gap_sink, (struct event){ .time_ns = now_ns },
				BLIND_ENGINE_GAP, &(uint64_t){ loop->next_drain_ns }, true);
}

size_t run_loop_process_cnt(const struct run_loop *loop)
{
	return engine_has(loop->engine->kind, ENGINE_TAKES_PROCESSES)
		       ? tracker_process_cnt(loop->tracker)
		       : loop->engine->kind->process_cnt(loop->engine);
}

static enum step_result step(struct run_loop *loop, uint64_t deadline_ns, int stop_fd)
{
	if (await_input(loop, loop->is_adopting ? 0 : MIN(deadline_ns, loop->next_drain_ns),
			stop_fd))
		return STEP_STOP_ASKED;
	run_loop_send_gap(loop);
	loop->next_drain_ns = clock_now_ns() + DRAIN_INTERVAL_NS;
	if (loop->lag_probe)
		drain(loop, loop->lag_probe);
	drain(loop, loop->engine);
	loop->next_drain_ns = MIN(loop->engine->early_drain_ns ?: UINT64_MAX, loop->next_drain_ns);
	if (loop->after_drain && !loop->after_drain(loop->context))
		return STEP_STOP_ASKED;
	if (loop->startup)
		follow_startup(loop);
	if (loop->family && !(loop->startup && startup_awaits_process(loop->startup)))
		loop->is_adopting =
			!family_adopt(loop->family, deadline_after(loop->adoption_limit_ns));
	if (run_loop_process_cnt(loop) || (loop->family && family_lives(loop->family)))
		return STEP_GOES_ON;
	return STEP_TARGETS_GONE;
}

void run_loop_expect_many_processes(void)
{
	mallopt(M_MMAP_THRESHOLD, FRESH_PAGES_FROM_SZ);
}

bool run_loop_run(struct run_loop *loop, const struct run_plan *plan)
{
	uint64_t end_ns = deadline_after(plan->duration_ns);
	uint64_t period_end_ns = deadline_after(plan->period_ns);
	enum step_result result = STEP_GOES_ON;

	while (plan->between_steps(plan->context) && result == STEP_GOES_ON) {
		if (clock_now_ns() >= period_end_ns) {
			period_end_ns = deadline_after(plan->period_ns);
			plan->on_period(plan->context);
		}
		if (clock_now_ns() >= end_ns)
			break;
		result = step(loop, MIN(end_ns, period_end_ns), plan->stop_fd);
	}
	return result == STEP_TARGETS_GONE;
}

/* A slow drain, as the first ones are, leaves behind what happened while it ran. */
void run_loop_catch_up(struct run_loop *loop)
{
	for (int i = 0; loop->tracker && i < CATCH_UP_DRAINS_MAX; i++) {
		uint64_t start_ns = clock_now_ns();

		tracker_update(loop->tracker, false);
		if (clock_now_ns() - start_ns < QUICK_DRAIN_NS)
			return;
	}
}

static void detach(struct run_loop *loop)
{
	startup_free(loop->startup);
	family_free(loop->family);
	tracker_free(loop->tracker);
	engine_free(loop->engine);
	*loop = (struct run_loop){ .lag_probe = loop->lag_probe };
}

void run_loop_stop(struct run_loop *loop, uint64_t end_ns)
{
	if (engine_has(loop->engine->kind, ENGINE_TAKES_PROCESSES)) {
		tracker_update(loop->tracker, true);
		detach(loop);
	} else {
		loop->engine->kind->end(loop->engine, end_ns);
	}
	if (loop->lag_probe)
		loop->lag_probe->kind->end(loop->lag_probe, end_ns);
}

void run_loop_release(struct run_loop *loop)
{
	detach(loop);
	engine_free(loop->lag_probe);
	loop->lag_probe = NULL;
}
