/* Growth, its place, its line, and running out of memory, on scripted events. */
#include <signal.h>
#include <string.h>

#include "tests/unit/support/unit.h"
#include "userspace/analysis/advice/advice.h"
#include "userspace/analysis/analysis.h"
#include "userspace/report/wording/wording.h"

#define PID 4242
#define WORKER 4250
#define AT(ms) (1000 * NS_PER_S + (ms)*NS_PER_MS)
#define END_MS 10000
#define MB(cnt) ((uint64_t)(cnt)*MIB)
#define SEND(analysis, ...) analysis_accept(analysis, &(struct event){ __VA_ARGS__ })

#define APP(function, number)                                                                     \
	{                                                                                         \
		FRAME_JS, ORIGIN_APP, function, "/app/a.js", .at = { number, 1 }, .defined_at = { \
			(number)-1,                                                               \
			1                                                                         \
		}                                                                                 \
	}

static const struct frame render = APP("render", 10), remember = APP("remember", 20),
			  bystander = APP("bystander", 30);

/* In MiB; a figure grows by its second number each second. */
struct script {
	int heap[2], buffers[2], native[2];
	int heap_limit, cgroup_limit, earlier_peak;
	bool never_collects, is_probed, ends_in_gc;
	pid_t tid;
};

static unsigned int announced_cnt;

static void count_announcement(void *context, const struct finding *finding, uint64_t time_ns)
{
	(void)context, (void)time_ns;
	announced_cnt += finding->ongoing && finding->blame.cause == CAUSE_MEMORY_GROWTH;
}

static struct analysis *begin_run(void)
{
	struct analysis *analysis =
		analysis_new((struct stall_listener){ .on_finding = count_announcement });

	announced_cnt = 0;
	SEND(analysis, EVENT_RUN, AT(0),
	     .run = { .engine = "ebpf", .threshold_ns = 50 * NS_PER_MS });
	SEND(analysis, EVENT_PROCESS, AT(0), PID, .process = { .title = "node app.js" });
	SEND(analysis, EVENT_LOOP, AT(0), PID, PID, .loop = { LOOP_MAIN, .exact_gc = true });
	SEND(analysis, EVENT_LOOP, AT(0), PID, WORKER, .loop = { LOOP_WORKER });
	return analysis;
}

static uint64_t size_at(const int figure[2], uint64_t ms)
{
	return MB(figure[0]) + MB(figure[1]) * ms / 1000;
}

static void send_footprints(struct analysis *analysis, struct script script, uint64_t from_ms,
			    uint64_t to_ms)
{
	for (uint64_t ms = from_ms; ms <= to_ms; ms += 500) {
		uint64_t collected_ms = script.never_collects ? 0 : ms / 2000 * 2000;
		uint64_t rss = MB(40) + size_at(script.heap, ms) + size_at(script.buffers, ms) +
			       size_at(script.native, ms);

		SEND(analysis, EVENT_FOOTPRINT, AT(ms), PID, script.tid ?: PID,
		     .footprint = { .heap_bytes = size_at(script.heap, ms),
				    .heap_limit_bytes = MB(script.heap_limit ?: 4096),
				    .external_bytes = MIB + size_at(script.buffers, ms),
				    .full_gc_cnt = 1 + collected_ms / 2000,
				    .survived_bytes = size_at(script.heap, collected_ms),
				    .exhaustion_is_probed = script.is_probed,
				    .rss_bytes = script.tid ? 0 : rss,
				    .earlier_peak_bytes = MB(script.earlier_peak),
				    .cgroup_used_bytes = rss,
				    .cgroup_limit_bytes = MB(script.cgroup_limit) });
	}
}

static struct analysis *begin_with(struct script script)
{
	struct analysis *analysis = begin_run();

	send_footprints(analysis, script, 0, END_MS);
	SEND(analysis, EVENT_SAMPLE, AT(script.ends_in_gc ? END_MS : END_MS - 2000), PID,
	     script.tid ?: PID, .sample = { 1, NS_PER_MS, NS_PER_MS, { .in_gc = true } });
	return analysis;
}

#define BEGIN_WITH(...) begin_with((struct script){ __VA_ARGS__ })

static void end_process(struct analysis *analysis, enum exit_reason reason, uint32_t number)
{
	SEND(analysis, EVENT_LOOP_END, AT(END_MS + 100), PID, .tid = PID);
	SEND(analysis, EVENT_LOOP_END, AT(END_MS + 100), PID, .tid = WORKER);
	SEND(analysis, EVENT_PROCESS_EXIT, AT(END_MS + 100), PID, .exit = { reason, number });
}

static void assert_has(char *text, const char *part)
{
	if (!strstr(text, part))
		fail_msg("\"%s\" lacks \"%s\"", text, part);
	free(text);
}

static const struct blame *only_finding(const struct report *report, enum cause cause,
					enum term area)
{
	assert_int_equal(report->findings.cnt, 1);
	assert_int_equal(report->findings.items[0].blame.cause, cause);
	assert_int_equal(report->findings.items[0].blame.evidence.terms[EVIDENCE_AREA], area);
	return &report->findings.items[0].blame;
}

static void assert_no_finding(struct analysis *analysis)
{
	struct report *report = analysis_finish(analysis);

	array_for_each(finding, &report->findings)
		fail_msg("found %s", cause_names[finding->blame.cause]);
	report_free(report);
}

static void a_growing_heap_is_degraded_with_the_time_to_its_limit(void **state)
{
	struct report *report = analysis_finish(BEGIN_WITH(.heap = { 20, 20 }, .heap_limit = 1420));
	const struct blame *blame = only_finding(report, CAUSE_MEMORY_GROWTH, TERM_HEAP);

	(void)state;
	assert_int_equal(report_state(report), STATE_DEGRADED);
	assert_int_equal(announced_cnt, 1);
	assert_int_equal(blame->evidence.numbers[EVIDENCE_LEFT_NS], 60 * NS_PER_S);
	assert_null(blame->culprit);
	assert_has(wording_finding_headline(report->findings.items),
		   "The heap grows by 20 MiB/s, and reaches its limit in 60");
	assert_has(wording_advise(blame, LOOP_MAIN), "loopscope heap");
	report_free(report);
}

static void the_nearer_of_the_two_limits_counts(void **state)
{
	struct report *report =
		analysis_finish(BEGIN_WITH(.heap = { 20, 20 }, .cgroup_limit = 460));
	const struct blame *blame = only_finding(report, CAUSE_MEMORY_GROWTH, TERM_HEAP);

	(void)state;
	assert_int_equal(blame->evidence.terms[EVIDENCE_LIMIT], TERM_CGROUP);
	assert_int_equal(blame->evidence.numbers[EVIDENCE_LEFT_NS], 10 * NS_PER_S);
	report_free(report);
}

static void without_a_collection_it_is_an_advisory_that_the_headline_tells_of(void **state)
{
	struct report *report =
		analysis_finish(BEGIN_WITH(.heap = { 20, 20 }, .never_collects = true));
	struct headline headline = headline_of(report);

	(void)state;
	assert_int_equal(report->findings.cnt + announced_cnt, 0);
	assert_int_equal(report->advisories.cnt, 1);
	assert_has(wording_advise_advisory(report->advisories.items), "watch for longer");
	assert_has(must_strdup(headline.remarks.items[0]), "The heap is rising by 20 MiB/s");
	headline_release(&headline);
	report_free(report);
}

static void growth_outside_the_heap_is_placed(void **state)
{
	struct report *buffers = analysis_finish(BEGIN_WITH(.heap = { 20 }, .buffers = { 0, 30 }));
	struct report *native = analysis_finish(BEGIN_WITH(.heap = { 20 }, .native = { 0, 40 }));

	(void)state;
	only_finding(buffers, CAUSE_MEMORY_GROWTH, TERM_BUFFERS);
	only_finding(native, CAUSE_MEMORY_GROWTH, TERM_NATIVE);
	report_free(buffers);
	report_free(native);
}

static struct report *report_with_queue(uint64_t queued_bytes)
{
	struct analysis *analysis = BEGIN_WITH(.heap = { 20 }, .buffers = { 0, 30 });

	SEND(analysis, EVENT_WRITE_QUEUE, AT(9000), PID, PID,
	     .write_queue = { "10.0.0.7:443", queued_bytes, queued_bytes, 1, false });
	return analysis_finish(analysis);
}

static void a_peer_is_blamed_only_if_its_queue_explains_the_growth(void **state)
{
	struct report *large = report_with_queue(MB(260)), *small = report_with_queue(MB(2));

	(void)state;
	assert_has(wording_explain(only_finding(large, CAUSE_MEMORY_GROWTH, TERM_WRITE_QUEUE)),
		   "260 MiB for 10.0.0.7:443");
	assert_null(only_finding(small, CAUSE_MEMORY_GROWTH, TERM_BUFFERS)
			    ->evidence.texts[EVIDENCE_PEER]);
	report_free(large);
	report_free(small);
}

static void send_samples(struct analysis *analysis, enum allocation_kind kind,
			 const struct frame *frame, uint64_t mb, uint64_t ms)
{
	for (int i = 0; i < 10; i++)
		SEND(analysis, EVENT_ALLOCATION, AT(ms), PID, PID,
		     .allocation = { kind, MB(mb) / 10, { &frame, 1 } });
}

static void the_culprit_of_growth_keeps_most_though_another_allocates_more(void **state)
{
	struct analysis *analysis = BEGIN_WITH(.heap = { 20, 20 });

	(void)state;
	for (uint64_t ms = END_MS - 5000; ms <= END_MS; ms += 1000)
		send_samples(analysis, ALLOCATION_YOUNG, &render, 400, ms);
	send_samples(analysis, ALLOCATION_SURVIVOR, &render, 5, END_MS);
	send_samples(analysis, ALLOCATION_YOUNG, &remember, 100, END_MS);
	send_samples(analysis, ALLOCATION_SURVIVOR, &remember, 100, END_MS);

	struct report *report = analysis_finish(analysis);

	assert_ptr_equal(only_finding(report, CAUSE_MEMORY_GROWTH, TERM_HEAP)->culprit, &remember);
	assert_ptr_equal(allocations_busiest(&report->memory.allocations, PID)->frame, &render);
	report_free(report);
}

/* As when the probe on the old space has missed most of what the leak allocates there. */
static void a_line_that_keeps_nothing_is_not_blamed_beside_one_that_does(void **state)
{
	struct analysis *analysis = BEGIN_WITH(.heap = { 20, 20 });

	(void)state;
	for (uint64_t ms = END_MS - 5000; ms <= END_MS; ms += 1000)
		send_samples(analysis, ALLOCATION_YOUNG, &render, 10, ms);
	send_samples(analysis, ALLOCATION_OLD, &remember, 4, END_MS);

	struct report *report = analysis_finish(analysis);

	assert_null(only_finding(report, CAUSE_MEMORY_GROWTH, TERM_HEAP)->culprit);
	report_free(report);
}

static const struct frame *keeper_of_buffers(uint64_t churn_mb)
{
	struct script script = { .heap = { 20 }, .buffers = { 0, 30 } };
	struct analysis *analysis = begin_run();

	for (uint64_t ms = 0; ms <= END_MS; ms += 500) {
		send_samples(analysis, ALLOCATION_BUFFER, &remember, 15, ms);
		send_samples(analysis, ALLOCATION_BUFFER, &render, churn_mb, ms);
		send_footprints(analysis, script, ms, ms);
	}

	struct report *report = analysis_finish(analysis);
	const struct frame *culprit =
		only_finding(report, CAUSE_MEMORY_GROWTH, TERM_BUFFERS)->culprit;

	report_free(report);
	return culprit;
}

static void a_line_is_blamed_for_buffers_only_if_the_others_cannot_explain_them(void **state)
{
	(void)state;
	assert_ptr_equal(keeper_of_buffers(2), &remember);
	assert_null(keeper_of_buffers(15));
}

static void an_old_recording_shows_growth_by_its_counters(void **state)
{
	struct analysis *analysis = begin_run();

	(void)state;
	for (uint64_t ms = 0; ms <= END_MS; ms += 100) {
		SEND(analysis, EVENT_HEAP, AT(ms), PID, PID,
		     .heap = { size_at((int[]){ 20, 20 }, ms), MB(4096), 0 });
		if (ms % 3000 == 2900)
			SEND(analysis, EVENT_GC, AT(ms), PID, PID,
			     .gc = { 0, NS_PER_MS, GC_MARK_COMPACT });
	}

	struct report *report = analysis_finish(analysis);

	assert_int_equal(only_finding(report, CAUSE_MEMORY_GROWTH, TERM_HEAP)
				 ->evidence.numbers[EVIDENCE_GROWTH_RATE],
			 MB(20));
	report_free(report);
}

static void a_trend_goes_on_across_the_reports_of_a_watch(void **state)
{
	struct script script = { .heap = { 20, 20 } };
	struct analysis *analysis = begin_run();

	(void)state;
	send_footprints(analysis, script, 0, 8000);
	report_free(analysis_cut(analysis));
	send_footprints(analysis, script, 8500, END_MS);

	struct report *report = analysis_finish(analysis);

	only_finding(report, CAUSE_MEMORY_GROWTH, TERM_HEAP);
	report_free(report);
}

static void a_worker_that_has_finished_its_job_is_no_leak(void **state)
{
	struct analysis *analysis = BEGIN_WITH(.heap = { 20, 20 }, .tid = WORKER);

	(void)state;
	SEND(analysis, EVENT_LOOP_END, AT(END_MS), PID, .tid = WORKER);
	assert_no_finding(analysis);
}

/* A collection that `bystander` ran into, and then a wait for a CPU, as the process dies. */
static void send_last_stalls(struct analysis *analysis)
{
	const struct frame *frame = &bystander;

	SEND(analysis, EVENT_HEAP, AT(END_MS - 400), PID, PID, .heap = { MB(215), MB(220), 0 });
	SEND(analysis, EVENT_WAKE_DELAY, AT(END_MS - 300), PID, PID,
	     .wake_delay = { 80 * NS_PER_MS, 0, "a neighbour" });
	SEND(analysis, EVENT_SAMPLE, AT(END_MS), PID, PID,
	     .sample = { 7,
			 200 * NS_PER_MS,
			 200 * NS_PER_MS,
			 { .stack = { &frame, 1 }, .in_gc = true } });
	SEND(analysis, EVENT_STALL, AT(END_MS), PID, PID,
	     .stall = { .turn = 7, .start_ns = AT(END_MS - 200), .state = STALL_ENDED_BY_EXIT });
}

static void the_heap_limit_comes_first_and_blames_no_bystander(void **state)
{
	struct analysis *analysis =
		BEGIN_WITH(.heap = { 20, 20 }, .heap_limit = 220, .is_probed = true);

	(void)state;
	send_last_stalls(analysis);
	SEND(analysis, EVENT_EXHAUSTION, AT(END_MS), PID, PID, .exhaustion = EXHAUSTION_HEAP);
	end_process(analysis, EXIT_REASON_SIGNAL, SIGABRT);

	struct report *report = analysis_finish(analysis);
	const struct blame *first = &report->findings.items[0].blame;

	assert_int_equal(report_state(report), STATE_CRASHED);
	assert_int_equal(first->cause, CAUSE_OUT_OF_MEMORY);
	assert_has(wording_explain(first),
		   "had grown from 20 MiB to 220 MiB in 10.0 s, by 20 MiB/s");
	array_for_each(finding, &report->findings) {
		assert_null(finding->blame.culprit);
		assert_false(blame_clears_code(&finding->blame));
	}
	report_free(report);
}

static bool ran_out(struct script script, enum exit_reason reason, uint32_t number)
{
	struct analysis *analysis = begin_with(script);

	end_process(analysis, reason, number);

	struct report *report = analysis_finish(analysis);
	bool found = report->findings.cnt &&
		     report->findings.items[0].blame.cause == CAUSE_OUT_OF_MEMORY;

	assert_true(!found || report_state(report) == STATE_CRASHED);
	report_free(report);
	return found;
}

static void other_deaths_are_told_apart(void **state)
{
	struct script full = { .heap = { 20, 20 }, .heap_limit = 220, .ends_in_gc = true };
	struct script probed = full, roomy = full, resting = full;

	(void)state;
	probed.is_probed = true;
	roomy.heap_limit = 4096;
	resting.ends_in_gc = false;
	assert_true(ran_out(full, EXIT_REASON_SIGNAL, SIGABRT));
	assert_true(ran_out(full, EXIT_REASON_UNKNOWN, 0));
	assert_false(ran_out(full, EXIT_REASON_SIGNAL, SIGKILL));
	assert_false(ran_out(full, EXIT_REASON_SIGNAL, SIGSEGV));
	assert_false(ran_out(full, EXIT_REASON_CODE, 1));
	assert_false(ran_out(probed, EXIT_REASON_SIGNAL, SIGABRT));
	assert_false(ran_out(roomy, EXIT_REASON_SIGNAL, SIGABRT));
	assert_false(ran_out(resting, EXIT_REASON_SIGNAL, SIGABRT));
}

static struct report *killed(struct script script)
{
	struct analysis *analysis = begin_with(script);

	SEND(analysis, EVENT_LOOP_END, AT(END_MS + 100), PID, .tid = PID);
	SEND(analysis, EVENT_EXHAUSTION, AT(END_MS + 100), PID, PID,
	     .exhaustion = EXHAUSTION_KILLED);
	end_process(analysis, EXIT_REASON_SIGNAL, SIGKILL);
	return analysis_finish(analysis);
}

static void the_oom_killer_names_what_grew_or_says_that_nothing_did(void **state)
{
	struct report *grown = killed(
		(struct script){ .heap = { 20 }, .buffers = { 0, 30 }, .cgroup_limit = 365 });
	struct report *level = killed((struct script){ .heap = { 200 } });

	(void)state;
	assert_int_equal(only_finding(grown, CAUSE_OUT_OF_MEMORY, TERM_BUFFERS)
				 ->evidence.terms[EVIDENCE_LIMIT],
			 TERM_CGROUP);
	assert_has(wording_explain(only_finding(level, CAUSE_OUT_OF_MEMORY, TERM_NONE)),
		   "No growth was seen");
	report_free(grown);
	report_free(level);
}

static void a_full_worker_degrades_a_process_that_lives_on(void **state)
{
	struct analysis *analysis = BEGIN_WITH(.heap = { 20, 20 }, .heap_limit = 220,
					       .ends_in_gc = true, .tid = WORKER);

	(void)state;
	SEND(analysis, EVENT_LOOP_END, AT(END_MS + 100), PID, .tid = WORKER);

	struct report *report = analysis_finish(analysis);

	assert_has(
		wording_advise(only_finding(report, CAUSE_OUT_OF_MEMORY, TERM_HEAP), LOOP_WORKER),
		"resourceLimits");
	assert_int_equal(report_state(report), STATE_DEGRADED);
	report_free(report);
}

static void one_reading_names_a_holder_only_if_it_must_have_grown(void **state)
{
	(void)state;
	for (int held = 100; held <= 200; held += 100) {
		struct analysis *analysis = BEGIN_WITH(.heap = { 100, 15 });

		SEND(analysis, EVENT_CENSUS, AT(END_MS), PID, PID,
		     .census = { .reading_cnt = 1, .total = { 1, 1, MB(250), MB(250) } });
		SEND(analysis, EVENT_CENSUS_HOLDER, AT(END_MS), PID, PID,
		     .census_holder = { "Session", .figures = { 1, 1, MB(held), MB(held) } });
		SEND(analysis, EVENT_CENSUS_LINK, AT(END_MS), PID, PID,
		     .census_link = { LINK_VARIABLE, "sessions" });

		struct report *report = analysis_finish(analysis);
		const struct blame *blame = only_finding(report, CAUSE_MEMORY_GROWTH, TERM_HEAP);

		assert_has(wording_explain(blame), held == 200 ? "sessions" : "grew");
		assert_int_equal(blame->evidence.census != NULL, held == 200);
		free(wording_advise(blame, LOOP_MAIN));
		report_free(report);
	}
}

static void send_collecting_stall(struct analysis *analysis, pid_t tid, uint64_t turn,
				  uint64_t gc_cnt)
{
	const struct frame *frame = &bystander;

	for (uint64_t i = 0; i < gc_cnt; i++)
		SEND(analysis, EVENT_GC, AT(turn * 1000), PID, tid,
		     .gc = { turn, 200 * NS_PER_MS / gc_cnt, GC_SCAVENGE });
	SEND(analysis, EVENT_SAMPLE, AT(turn * 1000), PID, tid,
	     .sample = { turn,
			 200 * NS_PER_MS,
			 200 * NS_PER_MS,
			 { .stack = { &frame, 1 }, .in_gc = true } });
	SEND(analysis, EVENT_STALL, AT(turn * 1000), PID, tid,
	     .stall = { .turn = turn, .start_ns = AT(turn * 1000 - 200), .state = STALL_ENDED });
}

static const struct frame *culprit_of_collections(uint64_t cnt)
{
	struct analysis *analysis = begin_run();

	send_samples(analysis, ALLOCATION_YOUNG, &render, 2000, 100);
	send_collecting_stall(analysis, PID, 1, cnt);

	struct report *report = analysis_finish(analysis);
	const struct frame *frame = only_finding(report, CAUSE_GC, TERM_NONE)->culprit;

	report_free(report);
	return frame;
}

static void a_line_that_meets_many_collections_is_no_bystander(void **state)
{
	(void)state;
	assert_ptr_equal(culprit_of_collections(1), &render);
	assert_ptr_equal(culprit_of_collections(5), &bystander);
}

static void a_rise_that_no_collection_has_tested_needs_more_to_be_told(void **state)
{
	struct script script = { .heap = { 20, 30 }, .never_collects = true };
	struct analysis *brief = begin_run(), *stalling = begin_with(script);
	const struct frame *frame = &render;

	(void)state;
	send_footprints(brief, script, 0, 4000);
	SEND(stalling, EVENT_SAMPLE, AT(END_MS), PID, PID,
	     .sample = { 7, 2 * NS_PER_S, 2 * NS_PER_S, { .stack = { &frame, 1 } } });
	SEND(stalling, EVENT_STALL, AT(END_MS), PID, PID,
	     .stall = { .turn = 7, .start_ns = AT(END_MS - 2000) });

	struct analysis *all[] = { brief, stalling,
				   BEGIN_WITH(.heap = { 20, 5 }, .never_collects = true) };

	for (size_t i = 0; i < ARRAY_SIZE(all); i++) {
		struct report *report = analysis_finish(all[i]);

		array_for_each(advisory, &report->advisories)
			assert_int_not_equal(advisory->blame.cause, CAUSE_MEMORY_GROWTH);
		report_free(report);
	}
}

static void a_cache_that_turns_over_is_not_blamed_for_a_smaller_leak(void **state)
{
	struct analysis *analysis = BEGIN_WITH(.heap = { 20, 20 });

	(void)state;
	for (uint64_t ms = END_MS - 5000; ms <= END_MS; ms += 1000) {
		send_samples(analysis, ALLOCATION_OLD, &render, 50, ms);
		send_samples(analysis, ALLOCATION_YOUNG, &remember, 20, ms);
	}

	struct report *report = analysis_finish(analysis);

	assert_null(only_finding(report, CAUSE_MEMORY_GROWTH, TERM_HEAP)->culprit);
	report_free(report);
}

static void a_cache_as_fast_as_the_leak_is_not_blamed_for_it(void **state)
{
	static const enum allocation_kind fates[] = { ALLOCATION_SURVIVOR, ALLOCATION_UNTESTED };

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(fates); i++) {
		struct analysis *analysis = BEGIN_WITH(.heap = { 20, 20 });

		for (uint64_t ms = END_MS - 5000; ms <= END_MS; ms += 1000) {
			send_samples(analysis, ALLOCATION_OLD, &render, 22, ms);
			send_samples(analysis, ALLOCATION_YOUNG, &remember, 17, ms);
		}
		send_samples(analysis, fates[i], &remember, 102, END_MS);

		struct report *report = analysis_finish(analysis);

		assert_null(only_finding(report, CAUSE_MEMORY_GROWTH, TERM_HEAP)->culprit);
		report_free(report);
	}
}

static void a_finding_counts_the_collections_of_all_its_stalls(void **state)
{
	struct analysis *analysis = begin_run();

	(void)state;
	for (uint64_t turn = 1; turn <= 3; turn++)
		send_collecting_stall(analysis, PID, turn, turn);

	struct report *report = analysis_finish(analysis);

	assert_has(wording_explain(only_finding(report, CAUSE_GC, TERM_NONE)), "Collections: 6.");
	report_free(report);
}

static void a_worker_is_advised_by_its_own_limits(void **state)
{
	struct blame full = { .cause = CAUSE_GC, .evidence.near_heap_limit = true };
	struct blame young = { .cause = CAUSE_GC,
			       .evidence.terms[EVIDENCE_GC_KIND] = TERM_SCAVENGE };
	const struct advice_row *row;

	(void)state;
	assert_has(wording_advise(&full, LOOP_MAIN), "--max-old-space-size");
	assert_has(wording_advise(&full, LOOP_WORKER), "maxOldGenerationSizeMb");
	assert_has(wording_advise(&young, LOOP_WORKER), "maxYoungGenerationSizeMb");
	for (size_t i = 0; (row = advice_row_at(i)); i++)
		if (strstr(row->worker_fix ?: row->fix, "-space-size"))
			fail_msg("%s tells a worker of the process's flag", row->id);
}

static void a_workers_death_comes_before_its_stalls_and_any_delay(void **state)
{
	(void)state;
	for (int is_delayed = 0; is_delayed <= 1; is_delayed++) {
		struct analysis *analysis = BEGIN_WITH(.heap = { 20, 20 }, .heap_limit = 220,
						       .is_probed = true, .tid = WORKER);

		send_collecting_stall(analysis, WORKER, 10, 1);
		if (is_delayed)
			SEND(analysis, EVENT_WAKE_DELAY, AT(END_MS), PID, PID,
			     .wake_delay = { 80 * NS_PER_MS, 0, "a neighbour" });
		SEND(analysis, EVENT_EXHAUSTION, AT(END_MS), PID, WORKER,
		     .exhaustion = EXHAUSTION_HEAP);
		SEND(analysis, EVENT_LOOP_END, AT(END_MS + 100), PID, .tid = WORKER);

		struct report *report = analysis_finish(analysis);

		assert_int_equal(report_loop_state(report),
				 is_delayed ? STATE_DELAYED : STATE_WORKERS_ONLY);
		assert_int_equal(report_state(report), STATE_DEGRADED);
		report_free(report);
	}
}

static void a_rise_below_an_earlier_peak_stays_out_of_the_headline(void **state)
{
	struct report *report = analysis_finish(
		BEGIN_WITH(.heap = { 20, 20 }, .never_collects = true, .earlier_peak = 400));
	struct headline headline = headline_of(report);

	(void)state;
	assert_has(wording_explain(&report->advisories.items->blame), "400 MiB resident before");
	array_for_each(remark, &headline.remarks)
		assert_null(strstr(*remark, "rising"));
	headline_release(&headline);
	report_free(report);
}

static void a_census_that_finds_no_growth_ends_a_suspicion(void **state)
{
	(void)state;
	for (int grown = 0; grown <= 40; grown += 40) {
		struct analysis *analysis = BEGIN_WITH(.heap = { 20, 20 }, .never_collects = true);

		SEND(analysis, EVENT_CENSUS, AT(END_MS), PID, PID,
		     .census = { .reading_cnt = 2,
				 .window_ns = 2 * NS_PER_S,
				 .total = { 1, 1, MB(20 + grown), MB(20) } });

		struct report *report = analysis_finish(analysis);

		assert_int_equal(report->advisories.cnt, grown > 0);
		report_free(report);
	}
}

/* Each takes in 40 MiB a second. Its collections, in milliseconds, leave so many MiB. */
static void collections_that_find_a_cache_filling_or_a_batch_show_no_leak(void **state)
{
	static const struct {
		uint64_t ms, left;
	} programs[][2] = { { { 1500, 50 }, { 6000, 85 } }, { { 2000, 27 }, { 5000, 59 } } };

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(programs); i++) {
		struct analysis *analysis = begin_run();
		uint64_t gc_cnt = 0, left = 4, since_ms = 0;

		for (uint64_t ms = 0; ms <= END_MS; ms += 500) {
			if (gc_cnt < 2 && ms == programs[i][gc_cnt].ms) {
				left = programs[i][gc_cnt++].left;
				since_ms = ms;
			}
			SEND(analysis, EVENT_FOOTPRINT, AT(ms), PID, PID,
			     .footprint = { .heap_bytes = MB(left + (ms - since_ms) / 25),
					    .heap_limit_bytes = MB(4096),
					    .full_gc_cnt = 1 + gc_cnt,
					    .survived_bytes = MB(left) });
		}

		struct report *report = analysis_finish(analysis);

		assert_int_equal(report->findings.cnt + report->advisories.cnt, 0);
		report_free(report);
	}
}

/* It holds 30 MiB, and each reading comes later after its collection than the last. */
static void late_readings_of_buffers_are_no_growth(void **state)
{
	struct analysis *analysis = begin_run();

	(void)state;
	for (uint64_t ms = 0; ms <= END_MS; ms += 500)
		SEND(analysis, EVENT_FOOTPRINT, AT(ms), PID, PID,
		     .footprint = { .heap_bytes = MB(4),
				    .full_gc_cnt = 1 + ms / 2000,
				    .external_bytes = MB(1 + ms / 2000 * 18 + ms % 2000 / 25),
				    .external_low_bytes = MB(MIN(1 + ms / 2000 * 18, 30)) });
	assert_no_finding(analysis);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_growing_heap_is_degraded_with_the_time_to_its_limit),
		cmocka_unit_test(the_nearer_of_the_two_limits_counts),
		cmocka_unit_test(without_a_collection_it_is_an_advisory_that_the_headline_tells_of),
		cmocka_unit_test(growth_outside_the_heap_is_placed),
		cmocka_unit_test(a_peer_is_blamed_only_if_its_queue_explains_the_growth),
		cmocka_unit_test(the_culprit_of_growth_keeps_most_though_another_allocates_more),
		cmocka_unit_test(a_line_that_keeps_nothing_is_not_blamed_beside_one_that_does),
		cmocka_unit_test(
			a_line_is_blamed_for_buffers_only_if_the_others_cannot_explain_them),
		cmocka_unit_test(an_old_recording_shows_growth_by_its_counters),
		cmocka_unit_test(a_trend_goes_on_across_the_reports_of_a_watch),
		cmocka_unit_test(a_worker_that_has_finished_its_job_is_no_leak),
		cmocka_unit_test(the_heap_limit_comes_first_and_blames_no_bystander),
		cmocka_unit_test(other_deaths_are_told_apart),
		cmocka_unit_test(the_oom_killer_names_what_grew_or_says_that_nothing_did),
		cmocka_unit_test(a_full_worker_degrades_a_process_that_lives_on),
		cmocka_unit_test(one_reading_names_a_holder_only_if_it_must_have_grown),
		cmocka_unit_test(a_line_that_meets_many_collections_is_no_bystander),
		cmocka_unit_test(a_rise_that_no_collection_has_tested_needs_more_to_be_told),
		cmocka_unit_test(a_cache_that_turns_over_is_not_blamed_for_a_smaller_leak),
		cmocka_unit_test(a_cache_as_fast_as_the_leak_is_not_blamed_for_it),
		cmocka_unit_test(a_finding_counts_the_collections_of_all_its_stalls),
		cmocka_unit_test(a_worker_is_advised_by_its_own_limits),
		cmocka_unit_test(a_workers_death_comes_before_its_stalls_and_any_delay),
		cmocka_unit_test(a_rise_below_an_earlier_peak_stays_out_of_the_headline),
		cmocka_unit_test(a_census_that_finds_no_growth_ends_a_suspicion),
		cmocka_unit_test(collections_that_find_a_cache_filling_or_a_batch_show_no_leak),
		cmocka_unit_test(late_readings_of_buffers_are_no_growth),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
