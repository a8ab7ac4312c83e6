/* A run with one stall is recorded, loses events and is damaged. It must never look well. */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "core/catalog.h"
#include "core/clock.h"
#include "core/file.h"
#include "tests/unit/support/sandbox.h"
#include "tests/unit/support/seeded.h"
#include "tests/unit/support/stall_rule.h"
#include "tests/unit/support/synthetic_run.h"
#include "tests/unit/support/unit.h"
#include "userspace/analysis/compare/comparison.h"
#include "userspace/report/json/digest.h"
#include "userspace/run/replay.h"

#define ROUND_CNT 300
#define TICK_NS (100 * NS_PER_MS)
#define TICKS_PER_S 10
#define STALL_TICKS 3
#define LIMIT_MS 250

enum outage {
	OUTAGE_NONE,
	OUTAGE_FULL_BUFFER, /* the loss is counted in each batch */
	OUTAGE_SUSPENDED, /* nothing is sent until it is over, and then the count */
	OUTAGE_NOT_LOOKING, /* likewise, and then its length */
	OUTAGE_NEWER_EVENTS, /* its stalls are of a kind that this version does not know */
	OUTAGE_CNT,
};

/* All in ticks. The shards begin at 0, 15, 30 and 60 s. */
struct script {
	uint64_t length, stall_start; /* 0: there is no stall */
	enum outage outage;
	uint64_t outage_start, outage_end;
	uint64_t retain_ns;
};

struct player {
	const struct script *script;
	struct recorder *recorder;
	uint64_t tick, stall_cnt, lost_cnt;
};

static uint64_t time_of(uint64_t tick)
{
	return SYNTHETIC_START_NS + tick * TICK_NS;
}

static bool is_out(const struct player *player)
{
	const struct script *script = player->script;

	return script->outage && player->tick > script->outage_start &&
	       player->tick < script->outage_end;
}

static void send(struct player *player, struct event event)
{
	event.time_ns = time_of(player->tick);
	if (event.kind != EVENT_RUN && event.kind != EVENT_WATERMARK)
		event.pid = event.tid = SYNTHETIC_PID;
	player->stall_cnt |= event.kind == EVENT_STALL;
	recorder_accept(player->recorder, &event, player->stall_cnt);
}

static void send_or_lose(struct player *player, struct event event)
{
	if (is_out(player) && player->script->outage != OUTAGE_NEWER_EVENTS) {
		player->lost_cnt++;
		return;
	}
	if (is_out(player) && event.kind == EVENT_STALL)
		event.stall.state = 100;
	send(player, event);
}

static void play_loop(struct player *player)
{
	static const struct frame hog = { FRAME_JS, ORIGIN_APP, "hog", "/app/shop.js",
					  .at = { 7, 3 } };
	static const struct frame *const frames[] = { &hog };
	uint64_t start = player->script->stall_start, end = start + STALL_TICKS;
	struct histogram lengths = { 0 };

	if (start && player->tick > start && player->tick <= end) {
		send_or_lose(
			player,
			(struct event){
				EVENT_SAMPLE,
				.sample = { 1, TICK_NS, TICK_NS, { .stack = { frames, 1 } } } });
		send_or_lose(player, (struct event){ EVENT_STALL,
						     .stall = { 1, time_of(start),
								.state = player->tick < end
										 ? STALL_ONGOING
										 : STALL_ENDED } });
		return;
	}
	histogram_add(&lengths, NS_PER_MS, 1);
	send_or_lose(player, (struct event){ EVENT_INTERVAL,
					     .interval = { NS_PER_MS, 1, NS_PER_MS, &lengths } });
}

static void end_batch(struct player *player)
{
	const struct script *script = player->script;
	uint64_t outage_ns = (script->outage_end - script->outage_start) * TICK_NS;

	if (is_out(player) &&
	    (script->outage == OUTAGE_SUSPENDED || script->outage == OUTAGE_NOT_LOOKING))
		return;
	if (player->lost_cnt && script->outage == OUTAGE_NOT_LOOKING)
		send(player,
		     (struct event){ EVENT_BLIND, .blind = { BLIND_ENGINE_GAP, outage_ns } });
	else if (player->lost_cnt)
		send(player, (struct event){ EVENT_LOSS, .lost_cnt = player->lost_cnt });
	player->lost_cnt = 0;
	send(player, (struct event){ .kind = EVENT_WATERMARK });
	assert_true(recorder_advance(player->recorder, time_of(player->tick),
				     SYNTHETIC_WALL_NS + player->tick * TICK_NS));
}

/* Gives the folder's path, which the caller frees. */
static char *record(struct sandbox *sandbox, struct script script)
{
	static unsigned int folder_cnt;
	char *path = must_format("%s/%u", sandbox->root, folder_cnt++);
	struct player player = { .script = &script };
	struct diag d;

	assert_int_equal(
		recorder_open(&(struct record_options){ path, .retain_ns = script.retain_ns },
			      &player.recorder, &d),
		0);
	send(&player, (struct event){ EVENT_RUN, .run = { "ebpf", SYNTHETIC_WALL_NS,
							  .threshold_ns = 50 * NS_PER_MS } });
	send(&player, (struct event){ EVENT_PROCESS, .process = { .title = "shop" } });
	send(&player, (struct event){ EVENT_LOOP, .loop = { LOOP_MAIN, true } });
	while (player.tick++ < script.length) {
		play_loop(&player);
		end_batch(&player);
	}
	assert_int_equal(recorder_close(player.recorder, &d), 0);
	return path;
}

struct verdicts {
	struct replay *replay;
	struct report *report; /* NULL: it was refused */
	struct digest digest;
	int gate;
};

static struct verdicts judge(const char *path, struct replay_options options)
{
	struct timeline *timeline = timeline_new();
	struct verdicts out = { .gate = EXIT_ERROR };
	FILE *console = stderr;
	struct diag d;

	options.tap = timeline_sink(timeline);
	if (!replay_open(path, &out.replay, &d) &&
	    !replay_run(out.replay, &options, &out.report, &d)) {
		stderr = fopen("/dev/null", "w");
		out.gate = stall_rule_status(out.report, LIMIT_MS);
		fclose(stderr);
		stderr = console;
		digest_of_run(out.report, timeline, path, &out.digest, &d);
	}
	timeline_free(timeline);
	return out;
}

static void release(struct verdicts verdicts)
{
	digest_release(&verdicts.digest);
	report_free(verdicts.report);
	replay_free(verdicts.replay);
}

static int open_folder(const char *path)
{
	return open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

static void remove_shard(const char *path, uint64_t sequence)
{
	int fd = open_folder(path);

	assert_int_equal(unlinkat(fd, shard_name(sequence).text, 0), 0);
	close(fd);
}

enum damage {
	DAMAGE_REMOVE,
	DAMAGE_SWAP,
	DAMAGE_FOREIGN,
	DAMAGE_CUT,
	DAMAGE_FLIP,
	DAMAGE_ZERO,
	DAMAGE_CNT,
};

static void damage_bytes(struct seeded *random, enum damage damage, char *bytes, size_t *sz)
{
	size_t at = seeded_below(random, *sz);

	if (damage == DAMAGE_CUT)
		*sz = seeded_below(random, 8) ? at : 0;
	else if (damage == DAMAGE_FLIP)
		bytes[at] = (char)(bytes[at] ^ 1 << seeded_below(random, 8));
	else if (damage == DAMAGE_ZERO)
		memset(bytes + at, 0, seeded_below(random, *sz - at) + 1);
}

static void damage_one(struct seeded *random, int dir_fd, const sequence_list *sequences,
		       enum damage damage, int foreign_fd)
{
	struct shard_name name = shard_name(sequences->items[seeded_below(random, sequences->cnt)]);
	struct shard_name other =
		shard_name(sequences->items[seeded_below(random, sequences->cnt)]);
	size_t sz = 0;
	char *bytes =
		file_read_at(damage == DAMAGE_FOREIGN ? foreign_fd : dir_fd, name.text, MIB, &sz);

	if (damage == DAMAGE_REMOVE) {
		unlinkat(dir_fd, name.text, 0);
	} else if (damage == DAMAGE_SWAP) {
		renameat2(dir_fd, name.text, dir_fd, other.text, RENAME_EXCHANGE);
	} else if (bytes && sz) {
		int fd = openat(dir_fd, name.text, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

		damage_bytes(random, damage, bytes, &sz);
		assert_int_equal(write(fd, bytes, sz), sz);
		close(fd);
	}
	free(bytes);
}

static size_t readable_cnt(int dir_fd, const sequence_list *sequences)
{
	struct shard shard;
	size_t cnt = 0;

	array_for_each(sequence, sequences)
		cnt += !shard_describe(dir_fd, *sequence, &shard);
	return cnt;
}

static void damage_some(struct seeded *random, const char *path, size_t cnt, int foreign_fd)
{
	int dir_fd = open_folder(path);
	sequence_list sequences = { 0 };

	assert_int_equal(recording_list(dir_fd, &sequences), 0);
	while (cnt--) {
		enum damage damage = seeded_below(random, DAMAGE_CNT);

		/* With no other shard of its own left, the folder is simply another recording. */
		if (damage == DAMAGE_FOREIGN && (cnt || readable_cnt(dir_fd, &sequences) < 2))
			damage = DAMAGE_CUT;
		damage_one(random, dir_fd, &sequences, damage, foreign_fd);
	}
	array_free(&sequences);
	close(dir_fd);
}

static struct script draw_script(struct seeded *random)
{
	struct script script = { .length = 100 + seeded_below(random, 600) };

	script.stall_start = 1 + seeded_below(random, script.length - STALL_TICKS - 1);
	if (seeded_below(random, 2))
		return script;
	script.outage = 1 + seeded_below(random, OUTAGE_CNT - 1);
	script.outage_start = saturating_sub(script.stall_start + 2, seeded_below(random, 50));
	script.outage_end = script.outage_start + 2 + seeded_below(random, 200);
	script.outage_end = MIN(script.outage_end, script.length);
	return script;
}

struct range_text {
	char from[32], to[32];
};

/* Whatever is asked for holds the whole stall. */
static struct replay_options draw_options(struct seeded *random, const struct script *script,
					  struct range_text *text)
{
	uint64_t from = saturating_sub(script->stall_start, seeded_below(random, 60));
	uint64_t to = script->stall_start + STALL_TICKS + seeded_below(random, 60);
	uint64_t ways = seeded_next(random);

	snprintf(text->from, sizeof(text->from), "%.0fms", ns_to_ms(from * TICK_NS));
	snprintf(text->to, sizeof(text->to), "%.0fms", ns_to_ms(to * TICK_NS));
	return (struct replay_options){ ways & 1 ? text->from : NULL, ways & 2 ? text->to : NULL,
					ways & 4 ? SYNTHETIC_PID : 0, .long_sz = ways & 8 ? 1 : 0 };
}

static bool looks_better(const struct digest *before, const struct digest *after)
{
	struct comparison comparison = comparison_make(before, after);
	bool better = comparison.outcome == CHANGE_BETTER;

	array_for_each(pattern, &comparison.patterns)
		better |= pattern->change == CHANGE_GONE;
	comparison_release(&comparison);
	return better;
}

static void no_harm_hides_a_stall(void **state)
{
	char *foreign = record(*state, (struct script){ .length = 1300 });
	int foreign_fd = open_folder(foreign);
	struct seeded random = { 13 };
	size_t hidden_cnt = 0;

	for (int round = 0; round < ROUND_CNT; round++) {
		struct script script = draw_script(&random);
		struct range_text text;
		struct replay_options options = draw_options(&random, &script, &text);
		char *path = record(*state, (struct script){ script.length,
							     .stall_start = script.stall_start });
		struct verdicts whole = judge(path, options);

		if (script.outage) {
			free(path);
			path = record(*state, script);
		}
		damage_some(&random, path, seeded_below(&random, 3) + !script.outage, foreign_fd);

		struct verdicts harmed = judge(path, options);

		assert_int_equal(whole.gate, EXIT_STALLED);
		assert_int_equal(whole.report->quality.blind_ns, 0);
		if (harmed.gate == EXIT_DONE ||
		    (harmed.report && report_state(harmed.report) == STATE_HEALTHY) ||
		    (harmed.digest.label && looks_better(&whole.digest, &harmed.digest)))
			fail_msg("round %d looks well, with a gate of %d", round, harmed.gate);
		hidden_cnt += harmed.gate == EXIT_UNSURE;
		release(harmed);
		release(whole);
		free(path);
	}
	assert_true(hidden_cnt > ROUND_CNT / 4);
	close(foreign_fd);
	free(foreign);
}

static void assert_blind_ms(const char *path, struct replay_options options, uint64_t expected_ms)
{
	struct verdicts got = judge(path, options);

	assert_int_equal(got.report->quality.blind_ns / NS_PER_MS, expected_ms);
	assert_int_equal(report_state(got.report), expected_ms ? STATE_UNSURE : STATE_HEALTHY);
	assert_int_equal(got.gate, expected_ms ? EXIT_UNSURE : EXIT_DONE);
	release(got);
}

static void only_what_was_asked_for_is_blind(void **state)
{
	char *path = record(*state,
			    (struct script){ 700, 0, OUTAGE_NOT_LOOKING, 400, .outage_end = 500 });

	assert_blind_ms(path, (struct replay_options){ 0 }, 10000);
	assert_blind_ms(path, (struct replay_options){ .long_sz = 1 }, 10000);
	assert_blind_ms(path, (struct replay_options){ "35s", .to = "42s" }, 2000);
	assert_blind_ms(path, (struct replay_options){ .from = "47s" }, 3000);
	assert_blind_ms(path, (struct replay_options){ .from = "50s" }, 0);
	assert_blind_ms(path, (struct replay_options){ .to = "39s" }, 0);
	remove_shard(path, 1);
	assert_blind_ms(path, (struct replay_options){ .to = "39s" }, 15100);
	assert_blind_ms(path, (struct replay_options){ "10s", .to = "39s" }, 5100);
	assert_blind_ms(path, (struct replay_options){ "15101ms", .to = "39s" }, 0);
	free(path);
}

static void a_loss_is_as_long_in_summaries(void **state)
{
	char *path =
		record(*state, (struct script){ 700, 0, OUTAGE_SUSPENDED, 400, .outage_end = 410 });

	assert_blind_ms(path, (struct replay_options){ 0 }, 1000);
	assert_blind_ms(path, (struct replay_options){ .long_sz = 1 }, 1000);
	free(path);
}

static void a_dropped_shard_is_told_from_a_deleted_one(void **state)
{
	char *path = record(*state, (struct script){ 400, .retain_ns = 16 * NS_PER_S });
	struct verdicts all = judge(path, (struct replay_options){ 0 });
	struct verdicts late = judge(path, (struct replay_options){ .from = "30s" });

	assert_int_equal(report_state(all.report), STATE_HEALTHY);
	assert_in_range(all.report->dropped_before_ns, time_of(210), time_of(240));
	assert_int_equal(all.report->dropped_before_ns, all.report->start_ns);
	assert_int_equal(late.report->dropped_before_ns, 0);
	remove_shard(path, all.replay->recording.shards.items[0].shard.sequence);
	release(late);
	release(all);
	all = judge(path, (struct replay_options){ 0 });
	assert_int_equal(all.gate, EXIT_UNSURE);
	release(all);
	free(path);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		sandbox_test(no_harm_hides_a_stall),
		sandbox_test(only_what_was_asked_for_is_blind),
		sandbox_test(a_loss_is_as_long_in_summaries),
		sandbox_test(a_dropped_shard_is_told_from_a_deleted_one),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
