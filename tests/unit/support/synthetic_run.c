#include "tests/unit/support/synthetic_run.h"

#include "core/catalog.h"
#include "core/clock.h"
#include "tests/unit/support/seeded.h"
#include "tests/unit/support/unit.h"
#include "userspace/analysis/analysis.h"

#define TICK_NS (10 * NS_PER_MS)
#define TICKS_PER_S 100
#define TICKS_PER_BATCH 10
#define STALL_EVERY_TICKS 500
#define STALL_FIRST_TICK 485
#define STALL_TICKS 30
#define WORKER_FIRST_TICK 800
#define WORKER_LAST_TICK 2000
#define AFTERSHOCK_TICKS 4

struct run {
	struct analysis *analysis;
	struct recorder *recorder;
	struct seeded random;
	uint64_t tick, now_ns, turn;
	uint64_t stall_start_ns; /* 0: the main loop is in none */
	bool is_resonant;
	uint64_t pause_tick; /* of a resonant run's latest collection */
};

static const struct frame *script(const char *name, uint32_t line)
{
	static struct catalog *catalog;

	if (!catalog)
		catalog = catalog_new();
	return catalog_frame(catalog, &(struct frame){ FRAME_JS, ORIGIN_APP, name, "/app/shop.js",
						       .at = { line, 3 }, .defined_at = { 1, 1 },
						       .source_text = "work();" });
}

static void send(struct run *run, pid_t tid, struct event event)
{
	event.time_ns = run->now_ns;
	event.pid = event.kind == EVENT_RUN || event.kind == EVENT_WATERMARK ? 0 : SYNTHETIC_PID;
	event.tid = tid;
	analysis_accept(run->analysis, &event);
	recorder_accept(run->recorder, &event, analysis_stall_cnt(run->analysis));
}

static void send_sample(struct run *run, pid_t tid, const struct frame *leaf, uint32_t line)
{
	const struct frame *frames[] = { leaf, script("handle", line) };
	uint64_t ns = TICK_NS - seeded_below(&run->random, NS_PER_MS);

	send(run, tid,
	     (struct event){ EVENT_SAMPLE,
			     .sample = { run->turn, ns, ns, { .stack = { frames, 2 } } } });
}

static void send_ordinary_turn(struct run *run)
{
	static const char *const names[] = { "route", "route", "route", "route", "price", "log" };
	struct seeded *random = &run->random;

	run->turn++;
	send_sample(run, SYNTHETIC_PID, script(names[seeded_below(random, ARRAY_SIZE(names))], 7),
		    (uint32_t)seeded_below(random, 2000) + 1);
	if (run->tick % 7 == 0)
		send(run, SYNTHETIC_PID,
		     (struct event){ EVENT_GC, .gc = { run->turn, seeded_below(random, NS_PER_MS),
						       GC_SCAVENGE } });
	if (run->tick > WORKER_FIRST_TICK && run->tick < WORKER_LAST_TICK && run->tick % 5 == 0)
		send_sample(run, SYNTHETIC_WORKER, script("resize", 40), 9);
}

static void send_read(struct run *run)
{
	const struct frame *frames[] = { script("load", 21) };
	struct activity read = { .stack = { frames, 1 },
				 .call = { CALL_READ, "read", 17, DESCRIPTOR_FILE, "/data/a" } };

	send(run, SYNTHETIC_PID,
	     (struct event){ EVENT_WAIT, .wait = { run->turn, TICK_NS, .activity = read } });
}

static void send_resonant_turn(struct run *run)
{
	run->turn++;
	if (run->tick <= run->pause_tick + AFTERSHOCK_TICKS) {
		send_read(run);
	} else if (seeded_below(&run->random, TICKS_PER_S) == 0) {
		run->pause_tick = run->tick;
		send(run, SYNTHETIC_PID,
		     (struct event){ EVENT_GC, .gc = { run->turn, TICK_NS, GC_MARK_COMPACT } });
	} else {
		send_sample(run, SYNTHETIC_PID, script("route", 7), 1);
	}
}

static void send_piece_of_stall(struct run *run)
{
	static const struct frame parser = { FRAME_NATIVE, ORIGIN_RUNTIME,
					     .name = "v8::internal::JsonParser::ParseJson" };

	if ((run->tick - STALL_FIRST_TICK) / STALL_EVERY_TICKS % 2 == 0)
		send_sample(run, SYNTHETIC_PID, &parser, 12);
	else
		send_read(run);
}

static void send_stall(struct run *run, enum stall_state state)
{
	send(run, SYNTHETIC_PID,
	     (struct event){ EVENT_STALL,
			     .stall = { run->turn, run->stall_start_ns, .state = state } });
}

static void end_batch(struct run *run)
{
	struct histogram lengths = { 0 };

	histogram_add(&lengths, seeded_below(&run->random, TICK_NS), TICKS_PER_BATCH);
	if (run->stall_start_ns && run->now_ns >= run->stall_start_ns + 50 * NS_PER_MS)
		send_stall(run, STALL_ONGOING);
	send(run, SYNTHETIC_PID,
	     (struct event){ EVENT_INTERVAL,
			     .interval = { 9 * TICK_NS, TICKS_PER_BATCH, TICK_NS, &lengths } });
	send(run, SYNTHETIC_PID,
	     (struct event){ EVENT_HEAP, .heap = { MIB + run->tick, 64 * MIB, run->tick * KIB } });
	send(run, 0,
	     (struct event){ EVENT_COUNTER, .counter = { SOURCE_PROCESS, .has_cpu = true,
							 .cpu_ns = run->tick * TICK_NS / 2,
							 .rss_bytes = 80 * MIB + run->tick } });
	send(run, 0, (struct event){ .kind = EVENT_WATERMARK });
	assert_true(recorder_advance(run->recorder, run->now_ns,
				     run->now_ns - SYNTHETIC_START_NS + SYNTHETIC_WALL_NS));
}

static void tick(struct run *run)
{
	run->tick++;
	run->now_ns += TICK_NS;
	if (run->tick == WORKER_FIRST_TICK)
		send(run, SYNTHETIC_WORKER,
		     (struct event){ EVENT_LOOP, .loop = { LOOP_WORKER, true } });
	if (run->tick == WORKER_LAST_TICK)
		send(run, SYNTHETIC_WORKER, (struct event){ .kind = EVENT_LOOP_END });
	if (run->stall_start_ns)
		send_piece_of_stall(run);
	else if (run->is_resonant)
		send_resonant_turn(run);
	else
		send_ordinary_turn(run);
	if (run->now_ns == run->stall_start_ns + STALL_TICKS * TICK_NS) {
		send_stall(run, STALL_ENDED);
		run->stall_start_ns = 0;
	} else if (run->tick % STALL_EVERY_TICKS == STALL_FIRST_TICK) {
		run->turn++;
		run->stall_start_ns = run->now_ns;
	}
	if (run->tick % TICKS_PER_BATCH == 0)
		end_batch(run);
}

static struct report *record(const struct record_options *options, unsigned int seconds,
			     bool is_resonant)
{
	struct run run = { analysis_new((struct stall_listener){ 0 }), .random = { 1 },
			   .now_ns = SYNTHETIC_START_NS, .is_resonant = is_resonant };
	struct diag d;

	assert_int_equal(recorder_open(options, &run.recorder, &d), 0);
	send(&run, 0,
	     (struct event){ EVENT_RUN,
			     .run = { "ebpf", SYNTHETIC_WALL_NS, .threshold_ns = 50 * NS_PER_MS,
				      .host = "web-1" } });
	send(&run, 0, (struct event){ EVENT_PROCESS, .process = { "22.0.0", .title = "shop" } });
	send(&run, SYNTHETIC_PID, (struct event){ EVENT_LOOP, .loop = { LOOP_MAIN, true } });
	while (run.tick < (uint64_t)seconds * TICKS_PER_S)
		tick(&run);
	assert_int_equal(recorder_close(run.recorder, &d), 0);
	return analysis_finish(run.analysis);
}

struct report *synthetic_run(const struct record_options *options, unsigned int seconds)
{
	return record(options, seconds, false);
}

struct report *synthetic_resonant_run(const struct record_options *options, unsigned int seconds)
{
	return record(options, seconds, true);
}
