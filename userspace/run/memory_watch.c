#include "userspace/run/memory_watch.h"

#include "core/hash.h"
#include "userspace/analysis/memory/memory_analysis.h"
#include "userspace/run/auto_census.h"

#define LOOK_NS (10 * NS_PER_S)
/* The rest after each look is twice the one before. */
#define FIRST_REST_NS (50 * NS_PER_S)
#define REST_MAX_NS (600 * NS_PER_S)
#define GC_WINDOW_NS NS_PER_S
/* The probes cost a saturated service a few percent. A healthy one may well collect for a tenth. */
#define PROBED_GC_PERCENT 25

struct look_schedule {
	uint64_t next_ns, rest_ns;
};

struct loop_watch {
	UT_hash_handle hh;
	pid_t tid;
	struct look_schedule for_gc, for_growth; /* apart, so that neither hides the other */
	uint64_t window_start_ns, window_gc_ns;
	uint64_t turn, turn_gc_ns;
	struct census_history censuses;
};

void memory_watch_release(struct memory_watch *watch)
{
	hash_free_all(watch->loops, free);
}

static void look_if_rested(const struct memory_watch *watch, struct look_schedule *schedule,
			   const struct event *event)
{
	uint64_t now_ns = clock_now_ns();

	if (now_ns < schedule->next_ns)
		return;
	schedule->rest_ns = MIN(MAX(2 * schedule->rest_ns, FIRST_REST_NS), REST_MAX_NS);
	schedule->next_ns = now_ns + LOOK_NS + schedule->rest_ns;
	tracker_look_closer(watch->tracker, event->pid, event->tid, now_ns + LOOK_NS);
}

/* Whether the pauses lately amount to a stall, or to much of the loop's time. */
static bool adds_up_to_pressure(const struct memory_watch *watch, struct loop_watch *loop,
				const struct event *event)
{
	if (event->time_ns >= loop->window_start_ns + GC_WINDOW_NS) {
		loop->window_start_ns = event->time_ns;
		loop->window_gc_ns = 0;
	}
	if (event->gc.turn != loop->turn)
		loop->turn_gc_ns = 0;
	loop->turn = event->gc.turn;
	loop->turn_gc_ns += event->gc.duration_ns;
	loop->window_gc_ns += event->gc.duration_ns;
	return loop->turn_gc_ns >= watch->threshold_ns ||
	       percent_of(loop->window_gc_ns, GC_WINDOW_NS) > PROBED_GC_PERCENT;
}

static void weigh_growth(const struct memory_watch *watch, struct loop_watch *loop,
			 const struct analysis *analysis, const struct event *event)
{
	const struct process_memory *process =
		memory_analysis_find(analysis_memory(analysis), event->pid);
	const struct loop_memory *memory =
		process ? process_memory_loop(process, event->tid) : NULL;

	if (!memory)
		return;

	struct loop_trends trends = loop_memory_first_signs(process, memory);
	const struct memory_trend *worst = loop_trends_worst(&trends);

	if (!worst)
		return;
	look_if_rested(watch, &loop->for_growth, event);
	/* The line is worth most from the same seconds as the holder. */
	if (watch->census && auto_census_consider(watch->census, &loop->censuses, worst, event))
		tracker_look_closer(watch->tracker, event->pid, event->tid,
				    clock_now_ns() + LOOK_NS);
}

static void accept_of_loop(struct memory_watch *watch, struct loop_watch *loop,
			   const struct analysis *analysis, const struct event *event)
{
	if (event->kind == EVENT_LOOP_END) {
		HASH_DEL(watch->loops, loop);
		free(loop);
	} else if (event->kind == EVENT_FOOTPRINT) {
		weigh_growth(watch, loop, analysis, event);
	} else if (event->kind == EVENT_GC ? adds_up_to_pressure(watch, loop, event)
					   : event->stall.turn == loop->turn &&
						     loop->turn_gc_ns >= watch->threshold_ns / 2) {
		look_if_rested(watch, &loop->for_gc, event);
	}
}

void memory_watch_accept(struct memory_watch *watch, const struct analysis *analysis,
			 const struct event *event)
{
	struct loop_watch *loop;

	if (event->kind == EVENT_RUN)
		watch->threshold_ns = event->run.threshold_ns;
	if (!watch->tracker)
		return;
	if (event->kind == EVENT_LOOP && watch->looks_always) {
		tracker_look_closer(watch->tracker, event->pid, event->tid, UINT64_MAX);
	} else if (event->kind == EVENT_LOOP) {
		loop = must_new(struct loop_watch, .tid = event->tid);
		HASH_ADD_INT(watch->loops, tid, loop);
	} else if (event->kind == EVENT_LOOP_END || event->kind == EVENT_FOOTPRINT ||
		   event->kind == EVENT_GC || event->kind == EVENT_STALL) {
		loop = hash_find(watch->loops, tid, event->tid);
		if (loop)
			accept_of_loop(watch, loop, analysis, event);
	}
}
