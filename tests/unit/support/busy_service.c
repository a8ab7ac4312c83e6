#include "tests/unit/support/busy_service.h"

#include <stdio.h>

#include "core/clock.h"
#include "core/memory.h"
#include "tests/unit/support/seeded.h"

#define START_NS (1000 * NS_PER_S)
#define WALL_START_NS (UINT64_C(1798214400) * NS_PER_S)
#define TICK_NS (10 * NS_PER_MS)
#define READING_INTERVAL_NS (250 * NS_PER_MS)
#define THRESHOLD_MS 50
#define DEPTH 40
/* Like a framework, the outer frames are the same in all stacks. */
#define SHARED_DEPTH 24
#define ROUTE_DEPTH 32
#define ROUTE_CNT 50

struct player {
	const struct busy_service *service;
	struct event_sink sink;
	struct seeded random;
	const struct frame **functions, *frames[DEPTH];
	uint64_t now_ns, read_ns, turn;
	struct counter_event counter;
	struct heap_event heap;
};

static void play(const struct player *player, struct event event)
{
	event.time_ns = player->now_ns;
	event.pid = BUSY_SERVICE_PID;
	if (event.kind != EVENT_COUNTER || event.counter.source == SOURCE_THREAD)
		event.tid = BUSY_SERVICE_PID;
	event_send(&player->sink, &event);
}

static const struct frame *make_function(struct catalog *catalog, unsigned int index)
{
	char name[32], url[64];
	bool own = index % 4 == 0;

	snprintf(name, sizeof(name), "handleStep%u", index);
	snprintf(url, sizeof(url), "/srv/shop/%s/module%u.js", own ? "src" : "node_modules/kit/lib",
		 index / 16);
	return catalog_frame(catalog, &(struct frame){ .origin = own ? ORIGIN_APP : ORIGIN_PACKAGE,
						       .name = name,
						       .url = url,
						       .at = { index % 16 * 20 + 3, 5 },
						       .defined_at = { index % 16 * 20 + 1, 1 } });
}

static struct activity some_activity(struct player *player)
{
	uint64_t limit = seeded_below(&player->random, player->service->stack_cnt) + 1;
	uint64_t which = seeded_below(&player->random, seeded_below(&player->random, limit) + 1);
	struct seeded path = { 1 };

	for (size_t depth = 0; depth < DEPTH; depth++) {
		if (depth == SHARED_DEPTH || depth == ROUTE_DEPTH)
			path.state += (depth == SHARED_DEPTH ? which % ROUTE_CNT : which) + 1;
		player->frames[DEPTH - 1 - depth] =
			player->functions[seeded_below(&path, player->service->function_cnt)];
	}
	return (struct activity){ .stack = { player->frames, DEPTH } };
}

static void read_counters(struct player *player)
{
	uint64_t elapsed_ns = player->now_ns - player->read_ns;
	struct histogram lengths = { 0 };

	player->read_ns = player->now_ns;
	player->counter.cpu_ns += elapsed_ns / 2 + seeded_below(&player->random, elapsed_ns / 2);
	player->counter.run_queue_ns += seeded_below(&player->random, elapsed_ns / 20);
	player->counter.minor_faults += seeded_below(&player->random, 5000);
	player->counter.written_bytes += seeded_below(&player->random, MIB);
	player->counter.rss_bytes = 300 * MIB + seeded_below(&player->random, 50 * MIB);
	player->heap.used_bytes = 100 * MIB + seeded_below(&player->random, 50 * MIB);
	player->heap.allocated_bytes += seeded_below(&player->random, 50 * MIB);
	for (enum resource_source source = SOURCE_THREAD; source <= SOURCE_PROCESS; source++) {
		player->counter.source = source;
		play(player, (struct event){ EVENT_COUNTER, .counter = player->counter });
	}
	histogram_add(&lengths, NS_PER_MS, 200);
	play(player, (struct event){ EVENT_HEAP, .heap = player->heap });
	play(player, (struct event){ EVENT_INTERVAL,
				     .interval = { elapsed_ns * 9 / 10, 200, TICK_NS, &lengths } });
}

static void tick(struct player *player, uint64_t cpu_ns, uint64_t turn_cpu_ns)
{
	player->now_ns += cpu_ns;
	play(player, (struct event){ EVENT_SAMPLE, .sample = { player->turn, cpu_ns, turn_cpu_ns,
							       some_activity(player) } });
	if (player->now_ns >= player->read_ns + READING_INTERVAL_NS)
		read_counters(player);
}

static void stall(struct player *player)
{
	struct stall_event event = { ++player->turn, player->now_ns, .state = STALL_ENDED };
	struct wait_event wait = { player->turn, TICK_NS, .activity = some_activity(player) };

	wait.activity.call = (struct system_call){ CALL_READ, "read", 20, DESCRIPTOR_FILE, NULL };
	player->now_ns += wait.duration_ns;
	play(player, (struct event){ EVENT_WAIT, .wait = wait });
	for (uint64_t left_ms = THRESHOLD_MS + seeded_below(&player->random, 200); left_ms;
	     left_ms--)
		tick(player, NS_PER_MS, NS_PER_MS);
	play(player, (struct event){ EVENT_GC, .gc = { player->turn, TICK_NS, GC_SCAVENGE } });
	play(player, (struct event){ EVENT_STALL, .stall = event });
}

void busy_service_run(const struct busy_service *service, struct catalog *catalog,
		      struct event_sink sink)
{
	struct player player = { service,
				 sink,
				 { 1 },
				 .now_ns = START_NS,
				 .read_ns = START_NS,
				 .counter.has_cpu = true };

	player.functions = must_calloc(service->function_cnt, sizeof(const struct frame *));
	for (unsigned int i = 0; i < service->function_cnt; i++)
		player.functions[i] = make_function(catalog, i);
	play(&player,
	     (struct event){ EVENT_RUN, .run = { .engine = "ebpf",
						 .wall_ns = WALL_START_NS,
						 .threshold_ns = THRESHOLD_MS * NS_PER_MS } });
	play(&player,
	     (struct event){ EVENT_PROCESS, .process = { "22.24.0", .title = "node server.js" } });
	play(&player, (struct event){ EVENT_LOOP, .loop = { LOOP_MAIN, true } });
	for (uint64_t second = 1; second <= service->seconds; second++) {
		stall(&player);
		while (player.now_ns < START_NS + second * NS_PER_S) {
			player.turn++;
			tick(&player, TICK_NS, NS_PER_MS / 2);
		}
	}
	free(player.functions);
}
