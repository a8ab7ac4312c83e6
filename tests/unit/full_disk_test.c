/* An agent's recording on a small disk, which it or something else fills. */
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mount.h>
#include <unistd.h>

#include "core/clock.h"
#include "tests/unit/support/sandbox.h"
#include "tests/unit/support/seeded.h"
#include "tests/unit/support/unit.h"
#include "userspace/recording/agent_folder.h"
#include "userspace/run/replay.h"

#define DISK_SZ MIB
#define NOISE_SZ 4000
#define WAITS_MAX 30000

struct scene {
	struct sandbox *sandbox;
	struct retention retention;
	struct recorder *recorder;
	struct seeded random;
	uint64_t now_ns;
	int filler_fd; /* -1: nothing else takes room */
};

static void send(struct scene *scene, struct event event)
{
	event.time_ns = scene->now_ns;
	recorder_accept(scene->recorder, &event, 0);
}

static void begin(struct scene *scene, struct sandbox *sandbox)
{
	struct diag d;

	if (unshare(CLONE_NEWNS) || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) ||
	    mount("small", sandbox->root, "tmpfs", 0, "size=1m")) {
		print_message("mounting a small disk needs root\n");
		skip();
	}
	*scene = (struct scene){ sandbox, .random = { 1 }, .now_ns = NS_PER_S, .filler_fd = -1 };
	assert_int_equal(
		agent_folder_open(&(struct record_options){ sandbox->root, .max_sz = 1024 * MIB },
				  &scene->retention, &d),
		0);
	scene->recorder = recorder_join(&scene->retention, "shop");
	send(scene, (struct event){ EVENT_RUN, .run = { "ebpf", .wall_ns = NS_PER_S } });
	send(scene, (struct event){ EVENT_PROCESS, .pid = 1, .process = { .title = "shop" } });
	send(scene, (struct event){ EVENT_LOOP, .pid = 1, .tid = 1 });
}

/* The filler takes all the room that is made, before the spool is given more to write. */
static void fill(const struct scene *scene)
{
	static const char page[4096];

	while (scene->filler_fd >= 0 && write(scene->filler_fd, page, sizeof(page)) > 0)
		;
}

/* Returns whether all has been written. */
static bool await_disk(struct scene *scene)
{
	for (int waits = 0; spool_status(scene->retention.spool).backlog_sz; waits++) {
		if (!retention_relieve_disk(&scene->retention, scene->now_ns))
			return false;
		assert_true(waits < WAITS_MAX);
		usleep(200);
	}
	retention_relieve_disk(&scene->retention, scene->now_ns);
	return true;
}

/* A minute passes for each step, and about 3 KiB of noise are recorded for each event. */
static void run(struct scene *scene, int step_cnt, int event_cnt)
{
	char noise[NOISE_SZ] = "";

	while (step_cnt--) {
		scene->now_ns += 60 * NS_PER_S;
		for (int i = 0; i < event_cnt; i++) {
			for (size_t at = 0; at < sizeof(noise) - 1; at++)
				noise[at] = (char)('0' + seeded_below(&scene->random, 64));
			send(scene, (struct event){ EVENT_CHILD, .child = { .program = noise } });
		}
		send(scene, (struct event){ .kind = EVENT_WATERMARK });
		fill(scene);
		assert_true(recorder_advance(scene->recorder, scene->now_ns, scene->now_ns));
		await_disk(scene);
	}
}

/* Checks that the recording reaches the end, and has blind time for this reason. */
static void finish(struct scene *scene, enum blind_reason reason)
{
	struct replay *replay;
	struct report *report;
	struct diag d;

	recorder_leave(scene->recorder);
	assert_int_equal(agent_folder_close(&scene->retention, &d), 0);
	assert_int_equal(replay_open(sandbox_path(scene->sandbox, "shop"), &replay, &d), 0);
	assert_int_equal(replay_run(replay, &(struct replay_options){ 0 }, &report, &d), 0);
	assert_int_equal(report->start_ns + report->duration_ns, scene->now_ns);
	assert_true(report->quality.is_blind[reason]);
	assert_int_equal(report_state(report), STATE_UNSURE);
	report_free(report);
	replay_free(replay);
	assert_int_equal(umount(scene->sandbox->root), 0);
}

static void its_own_oldest_shards_make_room(void **state)
{
	struct scene scene;

	begin(&scene, *state);
	run(&scene, 300, 3);
	assert_true(await_disk(&scene));
	assert_int_equal(scene.retention.unrecorded_cnt, 0);
	assert_in_range(spool_status(scene.retention.spool).stored_sz, DISK_SZ / 2, DISK_SZ);
	finish(&scene, BLIND_SHARD_DAMAGED);
}

static void another_writer_gets_half_of_the_history_at_most(void **state)
{
	struct scene scene;

	begin(&scene, *state);
	run(&scene, 240, 1);

	uint64_t history_sz = spool_status(scene.retention.spool).stored_sz;

	scene.filler_fd =
		open(sandbox_path(*state, "filler"), O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	run(&scene, 400, 1);
	assert_false(await_disk(&scene));
	assert_in_range(spool_status(scene.retention.spool).stored_sz, history_sz / 2,
			history_sz - 1);

	/* What waits in memory is bounded, so there is a gap. */
	run(&scene, 40, 80);
	assert_true(scene.retention.unrecorded_cnt > 0);
	close(scene.filler_fd);
	scene.filler_fd = -1;
	assert_int_equal(mount(NULL, scene.sandbox->root, NULL, MS_REMOUNT, "size=16m"), 0);
	for (int waits = 0; !await_disk(&scene); waits++) {
		assert_true(waits < WAITS_MAX);
		usleep(1000);
	}
	run(&scene, 2, 1);
	finish(&scene, BLIND_NOT_RECORDED);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		sandbox_test(its_own_oldest_shards_make_room),
		sandbox_test(another_writer_gets_half_of_the_history_at_most),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
