/* The one loop behind a live run, `record` and `agent`: it waits, drains and adopts processes. */
#pragma once

#include "userspace/run/family.h"
#include "userspace/run/startup.h"

/* For what may end at any moment: a stall that was going on at the attach, or a short script. */
#define RUN_EARLY_DRAIN_NS (5 * NS_PER_MS)

/* What a command asks of the loop. */
struct run_plan {
	uint64_t duration_ns; /* 0: no end */
	int stop_fd; /* the run ends when it is readable */
	/* Called before the first step and after each. The run ends when it returns false. */
	bool (*between_steps)(void *context);
	uint64_t period_ns; /* between calls of the next; 0: it is never called */
	void (*on_period)(void *context);
	void *context;
};

/* Its owner fills it in. It owns the engines, the tracker, the family and the startup. */
struct run_loop {
	struct engine *engine; /* the one that finds the stalls */
	struct engine *lag_probe; /* the inspector beside another engine; may be NULL */
	struct tracker *tracker; /* for an engine with ENGINE_TAKES_PROCESSES */
	struct family *family; /* NULL unless new processes are looked for */
	struct startup *startup; /* NULL unless a program has only just been started */
	/* Optional. Runs before new processes are adopted. The run ends when it returns false. */
	bool (*after_drain)(void *context);
	void *context;
	uint64_t adoption_limit_ns; /* the most that one step spends on attaches; 0: no limit */
	const struct event_sink *gap_sink; /* hears when children may have been missed; optional */
	bool is_adopting; /* processes that were found still wait for their attach */
	uint64_t next_drain_ns;
};

/* Sets malloc() up for processes that come and go. Call it before the first is adopted. */
void run_loop_expect_many_processes(void);
/* Returns whether the run ended because every target did. */
bool run_loop_run(struct run_loop *loop, const struct run_plan *plan);
/* Drains until little is left behind, for a report in the middle of a run. */
void run_loop_catch_up(struct run_loop *loop);
size_t run_loop_process_cnt(const struct run_loop *loop);
/* Sends the blind time in which loopscope was too late to see a child. Each step does this. */
void run_loop_send_gap(const struct run_loop *loop);
/* Sends the last events, up to `end_ns`, and detaches. Only an inspector stays connected. */
void run_loop_stop(struct run_loop *loop, uint64_t end_ns);
/* Lets go of everything. May be called twice. */
void run_loop_release(struct run_loop *loop);
