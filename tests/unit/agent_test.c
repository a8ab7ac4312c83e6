/* The parts of the agent that need no process: its folder, its budget, and merged intervals. */
#include <fts.h>

#include "core/clock.h"
#include "tests/unit/support/sandbox.h"
#include "tests/unit/support/unit.h"
#include "userspace/recording/agent_folder.h"
#include "userspace/recording/interval_merger.h"
#include "userspace/recording/recording.h"

#define BUDGET_SZ (512 * KIB)
#define WRITER_CNT 6
#define STEP_CNT 60
#define READINGS_PER_STEP 300
#define BLOCK_SZ 512

static struct event run_at(uint64_t time_ns)
{
	return (struct event){ EVENT_RUN, time_ns,
			       .run = { "ebpf", UINT64_C(1798214400123000000),
					.host = "web_1.eu" } };
}

static void a_name_is_one_harmless_component(void **state)
{
	struct event run = run_at(1);

	(void)state;
	assert_string_equal(agent_folder_name("@shop/api", &run, 42).text,
			    "shop-api_web-1.eu_20261225T160000.123Z_42");
	assert_string_equal(agent_folder_name("../..", &run, 42).text,
			    "unnamed_web-1.eu_20261225T160000.123Z_42");
}

static struct recorder *begin(struct retention *retention, pid_t pid, uint64_t now_ns)
{
	struct event run = run_at(now_ns);
	struct recorder *recorder =
		recorder_join(retention, agent_folder_name("shop", &run, pid).text);

	recorder_accept(recorder, &run, 0);
	return recorder;
}

static void record_noise(struct recorder *recorder, uint64_t now_ns)
{
	for (int i = 0; i < READINGS_PER_STEP; i++)
		recorder_accept(recorder,
				&(struct event){ EVENT_HEAP, now_ns, 1, 1,
						 .heap.used_bytes = (uint64_t)random() },
				0);
	assert_true(recorder_advance(recorder, now_ns, now_ns));
}

/* The first process lives throughout; one of the others is replaced at each step. */
static void run_agent(const char *path, pid_t first_pid)
{
	struct recorder *recorders[WRITER_CNT];
	uint64_t now_ns = clock_now_ns();
	struct retention retention;
	pid_t pid = first_pid;
	struct diag d;

	assert_int_equal(agent_folder_open(&(struct record_options){ path, .max_sz = BUDGET_SZ },
					   &retention, &d),
			 0);
	for (size_t i = 0; i < WRITER_CNT; i++)
		recorders[i] = begin(&retention, pid++, now_ns);
	for (size_t step = 0; step < STEP_CNT; step++) {
		struct recorder **replaced = &recorders[1 + step % (WRITER_CNT - 1)];

		now_ns += 10 * NS_PER_S;
		recorder_leave(*replaced);
		*replaced = begin(&retention, pid++, now_ns);
		for (size_t i = 0; i < WRITER_CNT; i++)
			record_noise(recorders[i], now_ns);
		assert_in_range(retention.used_sz, 1, BUDGET_SZ);
	}
	for (size_t i = 0; i < WRITER_CNT; i++)
		recorder_leave(recorders[i]);
	assert_int_equal(agent_folder_close(&retention, &d), 0);
}

/* As du counts it. Each folder must be a recording, of a process from `first_pid` on. */
static uint64_t used_by_recordings(const char *path, pid_t first_pid)
{
	FTS *walk = fts_open((char *[]){ (char *)path, NULL }, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
	struct recording recording;
	uint64_t sz = 0;
	struct diag d;

	for (const FTSENT *entry; (entry = fts_read(walk));) {
		if (!entry->fts_level || entry->fts_info == FTS_DP)
			continue;
		sz += (uint64_t)entry->fts_statp->st_blocks * BLOCK_SZ;
		if (entry->fts_info != FTS_D)
			continue;
		assert_in_range(strtol(strrchr(entry->fts_name, '_') + 1, NULL, 10), first_pid,
				INT32_MAX);
		assert_int_equal(recording_open(entry->fts_path, &recording, &d), 0);
		assert_int_equal(recording.unreadable.cnt, 0);
		recording_release(&recording);
	}
	fts_close(walk);
	return sz;
}

static void many_recordings_and_restarts_keep_to_one_budget(void **state)
{
	const char *path = sandbox_path(*state, "agent");

	for (pid_t first_pid = 1000; first_pid <= 2000; first_pid += 1000) {
		run_agent(path, first_pid);
		assert_in_range(used_by_recordings(path, first_pid), BUDGET_SZ / 2, BUDGET_SZ);
	}
}

struct heard {
	ARRAY_OF(struct event) intervals;
	struct histogram lengths;
};

static void hear(void *context, const struct event *event)
{
	struct heard *heard = context;

	if (event->kind != EVENT_INTERVAL)
		return;
	*array_push(&heard->intervals) = *event;
	histogram_merge(&heard->lengths, event->interval.lengths);
}

static void idle_intervals_are_summed_and_a_busy_one_keeps_its_place(void **state)
{
	static const uint64_t ends_ms[] = { 1000, 2000, 2400, 2500, 3000 };
	static const uint64_t busy_us[] = { 1000, 1000, 400, 50000, 500 };
	struct heard heard = { 0 };
	struct event_sink sink = { hear, &heard };
	struct interval_merger *merger = interval_merger_new(&sink);
	struct histogram sent = { 0 };

	(void)state;
	interval_merger_accept(merger, &(struct event){ EVENT_LOOP, .tid = 7 });
	for (uint64_t ms = 100; ms <= 3000; ms += 100) {
		uint64_t ns = ms == 2500 ? 50 * NS_PER_MS : 100 * NS_PER_US;
		struct histogram lengths = { 0 };

		histogram_add(&lengths, ns, 1);
		histogram_add(&sent, ns, 1);
		interval_merger_accept(merger,
				       &(struct event){ EVENT_INTERVAL, ms * NS_PER_MS, .tid = 7,
							.interval = { ns, 1, ns, &lengths } });
	}
	interval_merger_finish(merger);
	assert_int_equal(heard.intervals.cnt, ARRAY_SIZE(ends_ms));
	for (size_t i = 0; i < heard.intervals.cnt; i++) {
		assert_int_equal(heard.intervals.items[i].time_ns, ends_ms[i] * NS_PER_MS);
		assert_int_equal(heard.intervals.items[i].interval.busy_ns, busy_us[i] * NS_PER_US);
	}
	assert_memory_equal(&heard.lengths, &sent, sizeof(sent));
	array_free(&heard.intervals);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_name_is_one_harmless_component),
		sandbox_test(many_recordings_and_restarts_keep_to_one_budget),
		cmocka_unit_test(idle_intervals_are_summed_and_a_busy_one_keeps_its_place),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
