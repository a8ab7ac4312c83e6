#include "core/catalog.h"
#include "core/clock.h"
#include "core/text.h"
#include "tests/unit/support/sample_report.h"
#include "tests/unit/support/seeded.h"
#include "tests/unit/support/unit.h"
#include "userspace/report/terminal.h"
#include "userspace/report/text/page.h"

#define HOSTILE "a\033]0;x\007\r\n\x7f\xc2\x9b\xe2\x80\xae\xe2\x80\xac\x9bz"
#define HOSTILE_SHOWN "a\\x1b]0;x\\x07\\x0d\\n\\x7f\\x9b\\u202e\\u202c\xef\xbf\xbdz"
#define SCREEN_LINES 24
#define WIDE 120

static char *text;

static int free_text(void **state)
{
	(void)state;
	free(text);
	text = NULL;
	return 0;
}

static void render_styled(const struct report *report, struct text_style style)
{
	struct capture capture;

	free(text);
	text_report(capture_begin(&capture), &style, report);
	text = capture_end(&capture);
}

static void render(const struct report *report, unsigned int width)
{
	render_styled(report, (struct text_style){ .width = width, .details = true });
}

static void assert_shows(const char *part)
{
	if (!strstr(text, part))
		fail_msg("no \"%s\" in:\n%s", part, text);
}

static void assert_hides(const char *part)
{
	if (strstr(text, part))
		fail_msg("\"%s\" in:\n%s", part, text);
}

static size_t count_lines(void)
{
	size_t cnt = 0;

	for (const char *next = text; *next; next++)
		cnt += *next == '\n';
	return cnt;
}

static void keep_first_screen(void)
{
	while (count_lines() > SCREEN_LINES)
		*strrchr(text, '\n') = '\0';
}

/* Neither a control character nor a byte that is not UTF-8 survives a second escaping. */
static void assert_harmless(void)
{
	for (const char *next = text; *next;) {
		const char *start = next;
		struct glyph glyph = terminal_next_glyph(&next);

		if (*start != '\n')
			assert_true(text_starts_with(start, glyph.text));
	}
}

static void first_screen_names_every_finding(void **state)
{
	(void)state;
	render(sample_blocked_report(), 80);
	keep_first_screen();
	assert_shows("BLOCKED  19 stalls blocked the loop for 5.21 s, 52% of its time.");
	assert_shows("1. HIGH json-heavy: 14 stalls, 4.31 s in total, worst 355 ms\n"
		     "   At    loadCatalog  /srv/shop/src/catalog.ts:42:24\n"
		     "   Code  const catalog = JSON.parse(text);\n"
		     "   Why   Converting JSON with JSON.parse.\n"
		     "   Mix   89% json-heavy, 11% sync-io\n"
		     "   Time  77% native code, 12% GC, 11% waiting for I/O\n");
	assert_shows("2. MEDIUM regex-heavy: 4×, 812 ms, worst 250 ms  "
		     "/srv/shop/src/validate.js:7:16\n");
	assert_shows("4. LOW cpu-throttled: 61 ms  not the code's fault\n");
}

static void findings_that_fit_are_shown_once(void **state)
{
	struct report *report = sample_blocked_report();

	(void)state;
	report->findings.cnt = 2;
	render(report, 100);
	assert_hides("In more detail");
	assert_hides("HEALTHY");
	assert_hides("[pid");
	keep_first_screen();
	assert_shows("return EMAIL.test(address);");
}

static void healthy_stands_beside_advisories(void **state)
{
	struct report *report = sample_blocked_report();

	(void)state;
	report->findings.cnt = 0;
	render(report, WIDE);
	assert_shows("HEALTHY  No stall of 50 ms or more in 10.0 s");
	assert_shows("ADVISORY sync-io: 6.5% of the time");
	assert_shows("readFlags > readFileSync (node:fs)\n");
}

static void seeing_no_loop_is_not_health(void **state)
{
	(void)state;
	render(&(struct report){ .engine = "ebpf" }, 80);
	assert_shows("NO DATA");
	assert_hides("HEALTHY");

	struct report *report = sample_healthy_report();

	array_for_each(loop, &report->loops)
		loop->watched_ns = 0;
	render(report, 80);
	assert_shows("NO DATA");
}

static void a_young_stall_at_the_end_is_not_called_stuck(void **state)
{
	struct report *report = sample_blocked_report();

	(void)state;
	report->stalls.items->ongoing = report->findings.items->ongoing = true;
	render(report, WIDE);
	assert_shows("The run ended 312 ms into a stall.");
	assert_hides("STUCK NOW");
}

static void a_findings_own_call_is_no_other_hot_function(void **state)
{
	static const struct frame binding = { FRAME_JS, ORIGIN_BUILTIN, .name = "spawn" };
	static const struct frame called = { FRAME_JS, ORIGIN_RUNTIME, .name = "spawnSync",
					     .url = "node:child_process" };
	struct report *report = sample_blocked_report();
	struct blame *blame = &report->findings.items->blame;
	const struct frame *frames[] = { &binding, &called, blame->culprit };

	(void)state;
	report->hot_functions.items->frame = &called;
	render_styled(report, (struct text_style){ .width = WIDE });
	assert_shows("Hottest functions");
	blame->stack = (struct stack){ frames, ARRAY_SIZE(frames) };
	render_styled(report, (struct text_style){ .width = WIDE });
	assert_hides("Hottest functions");
}

static void a_hot_functions_long_path_loses_its_start(void **state)
{
	static const struct frame deep = {
		FRAME_JS, ORIGIN_APP, "dedupe",
		"/srv/releases/current/services/billing/invoices/reconciliation/monthly/ledger.ts",
		.at = { 1234, 56 }
	};
	struct report *report = sample_blocked_report();

	(void)state;
	report->hot_functions.items->frame = &deep;
	render(report, 100);
	assert_shows("dedupe  …");
	assert_shows("/reconciliation/monthly/ledger.ts:1234:56\n");
	render(report, 50);
	assert_shows("/ledger.ts:1234:56\n");
	assert_hides("/srv/releases");
}

static void a_stall_older_than_the_attach_is_a_lower_bound(void **state)
{
	struct report *report = sample_blocked_report();
	struct finding *finding = report->findings.items;

	(void)state;
	report->stalls.items->ongoing = report->stalls.items->started_before_attach = true;
	finding->ongoing = finding->stuck = finding->may_be_longer = true;
	finding->stall_cnt = 1;
	report->loops.items->stalled_ns = 60 * NS_PER_S;
	render(report, WIDE);
	assert_shows("STUCK NOW  The loop has been blocked for at least 312 ms.");
	assert_shows("for at least 60.0 s, 100%");
	assert_shows("json-heavy STUCK NOW: 1 stall of at least 355 ms so far");
}

static void wake_delays_alone_are_not_health(void **state)
{
	struct report *report = sample_blocked_report();

	(void)state;
	report->findings.items[0] = report->findings.items[3];
	report->findings.cnt = 1;
	report->loops.items->stall_cnt = 0;
	render(report, WIDE);
	assert_shows("DELAYED  No stall. But 1 wake-up waited 50 ms or more for a CPU.");
	assert_shows("Not the code's fault");
}

static void a_cluster_shows_a_shared_fault_once(void **state)
{
	(void)state;
	render(sample_cluster_report(), 80);
	assert_shows("1. HIGH json-heavy [pid 4242]");
	assert_shows("Also  in 24 other loops: [pid 4342]");
	assert_shows("2. HIGH json-heavy [pid 4242, worker 4243]");
	assert_hides("\n3. ");
	assert_in_range(count_lines(), SCREEN_LINES, 4 * SCREEN_LINES);
}

static void stalled_workers_do_not_block_the_main_loop(void **state)
{
	struct report *report = sample_cluster_report();

	(void)state;
	array_for_each(loop, &report->loops)
		if (loop->id.role == LOOP_MAIN)
			loop->stall_cnt = 0;
	report->findings.items[0] = report->findings.items[report->findings.cnt - 1];
	report->findings.cnt = 1;
	render(report, WIDE);
	assert_shows("WORKERS ONLY  No main loop stalled. 475 stalls blocked 25 workers");
	assert_shows("A worker does not block the main loop.");
}

static void a_worker_alone_says_nothing_of_the_main_loop(void **state)
{
	struct report *report = sample_blocked_report();

	(void)state;
	array_for_each(loop, &report->loops)
		loop->id.role = LOOP_WORKER;
	array_for_each(finding, &report->findings)
		finding->loop.role = LOOP_WORKER;
	render(report, WIDE);
	assert_shows("main loop was looked at.");
	assert_hides("main loop stalled");
}

static void a_recording_lists_its_worst_stalls(void **state)
{
	struct report copy = *sample_blocked_report(), *report = &copy;
	struct stall stalls[] = { copy.stalls.items[0], copy.stalls.items[0] };
	struct capture capture;

	(void)state;
	stalls[1].id = 4711;
	stalls[1].duration_ns = 9 * NS_PER_S;
	report->stalls.items = stalls;
	report->stalls.cnt = ARRAY_SIZE(stalls);
	render(report, WIDE);
	assert_hides("4711");
	free(text);
	text_recorded_report(capture_begin(&capture), &(struct text_style){ .width = WIDE },
			     report);
	text = capture_end(&capture);
	assert_shows("--stall ID shows one)\n   4711  2026-12-2");
	assert_shows("9.00 s");
}

static void lines_fit_the_width(void **state)
{
	(void)state;
	for (unsigned int width = 50; width <= WIDE; width++) {
		render(width % 2 ? sample_blocked_report() : sample_cluster_report(), width);
		assert_hides(" \n");
		for (char *rest = text; rest;)
			assert_in_range(terminal_columns(strsep(&rest, "\n")), 0, width);
	}
}

static void a_long_path_stays_whole(void **state)
{
	struct report *report = sample_blocked_report();
	struct frame culprit = *report->findings.items->blame.culprit;

	(void)state;
	culprit.url = "/srv/my releases/2026-12-25/packages/storefront server/src/catalog/load.ts";
	culprit.at.line = 0;
	report->findings.items->blame.culprit = &culprit;
	render(report, 40);
	assert_shows("/srv/my releases/2026-12-25/packages/storefront "
		     "server/src/catalog/load.ts:39:21\n");
	assert_shows("(where the function starts)");
}

static void call_paths_fold_what_is_not_the_application(void **state)
{
	const struct frame walk = {
		.origin = ORIGIN_APP, .name = "walk", .url = "/app/tree.js", .at = { 5, 1 }
	};
	const struct frame visit = {
		.origin = ORIGIN_APP, .name = "visit", .url = "/app/tree.js", .at = { 9, 1 }
	};
	struct report *report = sample_blocked_report();
	struct blame *blame = &report->findings.items->blame;
	const struct frame *frames[80] = { blame->culprit };

	(void)state;
	render(report, WIDE);
	assert_shows("Path  [node, express] > (anonymous) (routes.js:18) > loadCatalog > parse > "
		     "Builtin_JsonParse\n");

	blame->stack = (struct stack){ frames, ARRAY_SIZE(frames) };
	for (size_t i = 1; i < ARRAY_SIZE(frames); i++)
		frames[i] = &walk;
	render(report, WIDE);
	assert_shows("Path  walk ×79 (tree.js:5) > loadCatalog\n");

	frames[40] = frame_gap();
	render(report, WIDE);
	assert_shows("Path  walk ×39 (tree.js:5) > … > walk ×39 (tree.js:5) > loadCatalog\n");
	frames[40] = &walk;

	for (size_t i = 1; i < ARRAY_SIZE(frames); i += 2)
		frames[i] = &visit;
	render(report, WIDE);
	assert_shows("Path  visit (tree.js:9) > walk (tree.js:5) > … > walk (tree.js:5) > visit");
}

static void render_with_text_everywhere(const char *given)
{
	const struct frame app = { .origin = ORIGIN_APP,
				   .name = given,
				   .url = given,
				   .source_text = given,
				   .at = { 1, 1 } };
	const struct frame package = {
		.origin = ORIGIN_PACKAGE, .name = given, .url = given, .package = given
	};
	const struct frame *frames[] = { &package, &app, &package };
	struct report *report = sample_blocked_report();
	char *copy = must_strdup(given);

	array_for_each(finding, &report->findings) {
		finding->blame.culprit = finding->blame.evidence.callbacks[0] = &app;
		finding->blame.stack = (struct stack){ frames, ARRAY_SIZE(frames) };
		for (size_t i = 0; i < EVIDENCE_TEXT_CNT; i++)
			finding->blame.evidence.texts[i] = copy;
	}
	report->findings.items[2].blame.cause = CAUSE_OVERLOAD;
	report->hot_functions.items->frame = &app;
	report->targets.items->title = report->targets.items->node_version = copy;
	report->cpu.items[2].name = report->engine_limits = copy;
	report->warnings.items = &(struct warning){ .text = copy };
	report->warnings.cnt = 1;
	render(report, WIDE);
	free(copy);
}

static void no_text_of_the_target_drives_the_terminal(void **state)
{
	struct seeded random = { 1 };

	(void)state;
	render_with_text_everywhere(HOSTILE);
	assert_shows("Warning  " HOSTILE_SHOWN "\n");
	assert_harmless();
	for (int round = 0; round < 100; round++) {
		char noise[300] = { 0 };

		seeded_fill(&random, noise, seeded_below(&random, sizeof(noise)));
		render_with_text_everywhere(noise);
		assert_harmless();
	}
}

static void colour_changes_nothing_else(void **state)
{
	char *plain, *kept;

	(void)state;
	render(sample_blocked_report(), 80);
	assert_hides("\033");
	plain = must_strdup(text);
	render_styled(sample_blocked_report(),
		      (struct text_style){ .colour = true, .width = 80, .details = true });
	assert_shows("\033[0;1;31mBLOCKED\033[0m");
	kept = text;
	for (const char *next = text; *next; next++)
		if (*next == '\033')
			next = strchr(next, 'm');
		else
			*kept++ = *next;
	*kept = '\0';
	assert_string_equal(text, plain);
	free(plain);
}

static void figures_say_where_they_come_from(void **state)
{
	struct report *report = sample_healthy_report();

	(void)state;
	report->loops.items->allocation_known = true;
	report->loops.items->allocation_bytes_per_s = 30.0 * MIB;
	report->quality.unnamed_js_frames = 12;
	report->omitted.gc_pauses = 3;
	render(report, WIDE);
	assert_shows("40 pauses, 580 ms in total, worst 20 ms (sampled)\n");
	assert_shows("120 MiB used of 4.0 GiB, allocating 30 MiB/s\n");
	assert_shows("cgroup   use unknown, quota 50 ms in 100 ms, throttled 12 times for 640 ms");
	assert_shows("host     45% of 2 CPUs\n");
	assert_shows("████▎        43%  4.30 s  loadCatalog");
	assert_shows("12 of 40,210 JavaScript frames unnamed");
	assert_shows("Omitted  3 GC pauses");
}

static void without_details_only_telling_figures_stay(void **state)
{
	struct report *report = sample_blocked_report();

	(void)state;
	render_styled(report, (struct text_style){ .width = WIDE });
	assert_shows("throttled 12 times for 640 ms");
	assert_hides("4.30 s  loadCatalog");
	assert_hides("Turns");
	assert_hides("Samples");

	report = sample_healthy_report();
	report->cpu.cnt = 1;
	report->quality.lost_events = 3;
	render_styled(report, (struct text_style){ .width = WIDE });
	assert_shows("4.30 s  loadCatalog");
	assert_shows("3 events lost");
	assert_hides("CPU by source");
}

/* As a class's name starts a heap's headline. tests/e2e/markdown.test.js renders all the rest. */
static void markdown_makes_no_block_of_a_name_that_starts_a_line(void **state)
{
	static const char *const rows[][2] = {
		{ "- a - b", "`-` a - b\n" }, { "+ a", "`+` a\n" }, { "1. a 2.", "`1.` a 2.\n" },
		{ "1) a", "`1)` a\n" },	      { "===", "`===`\n" }, { "     a", "a\n" },
		{ "> # a", "`> #` a\n" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		struct capture capture;
		struct page page = page_open(capture_begin(&capture),
					     &(struct text_style){ .markdown = true });

		page_words(&page, INK_PLAIN, "%s", rows[i][0]);
		page_end(&page);
		text = capture_end(&capture);
		assert_string_equal(text, rows[i][1]);
		free_text(state);
	}
}

static void watch_lines_carry_the_time_of_day(void **state)
{
	const struct text_style style = { .width = WIDE };
	struct report *report = sample_blocked_report();
	struct wall_anchor anchor = { report->start_ns, report->wall_start_ns };
	struct stall *stall = report->stalls.items;
	struct capture capture;
	FILE *out = capture_begin(&capture);

	(void)state;
	setenv("TZ", "UTC", 1);
	text_stall(out, &style, &anchor, stall, false);
	text_wake_delay(out, &style, &anchor, report->wake_delays.items, true);
	stall->ongoing = stall->started_before_attach = true;
	stall->start_ns = report->start_ns - NS_PER_S;
	text_stall(out, &style, &anchor, stall, false);
	text = capture_end(&capture);
	assert_shows("16:00:00.267 stall of 312 ms  json-heavy  loadCatalog  "
		     "/srv/shop/src/catalog.ts:42:24\n");
	assert_shows("16:00:01.765 wake delay of 61 ms  cpu-throttled [pid 4242]\n");
	assert_shows("15:59:59.000 STUCK NOW for at least 312 ms");
}

static void a_guilty_route_is_never_among_the_rest(void **state)
{
	struct route_summary routes[30] = { [29] = { { "GET", "/guilty" }, .stall_cnt = 1 } };
	struct report report = { .requests = { .followed = true,
					       .routes = { .items = routes,
							   .cnt = ARRAY_SIZE(routes) } } };

	(void)state;
	render(&report, WIDE);
	assert_shows("GET /guilty, caused 1 stall");
	assert_shows("and 25 more");
}

#define text_test(test) cmocka_unit_test_teardown(test, free_text)

int main(void)
{
	const struct CMUnitTest tests[] = {
		text_test(first_screen_names_every_finding),
		text_test(findings_that_fit_are_shown_once),
		text_test(healthy_stands_beside_advisories),
		text_test(seeing_no_loop_is_not_health),
		text_test(a_young_stall_at_the_end_is_not_called_stuck),
		text_test(a_findings_own_call_is_no_other_hot_function),
		text_test(a_hot_functions_long_path_loses_its_start),
		text_test(a_stall_older_than_the_attach_is_a_lower_bound),
		text_test(wake_delays_alone_are_not_health),
		text_test(a_cluster_shows_a_shared_fault_once),
		text_test(stalled_workers_do_not_block_the_main_loop),
		text_test(a_worker_alone_says_nothing_of_the_main_loop),
		text_test(a_recording_lists_its_worst_stalls),
		text_test(a_guilty_route_is_never_among_the_rest),
		text_test(lines_fit_the_width),
		text_test(a_long_path_stays_whole),
		text_test(call_paths_fold_what_is_not_the_application),
		text_test(no_text_of_the_target_drives_the_terminal),
		text_test(colour_changes_nothing_else),
		text_test(figures_say_where_they_come_from),
		text_test(without_details_only_telling_figures_stay),
		text_test(markdown_makes_no_block_of_a_name_that_starts_a_line),
		text_test(watch_lines_carry_the_time_of_day),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
