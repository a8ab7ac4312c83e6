/* Made-up runs through a recorder, onto the disk, and back. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/file.h"
#include "tests/unit/support/sandbox.h"
#include "tests/unit/support/seeded.h"
#include "tests/unit/support/synthetic_run.h"
#include "tests/unit/support/unit.h"
#include "userspace/recording/marks.h"
#include "userspace/recording/recording.h"
#include "userspace/report/render.h"
#include "userspace/run/replay.h"

/* Its shards begin at about 0, 15, 30 and 60 s, each within a stall but the first. */
#define RUN_S 72

struct replayed {
	struct replay *replay;
	struct report *report;
	struct diag d;
	int err;
};

static struct report *record(struct sandbox *sandbox, unsigned int seconds)
{
	return synthetic_run(&(struct record_options){ .path = sandbox->root }, seconds);
}

static struct replayed replay(const struct sandbox *sandbox, struct replay_options options)
{
	struct replayed out = { 0 };

	out.err = replay_open(sandbox->root, &out.replay, &out.d);
	if (!out.err)
		out.err = replay_run(out.replay, &options, &out.report, &out.d);
	return out;
}

static struct replayed replay_all(const struct sandbox *sandbox)
{
	struct replayed out = replay(sandbox, (struct replay_options){ 0 });

	assert_int_equal(out.err, 0);
	return out;
}

static void release(struct replayed replayed)
{
	report_free(replayed.report);
	replay_free(replayed.replay);
}

static void assert_refused(struct replayed replayed, const char *words)
{
	assert_int_not_equal(replayed.err, 0);
	if (!strstr(replayed.d.message, words))
		fail_msg("\"%s\" does not say \"%s\"", replayed.d.message, words);
	release(replayed);
}

static bool warns(const struct report *report, const char *words)
{
	array_for_each(warning, &report->warnings)
		if (strstr(warning->text, words))
			return true;
	return false;
}

/* The JSON of the report, or else of the stall. */
static char *json_of(const struct report *report, const struct stall *stall)
{
	char *text;
	size_t sz;
	FILE *out = open_memstream(&text, &sz);

	if (report)
		json_report(out, report);
	else
		json_stall_line(out, &(struct wall_anchor){ 0 }, stall);
	fclose(out);
	return text;
}

static void assert_same_text(char *got, char *expected)
{
	assert_string_equal(got, expected);
	free(got);
	free(expected);
}

/* The stalls of `part` are those of `whole` from this id on, to the last detail. */
static void assert_stalls(const struct report *part, const struct report *whole, uint64_t first_id,
			  size_t cnt)
{
	assert_int_equal(part->stalls.cnt, cnt);
	for (size_t i = 0; i < cnt; i++)
		assert_same_text(json_of(NULL, &part->stalls.items[i]),
				 json_of(NULL, &whole->stalls.items[first_id - 1 + i]));
}

static const char *shard_path(struct sandbox *sandbox, uint64_t sequence)
{
	return sandbox_path(sandbox, shard_name(sequence).text);
}

static void overwrite(const char *path, const void *bytes, size_t sz)
{
	FILE *file = fopen(path, "w");

	assert_int_equal(fwrite(bytes, 1, sz, file), sz);
	fclose(file);
}

static void a_replay_gives_the_live_report(void **state)
{
	struct report *live = record(*state, RUN_S);
	struct replayed all = replay_all(*state);

	assert_int_equal(live->stalls.cnt, 14);
	assert_same_text(json_of(all.report, NULL), json_of(live, NULL));
	release(all);
	report_free(live);
}

static void summaries_give_the_same_stalls_and_totals(void **state)
{
	struct report *live = record(*state, 500);
	struct replayed quick = replay(*state, (struct replay_options){ .long_sz = 1 });
	const struct loop_summary *got = quick.report->loops.items, *expected = live->loops.items;

	assert_true(warns(quick.report, "summaries"));
	assert_stalls(quick.report, live, 1, live->stalls.cnt);
	assert_int_equal(quick.report->quality.samples, live->quality.samples);
	assert_int_equal(quick.report->duration_ns, live->duration_ns);
	assert_int_equal(quick.report->cpu.items[0].used_ns, live->cpu.items[0].used_ns);
	assert_int_equal(got->busy_ns, expected->busy_ns);
	assert_int_equal(got->turn_p90_ns, expected->turn_p90_ns);
	assert_int_equal(got->allocated_bytes, expected->allocated_bytes);
	assert_int_equal(got->gc_cnt, expected->gc_cnt);
	assert_int_equal(got->gc_total_ns, expected->gc_total_ns);
	assert_int_equal(got->gc_worst_ns, expected->gc_worst_ns);
	assert_int_equal(live->advisories.cnt, 1);
	assert_int_equal(quick.report->advisories.cnt, 1);
	for (size_t i = 0; i < 3; i++) {
		const struct hot_function *hot = &live->hot_functions.items[i];

		assert_in_range(quick.report->hot_functions.items[i].self_ns,
				hot->self_ns - hot->self_ns / 50, hot->self_ns + hot->self_ns / 50);
	}
	release(quick);
	report_free(live);
}

static void resonance_is_replayed_but_not_sought_in_summaries(void **state)
{
	struct record_options options = { .path = ((struct sandbox *)*state)->root };
	struct report *live = synthetic_resonant_run(&options, RUN_S);
	struct replayed all = replay_all(*state);
	struct replayed quick = replay(*state, (struct replay_options){ .long_sz = 1 });

	assert_true(live->resonances.cnt > 0);
	assert_same_text(json_of(all.report, NULL), json_of(live, NULL));
	assert_int_equal(quick.report->resonances.cnt, 0);
	assert_true(warns(quick.report, "resonance is not looked for"));
	release(quick);
	release(all);
	report_free(live);
}

static void a_range_keeps_the_ids_and_whole_stalls(void **state)
{
	static const struct replay_options ranges[] = {
		{ .from = "30", .to = "45s" },
		{ .from = "-42s", .to = "-27s" },
		{ .from = "2026-12-25T03:00:30Z", .to = "2026-12-25 05:00:45+02:00" },
		{ .from = "03:00:30.0Z", .to = "03:00:45Z" },
	};
	struct report *live = record(*state, RUN_S);

	for (size_t i = 0; i < ARRAY_SIZE(ranges); i++) {
		struct replayed part = replay(*state, ranges[i]);

		assert_stalls(part.report, live, 6, 4);
		assert_int_equal(part.report->wall_start_ns, SYNTHETIC_WALL_NS + 29850 * NS_PER_MS);
		assert_int_equal(part.report->duration_ns, 15300 * NS_PER_MS);
		assert_int_equal(part.report->loops.cnt, 1);
		assert_int_equal(part.report->warnings.cnt, 0);
		release(part);
	}
	report_free(live);
}

static void one_stall_or_thread_can_be_chosen(void **state)
{
	struct report *live = record(*state, RUN_S);
	struct replayed worker = replay(*state, (struct replay_options){ .tid = SYNTHETIC_WORKER });

	for (uint64_t id = 1; id <= live->stalls.cnt; id++) {
		struct replayed one = replay(*state, (struct replay_options){ .stall_id = id });

		assert_stalls(one.report, live, id, 1);
		assert_int_equal(one.report->duration_ns, 300 * NS_PER_MS);
		assert_int_equal(one.report->loops.items[0].turn_cnt, 1);
		release(one);
	}
	assert_int_equal(worker.report->loops.cnt, 1);
	assert_int_equal(worker.report->loops.items[0].watched_ns, 12 * NS_PER_S);
	assert_int_equal(worker.report->stalls.cnt, 0);
	release(worker);
	report_free(live);
}

static void what_is_not_there_is_refused(void **state)
{
	static const struct {
		struct replay_options options;
		const char *words;
	} cases[] = {
		{ { .stall_id = 3 }, "no stall 3" },
		{ { .stall_id = 1, .tid = 1 }, "leave out" },
		{ { .tid = 1 }, "thread 1 has no event loop" },
		{ { .from = "1h" }, "range is empty" },
		{ { .from = "5", .to = "4" }, "range is empty" },
		{ { .from = "04:00Z" }, "range is empty" },
		{ { .to = "2020-01-01" }, "range is empty" },
		{ { .from = "" }, "--from cannot be" },
		{ { .from = "2026-02-30" }, "--from cannot be" },
		{ { .to = "2027-02-29T03:00Z" }, "--to cannot be" },
		{ { .from = "2028-02-29" }, "range is empty" },
		{ { .from = "1e3" }, "--from cannot be" },
		{ { .to = "25:00" }, "--to cannot be" },
		{ { .to = "99999999999d" }, "--to cannot be" },
	};

	assert_refused(replay(*state, (struct replay_options){ 0 }), "no recording");
	report_free(record(*state, 11));
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_refused(replay(*state, cases[i].options), cases[i].words);
}

static void a_newer_format_is_refused(void **state)
{
	struct shard_header header = { SHARD_MAGIC, .version = SHARD_VERSION + 1 };

	report_free(record(*state, 1));
	header.checksum = shard_header_checksum(header);
	overwrite(shard_path(*state, 2), &header, sizeof(header));
	assert_refused(replay(*state, (struct replay_options){ 0 }), "newer");
}

static void a_fifo_or_link_in_a_shards_place_is_not_opened(void **state)
{
	report_free(record(*state, 1));
	assert_int_equal(mkfifo(shard_path(*state, 2), 0600), 0);
	assert_int_equal(symlink("00000001.shard", shard_path(*state, 3)), 0);

	struct replayed all = replay_all(*state);

	assert_true(warns(all.report, "00000003.shard is damaged"));
	release(all);
}

/* The second shard is the damaged one. Stalls 3 and 6 cross its ends. */
static void assert_rest_is_whole(struct sandbox *sandbox, const struct report *live)
{
	struct replayed all = replay_all(sandbox);
	size_t whole_cnt = 0;

	array_for_each(stall, &all.report->stalls) {
		assert_false(stall->ongoing);
		if (stall->id >= 3 && stall->id <= 6)
			continue;
		assert_same_text(json_of(NULL, stall),
				 json_of(NULL, &live->stalls.items[stall->id - 1]));
		whole_cnt++;
	}
	assert_int_equal(whole_cnt, live->stalls.cnt - 4);
	assert_false(all.report->targets.items[0].exited);
	/* Damage to the summary goes unnoticed, as that is not read. */
	assert_int_equal(report_gap(all.report),
			 warns(all.report, "00000002.shard") ? GAP_DAMAGED : GAP_NONE);
	if (!report_gap(all.report))
		assert_same_text(json_of(all.report, NULL), json_of(live, NULL));
	release(all);
}

static void a_damaged_shard_costs_only_itself(void **state)
{
	struct report *live = record(*state, 37);
	struct seeded random = { 4 };
	size_t sz;
	char *sound = file_read_at(AT_FDCWD, shard_path(*state, 2), MIB, &sz);

	for (int round = 0; round < 40; round++) {
		char *bytes = must_copy(sound, sz);

		if (round % 2)
			seeded_damage(&random, bytes, round < 6 ? sizeof(struct shard_header) : sz,
				      2);
		overwrite(shard_path(*state, 2), bytes, round % 2 ? sz : seeded_below(&random, sz));
		assert_rest_is_whole(*state, live);
		free(bytes);
	}
	unlink(shard_path(*state, 2));
	assert_rest_is_whole(*state, live);
	free(sound);
	report_free(live);
}

/* No stall lies between seconds 10.15 and 14.85. */
static void a_quiet_range_with_a_gap_is_not_healthy(void **state)
{
	const struct replay_options to_end = { .from = "11s" };
	struct replayed part;

	report_free(record(*state, 14));
	part = replay(*state, to_end);
	assert_int_equal(report_state(part.report), STATE_HEALTHY);
	release(part);

	struct stat status;

	stat(shard_path(*state, 1), &status);
	assert_int_equal(truncate(shard_path(*state, 1), status.st_size - 1), 0);
	overwrite(shard_path(*state, 2), "no header", sizeof("no header"));
	part = replay(*state, to_end);
	assert_int_equal(part.report->findings.cnt, 0);
	assert_int_equal(report_state(part.report), STATE_UNSURE);

	char *json = json_of(part.report, NULL);

	assert_null(strstr(json, "healthy"));
	assert_non_null(strstr(json, "\"recordingGap\":\"damaged\""));
	free(json);
	release(part);
}

static void a_shard_dropped_during_the_reading_is_not_damage(void **state)
{
	report_free(record(*state, 37));

	struct replayed all = replay_all(*state);
	const struct recording *recording = &all.replay->recording;

	assert_int_equal(mark_move_dropped(recording->dir_fd,
					   recording->shards.items[0].shard.header.recording_id, 0,
					   2),
			 0);
	for (uint64_t sequence = 1; sequence <= 2; sequence++) {
		char *aside = must_format("%s.aside", shard_path(*state, sequence));

		assert_int_equal(rename(shard_path(*state, sequence), aside), 0);
		report_free(all.report);
		assert_int_equal(
			replay_run(all.replay, &(struct replay_options){ 0 }, &all.report, &all.d),
			0);
		assert_true(warns(all.report, "dropped meanwhile"));
		assert_int_equal(report_gap(all.report), sequence == 1 ? GAP_NONE : GAP_DROPPED);
		assert_int_equal(rename(aside, shard_path(*state, sequence)), 0);
		free(aside);
	}
	release(all);
}

static void the_less_is_cut_off_the_more_is_read(void **state)
{
	uint64_t duration_ns = 12 * NS_PER_S;
	struct stat status;

	report_free(record(*state, 12));
	stat(shard_path(*state, 1), &status);
	for (off_t sz = status.st_size - 1; sz > 2000; sz -= 997) {
		assert_int_equal(truncate(shard_path(*state, 1), sz), 0);

		struct replayed all = replay_all(*state);

		assert_true(warns(all.report, "cut short"));
		assert_in_range(all.report->duration_ns, saturating_sub(duration_ns, NS_PER_S),
				duration_ns);
		duration_ns = all.report->duration_ns;
		release(all);
	}
}

static uint64_t readable_ns(const struct sandbox *sandbox)
{
	struct replayed all = replay(sandbox, (struct replay_options){ 0 });
	uint64_t ns = all.err ? 0 : all.report->duration_ns;

	release(all);
	return ns;
}

/* What is on the disk while the recorder is open is what a SIGKILL leaves. */
static void all_but_the_last_second_is_on_the_disk(void **state)
{
	static const struct event firsts[] = {
		{ EVENT_RUN, SYNTHETIC_START_NS, .run = { "ebpf", SYNTHETIC_WALL_NS } },
		{ EVENT_PROCESS, SYNTHETIC_START_NS, .pid = 1, .process = { .title = "shop" } },
		{ EVENT_LOOP, SYNTHETIC_START_NS, .pid = 1, .tid = 1 },
	};
	const struct sandbox *sandbox = *state;
	const uint64_t batch_ns = 100 * NS_PER_MS;
	struct recorder *recorder;
	struct diag d;

	assert_int_equal(
		recorder_open(&(struct record_options){ .path = sandbox->root }, &recorder, &d), 0);
	for (size_t i = 0; i < ARRAY_SIZE(firsts); i++)
		recorder_accept(recorder, &firsts[i], 0);
	for (uint64_t ns = batch_ns; ns < 4 * NS_PER_S; ns += batch_ns) {
		struct event mark = { .kind = EVENT_WATERMARK, .time_ns = SYNTHETIC_START_NS + ns };

		recorder_accept(recorder, &mark, 0);
		assert_true(recorder_advance(recorder, mark.time_ns, SYNTHETIC_WALL_NS + ns));
		/* Another thread writes. The kill may come just before the next batch. */
		for (int tries = 0; readable_ns(sandbox) + NS_PER_S < ns + batch_ns; tries++) {
			assert_true(tries < 30000);
			usleep(1000);
		}
	}
	recorder_abandon(recorder);
}

static void the_summaries_of_format_1_give_its_stalls(void **state)
{
	struct replay *replay;
	struct report *whole, *quick;
	struct diag d;

	(void)state;
	assert_int_equal(replay_open("tests/recordings/version-1", &replay, &d), 0);
	assert_int_equal(replay_run(replay, &(struct replay_options){ 0 }, &whole, &d), 0);
	assert_int_equal(replay_run(replay, &(struct replay_options){ .long_sz = 1 }, &quick, &d),
			 0);
	assert_stalls(quick, whole, 1, 5);
	assert_int_equal(quick->quality.samples, whole->quality.samples);
	/* Like samples are merged, so fewer frames are read. */
	assert_true(quick->quality.js_frames < whole->quality.js_frames);
	report_free(quick);
	report_free(whole);
	replay_free(replay);
}

static void a_budget_thins_and_then_drops(void **state)
{
	struct sandbox *sandbox = *state;
	struct record_options options = { sandbox->root, .max_sz = 256 * KIB };
	struct recording recording;
	uint64_t sz = 0;
	struct diag d;

	sandbox_write(sandbox, "notes.txt", "w", "mine");

	struct report *live = synthetic_run(&options, 302);
	struct replayed all = replay_all(sandbox);
	struct replayed end = replay(sandbox, (struct replay_options){ .from = "-59s" });
	const struct hot_function *hottest = end.report->hot_functions.items;

	assert_int_equal(recording_open(sandbox->root, &recording, &d), 0);
	array_for_each(entry, &recording.shards)
		sz += entry->shard.file_sz;
	assert_in_range(sz, options.max_sz * 3 / 4, options.max_sz);
	assert_int_equal(access(sandbox_path(sandbox, "notes.txt"), F_OK), 0);
	assert_true(warns(all.report, "were dropped"));
	assert_false(warns(end.report, "were dropped"));
	assert_true(warns(end.report, "sampling rate was lowered"));
	assert_stalls(end.report, live, 49, 12);
	/* A sixth of the samples lie in stalls or near them, and of the rest a tenth is kept. */
	assert_in_range(end.report->quality.samples, 5900 / 6, 5900 / 4);
	assert_string_equal(hottest->frame->name, "route");
	assert_in_range(hottest->percentage, 54, 66);
	recording_release(&recording);
	release(end);
	release(all);
	report_free(live);
}

static void what_is_older_than_retain_is_dropped(void **state)
{
	struct sandbox *sandbox = *state;
	struct record_options options = { sandbox->root, .retain_ns = 16 * NS_PER_S };

	report_free(synthetic_run(&options, 42));

	struct replayed all = replay_all(sandbox);

	assert_in_range(all.report->duration_ns, 16 * NS_PER_S, 19 * NS_PER_S);
	assert_int_equal(all.report->stalls.items[all.report->stalls.cnt - 1].id, 8);
	assert_true(warns(all.report, "were dropped"));
	assert_false(warns(all.report, "sampling rate"));
	release(all);
}

static void a_folder_has_one_recorder_and_one_recording(void **state)
{
	struct record_options options = { .path = ((struct sandbox *)*state)->root };
	struct recorder *first, *second;
	struct diag d;

	assert_int_equal(recorder_open(&options, &first, &d), 0);
	assert_int_equal(recorder_open(&options, &second, &d), -EBUSY);
	recorder_abandon(first);
	report_free(record(*state, 1));
	assert_int_equal(recorder_open(&options, &second, &d), -EEXIST);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		sandbox_test(a_replay_gives_the_live_report),
		sandbox_test(summaries_give_the_same_stalls_and_totals),
		sandbox_test(resonance_is_replayed_but_not_sought_in_summaries),
		sandbox_test(a_range_keeps_the_ids_and_whole_stalls),
		sandbox_test(one_stall_or_thread_can_be_chosen),
		sandbox_test(what_is_not_there_is_refused),
		sandbox_test(a_newer_format_is_refused),
		sandbox_test(a_fifo_or_link_in_a_shards_place_is_not_opened),
		sandbox_test(a_damaged_shard_costs_only_itself),
		sandbox_test(a_quiet_range_with_a_gap_is_not_healthy),
		sandbox_test(a_shard_dropped_during_the_reading_is_not_damage),
		sandbox_test(the_less_is_cut_off_the_more_is_read),
		sandbox_test(all_but_the_last_second_is_on_the_disk),
		cmocka_unit_test(the_summaries_of_format_1_give_its_stalls),
		sandbox_test(a_budget_thins_and_then_drops),
		sandbox_test(what_is_older_than_retain_is_dropped),
		sandbox_test(a_folder_has_one_recorder_and_one_recording),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
