/* One loop whose events a test scripts, with a threshold of 50 ms. */
#pragma once

#include "core/catalog.h"
#include "tests/unit/support/unit.h"
#include "userspace/analysis/analysis.h"

#define PID 100
#define STACK(...)                                                \
	((struct stack){ (const struct frame *[]){ __VA_ARGS__ }, \
			 sizeof((const struct frame *[]){ __VA_ARGS__ }) / sizeof(void *) })

static struct {
	struct catalog *catalog;
	struct analysis *analysis;
	struct report *report;
	uint64_t now_ns, turn, turn_start_ns;
} run;

static inline void emit(struct event event)
{
	event.time_ns = run.now_ns;
	event.pid = event.tid = PID;
	analysis_accept(run.analysis, &event);
}

static inline int begin(void **state)
{
	(void)state;
	run.catalog = catalog_new();
	run.analysis = analysis_new((struct stall_listener){ 0 });
	run.now_ns = run.turn_start_ns = NS_PER_S;
	run.turn = 2;
	emit((struct event){ EVENT_RUN, .run = { "ebpf", .threshold_ns = 50 * NS_PER_MS } });
	emit((struct event){ EVENT_PROCESS, .process.title = "node" });
	emit((struct event){ EVENT_LOOP, .loop.exact_gc = true });
	return 0;
}

static inline int end(void **state)
{
	(void)state;
	report_free(run.report);
	catalog_free(run.catalog);
	return 0;
}

static inline const struct frame *script(enum frame_origin origin, const char *name,
					 const char *url, uint32_t line)
{
	return catalog_frame(run.catalog,
			     &(struct frame){ FRAME_JS, origin, name, url, .at = { line, 1 },
					      .package = origin == ORIGIN_PACKAGE ? "lib" : NULL });
}

static inline const struct frame *app(const char *name, uint32_t line)
{
	return script(ORIGIN_APP, name, "/app/main.js", line);
}

static inline const struct frame *native(const char *name)
{
	return catalog_frame(run.catalog,
			     &(struct frame){ FRAME_NATIVE, ORIGIN_RUNTIME, .name = name });
}

static inline void compute(unsigned int ms, struct activity activity)
{
	activity.call.fd = -1;
	for (unsigned int i = 0; i < ms; i++) {
		run.now_ns += NS_PER_MS;
		emit((struct event){ EVENT_SAMPLE,
				     .sample = { run.turn, NS_PER_MS, NS_PER_MS, activity } });
	}
}

static inline void compute_in(unsigned int ms, struct stack stack)
{
	compute(ms, (struct activity){ .stack = stack });
}

static inline void wait_for(unsigned int ms, enum wait_reason reason, struct activity activity)
{
	run.now_ns += ms * NS_PER_MS;
	emit((struct event){ EVENT_WAIT,
			     .wait = { run.turn, ms * NS_PER_MS, reason, NULL, activity } });
}

static inline void end_turn(enum stall_state state)
{
	if (run.now_ns >= run.turn_start_ns + 50 * NS_PER_MS)
		emit((struct event){ EVENT_STALL,
				     .stall = { run.turn, run.turn_start_ns, state } });
	run.turn++;
	run.turn_start_ns = run.now_ns;
}

static inline const struct stall *only_stall(enum stall_state state)
{
	end_turn(state);
	run.report = analysis_finish(run.analysis);
	assert_int_equal(run.report->stalls.cnt, 1);
	return run.report->stalls.items;
}

static inline const struct blame *expect(enum cause cause, const struct frame *culprit)
{
	const struct blame *blame = &only_stall(STALL_ENDED)->blame;

	assert_string_equal(cause_names[blame->cause], cause_names[cause]);
	assert_ptr_equal(blame->culprit, culprit);
	return blame;
}

static inline const struct frame *in_package(const char *name)
{
	return script(ORIGIN_PACKAGE, name, "/app/node_modules/lib/index.js", 1);
}

#define with_run(name) cmocka_unit_test_setup_teardown(name, begin, end)
