/* One report on the made-up recordings of a service: its processes, restarts, hosts and boots. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/text.h"
#include "core/text_stream.h"
#include "tests/unit/support/sandbox.h"
#include "tests/unit/support/synthetic_run.h"
#include "tests/unit/support/unit.h"
#include "userspace/cli/saved_run.h"
#include "userspace/recording/agent_folder.h"
#include "userspace/report/render.h"
#include "userspace/run/replay.h"

#define STALL_NS (300 * NS_PER_MS)
#define S(seconds) ((uint64_t)(seconds)*NS_PER_S)
/* The hosts' first boot was this long before SYNTHETIC_WALL_NS. */
#define UPTIME_S 1000

/* A recording. Its times are whole seconds from SYNTHETIC_WALL_NS on; zeroes are defaults. */
struct life {
	pid_t pid;
	int from, to;
	int stall_at; /* 0: it has no stall */
	int born, boot; /* 0: as the recording began; the first boot */
	int signal; /* that ends it; 0: it outlives the recording */
	bool is_stuck; /* its stall does not end */
	const char *service, *host, *url, *function;
	unsigned int request_ms, threshold_ms;
	int outage_at; /* the second in which its requests fail */
	const char *trace_id; /* of the stall's request */
	int loss_at;
	const char *slow_query;
	bool leaks;
	int retain_s;
};

struct player {
	const struct life *life;
	struct recorder *recorder;
	struct catalog *catalog;
	int second;
};

static uint64_t clock_at(const struct life *life, int second)
{
	return S(second - (life->boot ?: -UPTIME_S));
}

static void send(struct player *player, bool is_own, struct event event)
{
	const struct life *life = player->life;

	event.time_ns = event.time_ns ?: clock_at(life, player->second);
	if (is_own) {
		event.pid = life->pid;
		event.process_start_ticks =
			clock_at(life, life->born ?: life->from) / (NS_PER_S / 100);
	}
	if (is_own && event.kind != EVENT_PROCESS && event.kind != EVENT_PROCESS_EXIT &&
	    event.kind != EVENT_COUNTER)
		event.tid = life->pid;
	recorder_accept(player->recorder, &event,
			life->stall_at && player->second >= life->stall_at);
}

static void play_stall(struct player *player)
{
	const struct life *life = player->life;
	uint64_t start_ns = clock_at(life, player->second) - STALL_NS;
	const struct frame *frame = catalog_frame(
		player->catalog, &(struct frame){ FRAME_JS, ORIGIN_APP, life->function ?: "score",
						  life->url ?: "/app/shop.js", .at = { 7, 3 },
						  .defined_at = { life->function ? 20 : 5, 1 },
						  .source_text = "rank();" });

	send(player, true,
	     (struct event){ EVENT_SAMPLE,
			     .sample = { 1, STALL_NS, STALL_NS, { .stack = { &frame, 1 } } } });
	send(player, true,
	     (struct event){ EVENT_STALL,
			     .stall = { 1, start_ns, life->is_stuck ? STALL_ONGOING : STALL_ENDED,
					.started_before_attach = life->is_stuck } });
	if (life->trace_id)
		send(player, true,
		     (struct event){ EVENT_REQUEST, .context_id = 1,
				     .request = { { life->trace_id, "GET", "/cart", "/cart" },
						  .start_ns = start_ns,
						  .duration_ns = STALL_NS,
						  .stalls_from_ns = start_ns,
						  .stalls_until_ns = start_ns + STALL_NS,
						  .status = 200 } });
}

static void play_requests(struct player *player)
{
	const unsigned int cnt = 20;
	uint64_t ns = player->life->request_ms * NS_PER_MS,
		 now_ns = clock_at(player->life, player->second);
	bool fails = player->second == player->life->outage_at ||
		     player->second == player->life->outage_at + 1;
	struct histogram lengths = { 0 };

	fails &= player->life->outage_at != 0;
	histogram_add(&lengths, ns, cnt);
	for (unsigned int i = 0; fails && i < cnt; i++)
		send(player, true,
		     (struct event){ EVENT_REQUEST, .context_id = 2 + i,
				     .request = { { "a", "GET", "/cart", "/cart" },
						  .start_ns = now_ns - ns,
						  .duration_ns = ns,
						  .status = 503 } });
	send(player, true,
	     (struct event){ EVENT_ROUTE, .route = { "GET", "/cart", cnt, fails ? cnt : 0, cnt * ns,
						     ns, &lengths } });
}

static void play_query(struct player *player)
{
	struct histogram lengths = { 0 };

	histogram_add(&lengths, S(1), 1);
	send(player, true,
	     (struct event){ EVENT_CALLS,
			     .calls = { { "postgres", "db:5432", player->life->slow_query,
					  .role = ROLE_QUERY, .is_database = true },
					.cnt = 1,
					.total_ns = S(1),
					.longest_ns = S(1),
					.lengths = &lengths } });
}

static void play_leak(struct player *player)
{
	uint64_t age_s = (uint64_t)(player->second - player->life->from),
		 bytes = (50 + 5 * age_s) * MIB;

	send(player, true,
	     (struct event){ EVENT_FOOTPRINT,
			     .footprint = { .heap_bytes = bytes,
					    .heap_limit_bytes = 4096 * MIB,
					    .full_gc_cnt = age_s,
					    .survived_bytes = bytes,
					    .rss_bytes = bytes + 40 * MIB,
					    .anonymous_bytes = bytes + 10 * MIB } });
}

static void play_second(struct player *player)
{
	const struct life *life = player->life;

	if (player->second == life->stall_at)
		play_stall(player);
	if (life->request_ms)
		play_requests(player);
	if (life->slow_query)
		play_query(player);
	if (life->leaks)
		play_leak(player);
	if (player->second == life->loss_at)
		send(player, false, (struct event){ EVENT_LOSS, .lost_cnt = 5 });
	send(player, false,
	     (struct event){ EVENT_COUNTER,
			     .counter = { SOURCE_HOST, .has_cpu = true, .cpu_cnt = 1,
					  .cpu_ns = clock_at(life, player->second) / 4 } });
	send(player, false, (struct event){ .kind = EVENT_WATERMARK });
	assert_true(recorder_advance(player->recorder, clock_at(life, player->second),
				     SYNTHETIC_WALL_NS + S(player->second)));
}

/* Gives the folder's path, valid until the sandbox's next. */
static const char *record(struct sandbox *sandbox, struct life life)
{
	struct player player = { &life, .catalog = catalog_new(), .second = life.from };
	struct event run = { EVENT_RUN, .run = { "ebpf", SYNTHETIC_WALL_NS + S(life.from),
						 (life.threshold_ms ?: 50) * NS_PER_MS,
						 .host = life.host ?: "web-1" } };
	const char *service = life.service ?: "shop";
	const char *path = sandbox_path(sandbox, agent_folder_name(service, &run, life.pid).text);
	struct diag d;

	assert_int_equal(
		recorder_open(&(struct record_options){ path, .retain_ns = S(life.retain_s) },
			      &player.recorder, &d),
		0);
	send(&player, false, run);
	send(&player, true,
	     (struct event){ EVENT_PROCESS, .process = { .title = "node", .service = service } });
	send(&player, true, (struct event){ EVENT_LOOP, .loop = { LOOP_MAIN, true } });
	while (player.second < life.to) {
		player.second++;
		play_second(&player);
	}
	if (life.signal) {
		send(&player, true, (struct event){ .kind = EVENT_LOOP_END });
		send(&player, true,
		     (struct event){ EVENT_PROCESS_EXIT,
				     .exit = { EXIT_REASON_SIGNAL, (uint32_t)life.signal } });
	}
	assert_int_equal(recorder_close(player.recorder, &d), 0);
	catalog_free(player.catalog);
	return path;
}

#define RECORD(...) record(*state, (struct life){ __VA_ARGS__ })

/* The latest replay, which the next one frees. */
static struct {
	struct replay *replay;
	struct report *report;
	struct diag d;
} latest;

static int forget_latest(void **state)
{
	(void)state;
	report_free(latest.report);
	replay_free(latest.replay);
	memset(&latest, 0, sizeof(latest));
	return 0;
}

static int replay(struct sandbox *sandbox, struct replay_options options)
{
	forget_latest(NULL);
	return replay_open(sandbox->root, &latest.replay, &latest.d)
		       ?: replay_run(latest.replay, &options, &latest.report, &latest.d);
}

static const struct report *report_on(struct sandbox *sandbox, struct replay_options options)
{
	if (replay(sandbox, options))
		fail_msg("%s", latest.d.message);
	return latest.report;
}

#define REPORT(...) report_on(*state, (struct replay_options){ __VA_ARGS__ })
#define ALL .tid = 0

static void assert_has(const char *text, const char *words)
{
	if (!strstr(text, words))
		fail_msg("no '%s' in: %s", words, text);
}

#define assert_refused(words, ...)                                                               \
	do {                                                                                     \
		assert_int_not_equal(replay(*state, (struct replay_options){ __VA_ARGS__ }), 0); \
		assert_has(latest.d.message, words);                                             \
	} while (0)

static void assert_prints(const struct report *report, const char *words)
{
	char *text = NULL;
	size_t sz = 0;
	FILE *stream = must_open_text(&text, &sz);

	text_recorded_report(stream, &(struct text_style){ .width = 400 }, report);
	json_report(stream, report);
	must_close_text(stream);
	assert_has(text, words);
	free(text);
}

static uint64_t wall_ns_of(const struct report *report, uint64_t time_ns)
{
	return report->wall_start_ns + time_ns - report->start_ns;
}

static void one_fault_in_many_processes_is_one_finding(void **state)
{
	for (int i = 0; i < 8; i++)
		RECORD(100 + i, 0, 20, .stall_at = 2 + i, .loss_at = 12,
		       .url = i < 4 ? "/app/v1/shop.js" : "/app/v2/shop.js");
	RECORD(200, 0, 20, .stall_at = 5, .function = "render", .loss_at = 12);

	const struct report *report = REPORT(ALL);

	assert_int_equal(report->targets.cnt, 9);
	assert_int_equal(report->findings.cnt, 2);
	assert_int_equal(report->findings.items[0].process_cnt, 8);
	assert_int_equal(report->findings.items[0].total_ns, 8 * STALL_NS);
	assert_int_equal(report->findings.items[1].process_cnt, 1);
	assert_prints(report, "8 stalls, 2.40 s in total, worst 300 ms, in 8 processes");
	/* All of them have the host's events. */
	assert_int_equal(report->quality.lost_events, 5);
	assert_int_equal(report->quality.blind_ns, S(1));
	assert_int_equal(report->cpu.cnt, 1);
	assert_int_equal(report->cpu.items[0].percent, 25);
	assert_int_equal(report->hot_functions.items[0].self_ns, 4 * STALL_NS);
}

static void a_crash_loop_of_one_pid_keeps_its_processes_apart(void **state)
{
	RECORD(7, 0, 10, .stall_at = 3, .signal = SIGTERM);
	RECORD(7, 30, 40, .stall_at = 33, .signal = SIGABRT);
	RECORD(7, 60, 70, .stall_at = 63);

	const struct report *report = REPORT(ALL);

	assert_int_equal(report_state(report), STATE_CRASHED);
	assert_int_equal(report->loops.cnt, 3);
	array_for_each(loop, &report->loops)
		assert_int_equal(loop->watched_ns, S(10));
	assert_int_equal(report->findings.items[0].process_cnt, 3);
	assert_int_equal(report->duration_ns, S(70));
	assert_int_equal(report->service.covered_ns, S(30));
	assert_int_equal(report->quality.blind_ns, 0);
	assert_prints(report, "Process 7#2 was killed by SIGABRT");
	assert_prints(report, "\"pidReuse\"");
	assert_int_equal(report_state(REPORT(.from = "45s")), STATE_BLOCKED);
	assert_int_equal(report_state(REPORT(.from = "-5s")), STATE_HEALTHY);
}

static void other_boots_and_hosts_line_up_by_wall_time(void **state)
{
	RECORD(7, 0, 10, .stall_at = 3, .signal = SIGTERM);
	RECORD(7, 100, 110, .stall_at = 104, .boot = 90, .signal = SIGTERM, .trace_id = "late");
	RECORD(7, 2, 9, .stall_at = 6, .boot = -500000, .host = "web-2", .signal = SIGTERM);

	const struct report *report = REPORT(ALL);
	const int ends[] = { 3, 6, 104 };

	assert_int_equal(report->stalls.cnt, ARRAY_SIZE(ends));
	assert_null(report->host);
	assert_int_equal(report->cpu.cnt, 0);
	for (size_t i = 0; i < ARRAY_SIZE(ends); i++) {
		assert_int_equal(wall_ns_of(report, report->stalls.items[i].start_ns),
				 SYNTHETIC_WALL_NS + S(ends[i]) - STALL_NS);
		assert_int_equal(report->stalls.items[i].duration_ns, STALL_NS);
	}
	report = REPORT(.from = "2026-12-25T03:00:05Z", .to = "2026-12-25T03:00:08Z");
	assert_int_equal(report->stalls.cnt, 1);
	assert_int_equal(report->duration_ns, S(3));
	report = REPORT(.trace_id = "late");
	assert_int_equal(wall_ns_of(report, report->requests.kept.items[0].start_ns),
			 SYNTHETIC_WALL_NS + S(104) - STALL_NS);
	assert_refused("that range is empty", .from = "20s", .to = "90s");
}

static void a_stall_keeps_its_id_as_recordings_come_and_go(void **state)
{
	RECORD(8, 20, 30, .stall_at = 25, .signal = SIGTERM);

	uint64_t id = REPORT(ALL)->stalls.items[0].id;

	RECORD(7, 0, 10, .stall_at = 3, .signal = SIGTERM);
	assert_int_equal(REPORT(ALL)->stalls.items[1].id, id);

	const struct report *report = REPORT(.stall_id = id);

	assert_int_equal(report->stalls.cnt, 1);
	assert_int_equal(report->stalls.items[0].id, id);
	assert_int_equal(report->findings.items[0].worst_stall_id, id);
	assert_int_equal(report->stalls.items[0].loop.pid, 8);
	assert_refused("holds a stall 1;", .stall_id = 1);
	assert_int_equal(REPORT(.tid = 7)->targets.cnt, 1);
}

static void a_restarted_agent_leaves_one_process_and_blind_time(void **state)
{
	RECORD(7, 0, 10, .born = -50, .stall_at = 3);
	RECORD(7, 14, 30, .born = -50, .stall_at = 20);

	const struct report *report = REPORT(ALL);

	assert_int_equal(report->targets.cnt, 1);
	assert_int_equal(report->loops.cnt, 1);
	assert_int_equal(report->findings.items[0].stall_cnt, 2);
	assert_int_equal(report->findings.items[0].process_cnt, 1);
	assert_int_equal(report->quality.blind_ns, S(4));
	assert_int_equal(report_state(REPORT(.from = "5s", .to = "18s")), STATE_UNSURE);
	assert_int_equal(report_state(REPORT(.from = "12s", .to = "18s")), STATE_UNSURE);
	assert_int_equal(report_state(REPORT(.from = "22s")), STATE_HEALTHY);
}

static void time_in_which_a_process_ran_unrecorded_is_blind(void **state)
{
	/* The first was stuck when its agent stopped; the third ran for long before it was found.
	 */
	RECORD(7, 0, 10, .stall_at = 10, .is_stuck = true);
	RECORD(8, 40, 50, .signal = SIGTERM);
	RECORD(9, 90, 100, .born = 70);

	const struct report *report = REPORT(ALL);

	assert_int_equal(report->quality.blind_ns, S(30 + 20));
	assert_int_equal(report_state(report), STATE_BLOCKED);
	assert_int_equal(report->loops.items[0].watched_ns, S(10));
	assert_int_equal(report_state(REPORT(.from = "40s", .to = "65s")), STATE_HEALTHY);
}

static void a_host_whose_agent_never_came_back_is_blind(void **state)
{
	RECORD(7, 0, 60, .born = -50);
	RECORD(7, 0, 20, .born = -50, .host = "web-2");
	RECORD(7, 0, 10, .born = -50, .host = "web-3", .signal = SIGTERM);
	RECORD(7, 0, 58, .born = -50, .host = "web-4");

	assert_int_equal(REPORT(ALL)->quality.blind_ns, S(40));
	assert_int_equal(report_state(REPORT(.from = "30s")), STATE_UNSURE);
	assert_int_equal(report_state(REPORT(.to = "18s")), STATE_HEALTHY);
}

static void what_two_recordings_hold_counts_once(void **state)
{
	RECORD(7, 0, 20, .born = -50, .stall_at = 12, .trace_id = "twice");
	RECORD(7, 5, 15, .born = -50, .stall_at = 12, .trace_id = "twice");
	RECORD(7, 10, 30, .born = -50, .stall_at = 12, .trace_id = "twice");

	const struct report *report = REPORT(ALL);

	assert_int_equal(report->stalls.cnt, 1);
	assert_int_equal(report->loops.items[0].watched_ns, S(30));
	assert_int_equal(report->quality.blind_ns, 0);
	assert_int_equal(REPORT(.trace_id = "twice")->requests.kept.cnt, 1);
}

static void damage_to_one_recording_makes_only_its_service_unsure(void **state)
{
	RECORD(7, 0, 10, .service = "cart");
	RECORD(8, 0, .to = 10);

	char *shard = must_format("%s/%s", RECORD(9, 0, .to = 10), shard_name(1).text);
	struct stat status;

	assert_int_equal(report_state(REPORT(.service = "shop")), STATE_HEALTHY);
	assert_int_equal(stat(shard, &status), 0);
	for (off_t sz = status.st_size - 1; sz > 0; sz /= 2) {
		assert_int_equal(truncate(shard, sz), 0);
		assert_int_equal(report_state(REPORT(.service = "shop")), STATE_UNSURE);
		assert_has(latest.report->warnings.items[0].text, "Z_9");
	}
	assert_int_equal(report_state(REPORT(.service = "cart")), STATE_HEALTHY);
	free(shard);
}

static void routes_add_up_and_a_short_outage_still_shows(void **state)
{
	RECORD(7, 0, 200, .request_ms = 10);
	RECORD(8, 1, 200, .request_ms = 10, .outage_at = 54);
	RECORD(9, 190, 200, .request_ms = 800, .threshold_ms = 100);

	const struct report *report = REPORT(ALL);
	const struct route_summary *route = report->requests.routes.items;

	assert_int_equal(report->requests.routes.cnt, 1);
	assert_int_equal(route->cnt, 20 * (200 + 199 + 10));
	assert_in_range(route->p95_ns / NS_PER_MS, 8, 12);
	assert_in_range(route->p99_ns / NS_PER_MS, 700, 800);
	assert_int_equal(report->requests.findings.cnt, 1);
	assert_int_equal(report->threshold_ns, 100 * NS_PER_MS);
}

static uint64_t processes_with(const struct report *report, enum cause cause, const char *statement)
{
	array_for_each(finding, &report->findings)
		if (finding->blame.cause == cause &&
		    (!statement ||
		     text_equals(finding->blame.evidence.texts[EVIDENCE_STATEMENT], statement)))
			return finding->process_cnt;
	return 0;
}

static void leaks_and_slow_queries_are_joined_too(void **state)
{
	for (int i = 0; i < 30; i++)
		RECORD(100 + i, 0, 60, .slow_query = i ? "SELECT a" : "SELECT b", .leaks = i < 3);

	const struct report *report = REPORT(ALL);

	assert_int_equal(report->findings.cnt, 3);
	assert_int_equal(processes_with(report, CAUSE_SLOW_QUERY, "SELECT a"), 29);
	assert_int_equal(processes_with(report, CAUSE_SLOW_QUERY, "SELECT b"), 1);
	assert_int_equal(processes_with(report, CAUSE_MEMORY_GROWTH, NULL), 3);
}

static void what_the_budget_dropped_only_shortens_the_report(void **state)
{
	RECORD(7, 0, 200, .born = -50, .retain_s = 60);
	RECORD(8, 0, 200, .born = -50, .retain_s = 60);

	const struct report *report = REPORT(ALL);

	assert_int_equal(report_state(report), STATE_HEALTHY);
	assert_int_equal(report->dropped_before_ns, report->start_ns);
	assert_in_range(report->duration_ns, S(30), S(150));
}

static void several_services_are_listed(void **state)
{
	RECORD(7, 0, 10, .stall_at = 2, .trace_id = "both");
	RECORD(8, 0, .to = 10);
	RECORD(9, 0, 10, .service = "@acme/Cart", .stall_at = 2, .trace_id = "both");
	RECORD(10, 0, 10, .service = "mail", .stall_at = 2, .trace_id = "one");
	assert_refused("holds 3 services; give --service one of: shop (2 recordings), @acme/Cart "
		       "(1), mail (1)",
		       ALL);
	assert_refused("holds no service 'shp'", .service = "shp");
	assert_string_equal(REPORT(.service = " acme-cart ")->service.name, "@acme/Cart");
	assert_int_equal(REPORT(.service = "shop")->targets.cnt, 2);
	assert_string_equal(REPORT(.trace_id = "one")->service.name, "mail");
	assert_refused("give --service", .trace_id = "both");
	assert_refused("none of the 3 services", .trace_id = "none");
	assert_refused("no recording of shop holds a request", .trace_id = "one",
		       .service = "shop");
}

static void time_between_recordings_does_not_dilute_a_comparison(void **state)
{
	const struct sandbox *sandbox = *state;
	struct saved_run before = { .to = "5000s" }, after = { .from = "5000s" };
	struct diag d;

	RECORD(7, 0, 10, .stall_at = 3, .signal = SIGTERM);
	RECORD(8, 6000, 6010, .stall_at = 6003, .signal = SIGTERM);
	RECORD(9, 9000, 9010, .stall_at = 9003, .signal = SIGTERM);
	assert_int_equal(saved_run_load(sandbox->root, &before, &d), 0);
	assert_int_equal(saved_run_load(sandbox->root, &after, &d), 0);
	assert_float_equal(before.digest.metrics[METRIC_STALL_RATE], 6, 0.01);
	assert_float_equal(after.digest.metrics[METRIC_STALL_RATE], 6, 0.01);
	assert_float_equal(after.digest.metrics[METRIC_STALLED_SHARE], 3, 0.01);
	saved_run_release(&before);
	saved_run_release(&after);
}

static void of_very_many_recordings_the_latest_are_read(void **state)
{
	const int cnt = 502;

	for (int i = 0; i < cnt; i++)
		RECORD(1, 3 * i, 3 * i + 2, .stall_at = 3 * i + 1, .signal = SIGTERM);

	const struct report *report = REPORT(ALL);

	assert_int_equal(report->loops.cnt, 500);
	assert_int_equal(report->findings.cnt, 1);
	assert_int_equal(report->findings.items[0].process_cnt, 500);
	assert_int_equal(report->omitted.findings, 0);
	assert_true(report->quality.blind_ns);
	assert_prints(report, "only the latest 500 of 502 recordings");
	assert_int_equal(REPORT(.to = "6s")->stalls.cnt, 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		sandbox_test(one_fault_in_many_processes_is_one_finding),
		sandbox_test(a_crash_loop_of_one_pid_keeps_its_processes_apart),
		sandbox_test(other_boots_and_hosts_line_up_by_wall_time),
		sandbox_test(a_stall_keeps_its_id_as_recordings_come_and_go),
		sandbox_test(a_restarted_agent_leaves_one_process_and_blind_time),
		sandbox_test(time_in_which_a_process_ran_unrecorded_is_blind),
		sandbox_test(a_host_whose_agent_never_came_back_is_blind),
		sandbox_test(what_two_recordings_hold_counts_once),
		sandbox_test(damage_to_one_recording_makes_only_its_service_unsure),
		sandbox_test(routes_add_up_and_a_short_outage_still_shows),
		sandbox_test(leaks_and_slow_queries_are_joined_too),
		sandbox_test(what_the_budget_dropped_only_shortens_the_report),
		sandbox_test(several_services_are_listed),
		sandbox_test(time_between_recordings_does_not_dilute_a_comparison),
		sandbox_test(of_very_many_recordings_the_latest_are_read),
	};

	return cmocka_run_group_tests(tests, NULL, forget_latest);
}
