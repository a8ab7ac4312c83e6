/* From scripted calls and looks at pools, through the ledger and the analysis, to the findings. */
#include <stdio.h>

#include "tests/unit/support/unit.h"
#include "userspace/analysis/analysis.h"
#include "userspace/analysis/calls/call_findings.h"
#include "userspace/report/wording/wording.h"
#include "userspace/requests/ledger.h"

#define DB "10.0.0.1:5432"
#define ITEMS "SELECT … FROM items WHERE order_id = ?"
#define SEARCH "SELECT … FROM orders WHERE note LIKE ?"
#define LOOK_MS 250
#define MS(ms) ((uint64_t)((ms) * (double)NS_PER_MS))

#define APP_FRAME(function, line)                                                 \
	&(const struct frame)                                                     \
	{                                                                         \
		FRAME_JS, ORIGIN_APP, function, "/app/shop.js", .at = { line, 1 } \
	}
#define STACK_OF(frames) ((struct stack){ frames, ARRAY_SIZE(frames) })

static const struct frame *const items_of[] = { APP_FRAME("itemsOf", 15) };
static const struct frame *const searcher[] = { APP_FRAME("search", 30) };
static const struct frame *const reserver[] = { APP_FRAME("reserve", 41) };
static const struct frame *const waiter[] = { APP_FRAME("findOrder", 37) };

static struct stage {
	struct loop_outlet outlet;
	struct request_book book;
	struct attribution *attribution;
	struct ledger *ledger;
	struct call_book *calls;
	struct analysis *analysis;
	struct report *report;
	uint64_t now_ns;
	char announced[100];
	struct link_state idle;
	int idle_cnt;
} stage;

static void analyse(void *context, const struct event *event)
{
	(void)context;
	analysis_accept(stage.analysis, event);
}

static void emit(struct event event)
{
	event.time_ns = stage.now_ns;
	event.pid = event.tid = 1;
	analyse(NULL, &event);
}

static void note_finding(void *context, const struct finding *finding, uint64_t time_ns)
{
	size_t used = strlen(stage.announced);

	(void)context;
	(void)time_ns;
	snprintf(stage.announced + used, sizeof(stage.announced) - used, "%c%s",
		 finding->ongoing ? '+' : '-', cause_names[finding->blame.cause]);
}

static int set_up(void **state)
{
	(void)state;
	memset(&stage, 0, sizeof(stage));
	stage.now_ns = 1000 * NS_PER_S;
	stage.outlet = (struct loop_outlet){ 1, 1, .sink = { analyse, NULL } };
	stage.attribution = attribution_new(&stage.book, NULL);
	stage.ledger = ledger_new(&stage.outlet, &stage.book, stage.attribution, MS(50), MS(50));
	stage.calls = ledger_calls(stage.ledger);
	stage.analysis = analysis_new((struct stall_listener){ .on_finding = note_finding });
	emit((struct event){ EVENT_RUN, .run = { "ebpf", .threshold_ns = MS(50) } });
	emit((struct event){ .kind = EVENT_LOOP });
	ledger_settle(stage.ledger, stage.now_ns, false);
	return 0;
}

static int tear_down(void **state)
{
	(void)state;
	ledger_free(stage.ledger);
	attribution_free(stage.attribution);
	report_free(stage.report ?: analysis_finish(stage.analysis));
	return 0;
}

static void start_afresh(void)
{
	tear_down(NULL);
	set_up(NULL);
}

static void settle(bool last)
{
	for (int i = 0; i < stage.idle_cnt && ledger_sums_are_due(stage.ledger, stage.now_ns, last);
	     i++)
		call_book_see_link(stage.calls, &stage.idle);
	ledger_settle(stage.ledger, stage.now_ns, last);
}

static void pass_ms(double ms)
{
	stage.now_ns += MS(ms);
	settle(false);
}

static struct request *ask(const char *path)
{
	struct request *request = request_open(&stage.book, stage.now_ns);

	strcpy(request->method, "GET");
	request->path = must_strdup(path);
	request->awaited_ns = stage.now_ns;
	return request;
}

static void answer(struct request *request, unsigned int status)
{
	request->status = status;
	request->responded_ns = stage.now_ns;
	request_end(&stage.book, request, REQUEST_ANSWERED, stage.now_ns);
}

static struct ended_call query(const char *statement, struct stack caller)
{
	return (struct ended_call){ .name = { "postgresql", DB, statement, ROLE_QUERY,
					      .is_database = true, .caller = caller } };
}

/* It ends now. `request` may be NULL. */
static void end_call(struct ended_call call, const struct request *request, double ms)
{
	call.start_ns = stage.now_ns - MS(ms);
	call.end_ns = stage.now_ns;
	call.request_id = request ? request->id : 0;
	call_book_add(stage.calls, &call);
	call_book_charge(stage.calls, &call);
}

static void call_in_a_row(struct ended_call call, const struct request *request, int cnt, double ms,
			  double gap_ms)
{
	while (cnt--) {
		pass_ms(gap_ms + ms);
		end_call(call, request, ms);
	}
}

static void serve(struct ended_call call, int cnt, double ms, double gap_ms)
{
	struct request *request = ask("/orders");

	call_in_a_row(call, request, cnt, ms, gap_ms);
	answer(request, 200);
}

/* Ends the watching. `expected` has the types of all findings. */
static void expect(const char *expected)
{
	char *types = must_strdup("");

	ledger_stop(stage.ledger, stage.now_ns);
	settle(true);
	stage.report = analysis_finish(stage.analysis);
	array_for_each(finding, &stage.report->findings)
		format_append(&types, "%s%s", *types ? " " : "", cause_names[finding->blame.cause]);
	array_for_each(finding, &stage.report->requests.findings)
		format_append(&types, "%s%s", *types ? " " : "",
			      route_finding_names[finding->kind]);
	assert_string_equal(types, expected);
	free(types);
}

static const struct blame *blame(void)
{
	return &stage.report->findings.items[0].blame;
}

/* Of the first finding. */
static void assert_says(const char *part)
{
	char *text = format_join(
		wording_finding_size(stage.report->findings.items), ". ",
		format_join(wording_explain(blame()), " ", wording_advise(blame(), LOOP_MAIN)));

	if (!strstr(text, part))
		fail_msg("no \"%s\" in \"%s\"", part, text);
	free(text);
}

static void a_query_for_each_row_is_one_finding(void **state)
{
	struct request *request = ask("/orders");

	(void)state;
	call_in_a_row(query("SELECT … FROM orders", STACK_OF(searcher)), request, 1, 2, 0);
	call_in_a_row(query(ITEMS, (struct stack){ 0 }), request, 200, 4, 0);
	call_in_a_row(query(ITEMS, STACK_OF(items_of)), request, 101, 4, 0);
	answer(request, 200);
	expect("n-plus-one");
	assert_says("301 × " ITEMS ", 4.0 ms each");
	assert_ptr_equal(blame()->culprit, items_of[0]);
	assert_string_equal(stage.report->findings.items->routes->name.route, "/orders");
	assert_int_equal(report_state(stage.report), STATE_DEGRADED);
	assert_int_equal(stage.report->requests.call_cnt, 302);

	const struct kept_request *kept = stage.report->requests.kept.items;

	assert_int_equal(kept->calls.cnt, 2);
	assert_int_equal(kept->calls.items[1].cnt, 301);
	assert_int_equal(kept->calls.items[1].total_ns, MS(1204));
	assert_ptr_equal(stack_caller(kept->calls.items[1].name.caller), items_of[0]);
}

static void it_is_found_in_quick_requests_in_slow_calls_and_in_concurrent_ones(void **state)
{
	(void)state;
	for (int i = 0; i < 5; i++)
		serve(query(ITEMS, STACK_OF(items_of)), 25, 0.2, 0);
	expect("n-plus-one");
	assert_int_equal(stage.report->requests.kept.cnt, 0);

	start_afresh();
	serve(query(ITEMS, STACK_OF(items_of)), 11, 600, 0);
	expect("n-plus-one");

	start_afresh();

	struct request *request = ask("/orders");

	pass_ms(30);
	for (int i = 0; i < 60; i++)
		end_call(query(ITEMS, STACK_OF(items_of)), request, 30);
	answer(request, 200);
	expect("n-plus-one");
}

static void it_comes_before_the_stalls_at_its_own_line(void **state)
{
	struct finding findings[] = {
		{ .severity = SEVERITY_HIGH,
		  .stall_cnt = 1,
		  .blame = { CAUSE_REGEX, .culprit = searcher[0] } },
		{ .severity = SEVERITY_HIGH,
		  .stall_cnt = 1,
		  .blame = { CAUSE_CPU_HOG, .culprit = items_of[0] } },
		{ .severity = SEVERITY_MEDIUM,
		  .blame = { CAUSE_N_PLUS_ONE, .culprit = items_of[0] } },
	};

	(void)state;
	call_findings_explain_requests(
		&(struct call_period){ 0 },
		&(struct report){ .findings = { findings, .cnt = ARRAY_SIZE(findings) } });
	assert_int_equal(findings[0].blame.cause, CAUSE_REGEX);
	assert_int_equal(findings[1].blame.cause, CAUSE_N_PLUS_ONE);
	assert_int_equal(findings[1].severity, SEVERITY_HIGH);
	assert_int_equal(findings[2].blame.cause, CAUSE_CPU_HOG);
}

static void repeats_by_design_are_no_finding(void **state)
{
	struct ended_call plain = query(ITEMS, STACK_OF(items_of)), pipelined = plain, page = plain,
			  fetch = plain, unknown = query("prepared statement", (struct stack){ 0 });
	struct request *request = ask("/account");
	char statement[32];

	(void)state;
	for (int i = 0; i < 100; i++) {
		snprintf(statement, sizeof(statement), "SELECT … FROM table%d", i);
		call_in_a_row(query(statement, STACK_OF(searcher)), request, 1 + i % 3, 3, 0);
	}
	answer(request, 200);
	pipelined.is_batched = unknown.name.is_vague = true;
	page.name.statement = SEARCH;
	page.reply_bytes = 100 * KIB;
	fetch.name.role = ROLE_FETCH;
	call_in_a_row(plain, NULL, 1000, 2, 0);
	serve(pipelined, 100, 2, 0);
	serve(page, 100, 2, 0);
	serve(fetch, 100, 2, 0);
	serve(unknown, 100, 2, 0);
	serve(plain, 9, 20, 0);
	serve(plain, 30, 1, 100);
	expect("");
}

static void the_line_is_above_a_helper_that_all_statements_go_through(void **state)
{
	const struct frame *helper = APP_FRAME("query", 3);
	const struct frame *const repeated[] = { helper, items_of[0] }, *const other[] = {
		helper, searcher[0]
	};

	(void)state;
	serve(query(SEARCH, STACK_OF(other)), 1, 2, 0);
	serve(query(ITEMS, STACK_OF(repeated)), 100, 2, 0);
	expect("n-plus-one");
	assert_ptr_equal(blame()->culprit, items_of[0]);
}

static void a_slow_query_is_told_from_strays_and_from_waits(void **state)
{
	struct ended_call slow = query(SEARCH, STACK_OF(searcher)),
			  blocking = query("BLPOP ?", STACK_OF(waiter));

	(void)state;
	blocking.name.role = ROLE_WAIT;
	call_in_a_row(blocking, NULL, 5, 5000, 0);
	call_in_a_row(slow, NULL, 500, 2, 0);
	call_in_a_row(slow, NULL, 1, 900, 0);
	expect("");

	start_afresh();
	for (int i = 0; i < 3; i++)
		serve(slow, 1, 300, 0);
	expect("slow-query");
	assert_says(SEARCH ", 300 ms each in 3 of 3 calls");
	assert_ptr_equal(blame()->culprit, searcher[0]);

	/* An outage of seconds is a tiny share of a long run. */
	start_afresh();
	call_in_a_row(slow, NULL, 10000, 2, 100);
	call_in_a_row(slow, NULL, 20, 400, 0);
	expect("slow-query");

	start_afresh();
	call_book_set_slow(stage.calls, MS(100));
	call_in_a_row(slow, NULL, 5, 60, 0);
	expect("slow-query");
}

static void many_slow_statements_are_a_slow_server(void **state)
{
	char statement[32];

	(void)state;
	for (int i = 0; i < 6; i++) {
		snprintf(statement, sizeof(statement), "SELECT … FROM table%d", i);
		serve(query(statement, (struct stack){ 0 }), 1, 700, 0);
	}
	expect("slow-query");
	assert_says("5 other statements are slow too");
}

static void a_query_with_no_reply_explains_the_requests_that_hang(void **state)
{
	struct ended_call stuck = query(SEARCH, STACK_OF(searcher));

	(void)state;
	stuck.start_ns = stage.now_ns;
	stuck.request_id = ask("/search")->id;
	stuck.is_open = true;
	ask("/other");
	pass_ms(6000);
	stuck.end_ns = stage.now_ns;
	call_book_see_open(stage.calls, &stuck);
	call_book_charge(stage.calls, &stuck);
	expect("slow-query requests-hanging");
	assert_says("no reply after 6.00 s");
	assert_says("Requests that had no response: 1.");
	assert_string_equal(stage.report->requests.findings.items->name.route, "/other");
}

static void a_query_with_no_line_gets_that_of_its_like_or_of_its_requests(void **state)
{
	struct ended_call ended = query("prepared statement", STACK_OF(searcher)),
			  stuck = query("prepared statement", (struct stack){ 0 });

	(void)state;
	ended.name.is_vague = stuck.name.is_vague = true;
	for (int has_ended_ones = 1; has_ended_ones >= 0; has_ended_ones--) {
		call_in_a_row(ended, NULL, 3 * has_ended_ones, 700, 0);
		stuck.start_ns = stage.now_ns;
		stuck.request_id = ask("/search")->id;
		pass_ms(6000);
		stuck.end_ns = stage.now_ns;
		call_book_see_open(stage.calls, &stuck);
		call_book_charge(stage.calls, &stuck);
		emit((struct event){ EVENT_SUSPENDED, .suspended = { POOL_NONE, 1, STACK_OF(waiter),
								     NULL, "GET", "/search" } });
		expect("slow-query");
		assert_ptr_equal(blame()->culprit, has_ended_ones ? searcher[0] : waiter[0]);
		start_afresh();
	}
}

static void commands_behind_a_slow_one_of_redis_are_its_finding(void **state)
{
	struct ended_call keys = query("KEYS ?", STACK_OF(searcher)),
			  get = query("GET ?", STACK_OF(items_of));

	(void)state;
	keys.name.protocol = get.name.protocol = "redis";
	call_in_a_row(get, NULL, 30, 1, 0);
	call_in_a_row(get, NULL, 8, 600, 0);
	call_in_a_row(keys, NULL, 2, 600, 0);
	expect("slow-query");
	assert_says("KEYS ?, 600 ms each");
	assert_says("slow too: 1.");
	assert_ptr_equal(blame()->culprit, searcher[0]);
}

static void a_slow_write_names_the_transaction_that_was_left_open(void **state)
{
	static const char *const cases[][2] = {
		{ "DELETE FROM stock WHERE id = ?",
		  "end the transaction that ran UPDATE stock SET …" },
		{ "SELECT … FROM stock FOR UPDATE", "Look for a lock first" },
		{ SEARCH, "add an index" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		stage.idle =
			(struct link_state){ query("UPDATE stock SET …", STACK_OF(reserver)).name,
					     .idle_ns = MS(1500),
					     .session = SESSION_IN_TRANSACTION };
		stage.idle_cnt = 1;
		call_in_a_row(query(cases[i][0], STACK_OF(searcher)), NULL, 3, 1500, 0);
		stage.idle_cnt = 0;
		pass_ms(1000);
		pass_ms(5000);
		expect("slow-query");
		assert_says(cases[i][1]);
		start_afresh();
	}
}

/* A pool of four, with 20 calls waiting. */
struct pool_script {
	uint32_t busy_cnt, unused_cnt, opening_cnt, holder_cnt;
	int call_cnt; /* between two looks */
	double call_ms;
	enum call_role role;
	int idle_cnt;
	bool idle_are_silent, idle_come_back, is_for_no_request;
};

static void watch_pool(struct pool_script script, int ms)
{
	struct ended_call call = query(SEARCH, STACK_OF(searcher));
	struct link_state idle = { query("BEGIN", STACK_OF(reserver)).name,
				   .session = SESSION_IN_TRANSACTION };

	call.name.role = script.role;
	if (script.idle_are_silent)
		idle = (struct link_state){ { .target = DB }, .is_silent = true };
	for (int passed_ms = LOOK_MS; passed_ms <= ms; passed_ms += LOOK_MS) {
		stage.now_ns += MS(LOOK_MS);
		emit((struct event){ EVENT_POOL, .pool = { POOL_PG, DB, 4, 4, 0, 20,
							   script.busy_cnt, script.unused_cnt,
							   script.opening_cnt, MS(LOOK_MS) } });
		emit((struct event){
			EVENT_SUSPENDED,
			.suspended = { POOL_PG, 16, STACK_OF(waiter), "pool.connect()", "GET",
				       script.is_for_no_request ? NULL : "/orders/:orderId" } });
		if (script.holder_cnt && passed_ms % 1000 == 0)
			emit((struct event){ EVENT_SUSPENDED,
					     .suspended = { POOL_PG, script.holder_cnt,
							    STACK_OF(items_of), "pool.query()",
							    .is_holder = true } });
		for (int i = 0; i < script.call_cnt; i++)
			end_call(call, NULL, script.call_ms);
		idle.idle_ns = script.idle_come_back ? MS(1500) : MS(passed_ms);
		stage.idle = idle;
		stage.idle_cnt = script.idle_cnt;
		pass_ms(0);
	}
}

static void each_state_of_a_full_pool_is_told(void **state)
{
	static const struct {
		struct pool_script script;
		const char *state, *words;
	} cases[] = {
		{ { .busy_cnt = 4, .call_cnt = 25, .call_ms = 40 },
		  "busy",
		  "busy, mostly with " SEARCH " (40 ms each), from search (shop.js:30)" },
		{ { .busy_cnt = 4, .call_cnt = 25, .call_ms = 40 }, "busy", "calls wait 200 ms" },
		{ { .unused_cnt = 4, .idle_cnt = 4 },
		  "leaked",
		  "transaction: 4. Their last call was BEGIN. It came from reserve (shop.js:41)" },
		{ { .unused_cnt = 4, .idle_cnt = 4, .idle_are_silent = true },
		  "leaked",
		  "client.release()" },
		{ { .busy_cnt = 1, .unused_cnt = 3, .call_cnt = 25, .call_ms = 10, .idle_cnt = 3 },
		  "leaked",
		  "3 of 4 connections" },
		{ { .unused_cnt = 4, .call_cnt = 10, .call_ms = 1 }, "held", "move other awaits" },
		{ { .unused_cnt = 4,
		    .call_cnt = 1,
		    .call_ms = 1,
		    .idle_cnt = 3,
		    .idle_come_back = true },
		  "held",
		  "are given back" },
		{ { .idle_cnt = 4, .idle_are_silent = true },
		  "silent",
		  "Either they were never given back" },
		{ { .busy_cnt = 4, .idle_cnt = 4, .idle_are_silent = true },
		  "unanswered",
		  "most often a lock" },
		{ { .unused_cnt = 4, .call_cnt = 10, .call_ms = 1, .role = ROLE_TRANSACTION },
		  "held",
		  "calls wait 1.00 s" },
		/* A variable may still name a connection that was given back. */
		{ { .unused_cnt = 4, .holder_cnt = 2, .idle_cnt = 4 },
		  "leaked",
		  "client.release()" },
		{ { .unused_cnt = 4, .holder_cnt = 4, .call_cnt = 10, .call_ms = 1 },
		  "held",
		  "are given back" },
		{ { .busy_cnt = 4, .call_cnt = 1, .call_ms = 1000, .role = ROLE_WAIT },
		  "listening",
		  "wait by design" },
		/* The idle connections are those of another client. */
		{ { .unused_cnt = 4,
		    .call_cnt = 10,
		    .call_ms = 1,
		    .idle_cnt = 4,
		    .idle_are_silent = true },
		  "held",
		  "are given back" },
		{ { .opening_cnt = 4 }, "opening", "does not accept" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		if (i)
			start_afresh();
		watch_pool(cases[i].script, 4000);
		expect("pool-exhausted");
		assert_string_equal(blame()->evidence.texts[EVIDENCE_POOL_STATE], cases[i].state);
		assert_says(cases[i].words);
		assert_says("This line waits in pool.connect().");
		assert_ptr_equal(blame()->culprit, waiter[0]);
	}
}

static void holders_that_wait_for_another_connection_are_a_deadlock(void **state)
{
	(void)state;
	watch_pool(
		(struct pool_script){
			.unused_cnt = 4, .holder_cnt = 4, .idle_cnt = 4, .idle_are_silent = true },
		4000);
	expect("pool-exhausted");
	assert_string_equal(blame()->evidence.texts[EVIDENCE_POOL_STATE], "deadlocked");
	assert_says("This line waits in pool.query() while it holds one.");
	assert_says("pass the client down");
	assert_ptr_equal(blame()->culprit, items_of[0]);
}

static void an_answered_request_shows_its_wait_for_a_pool_that_hands_nothing_on(void **state)
{
	struct request *sleeper = ask("/orders/7");

	(void)state;
	watch_pool((struct pool_script){ .busy_cnt = 4, .call_cnt = 10, .call_ms = 100 }, 3500);

	struct request *waiting = ask("/orders/8");

	watch_pool((struct pool_script){ .busy_cnt = 4, .call_cnt = 10, .call_ms = 100 }, 500);
	answer(sleeper, 200);
	answer(waiting, 200);
	expect("pool-exhausted");

	const struct kept_request *kept = stage.report->requests.kept.items;

	assert_int_equal(kept[0].breakdown_ns[REQUEST_OTHER_WAIT], MS(4000));
	assert_string_equal(kept[1].parts.items->target, "a free connection to " DB);
}

static void a_queue_alone_is_no_finding(void **state)
{
	static const struct pool_script scripts[] = {
		{ .busy_cnt = 4, .call_cnt = 500, .call_ms = 2 }, /* it moves quickly */
		{ .busy_cnt = 4,
		  .call_cnt = 25,
		  .call_ms = 1 }, /* the loop is late for the replies */
		{ .busy_cnt = 4, .call_cnt = 25, .call_ms = 40, .is_for_no_request = true },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(scripts); i++) {
		watch_pool(scripts[i], 4000);
		expect("");
		start_afresh();
	}
	watch_pool((struct pool_script){ .unused_cnt = 4 }, 2 * LOOK_MS);
	expect("");
}

static void a_slow_query_that_fills_the_pool_is_the_slow_query(void **state)
{
	(void)state;
	for (int i = 0; i < 5; i++)
		ask("/orders/7");
	watch_pool((struct pool_script){ .busy_cnt = 4, .call_cnt = 1, .call_ms = 1000 }, 4000);
	expect("slow-query");
	assert_says("That fills the pg pool of 4");
	assert_ptr_equal(blame()->culprit, searcher[0]);
}

static void requests_that_hang_or_fail_behind_a_leak_are_the_leak(void **state)
{
	struct request *timing_out[5];

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(timing_out); i++) {
		timing_out[i] = ask("/orders/7");
		ask("/orders/8");
		answer(ask("/broken"), 500);
	}
	watch_pool((struct pool_script){ .unused_cnt = 4, .idle_cnt = 4 }, 4000);
	for (size_t i = 0; i < ARRAY_SIZE(timing_out); i++)
		answer(timing_out[i], 500);
	expect("pool-exhausted requests-failing");
	assert_string_equal(stage.report->requests.findings.items->name.route, "/broken");
	assert_says("no response: 5. Requests that failed while waiting: 5.");
	assert_string_equal(stage.report->requests.kept.items->parts.items->target,
			    "a free connection to " DB);
}

static void a_pool_that_the_heap_does_not_show_is_found_by_its_waits(void **state)
{
	struct ended_call call = query(SEARCH, STACK_OF(searcher));

	(void)state;
	call.pool_wait_ns = MS(150);
	for (int i = 0; i < 20; i++)
		serve(call, 1, 20, 150);
	expect("pool-exhausted");
	assert_says("calls wait 150 ms for a connection to " DB);
	assert_ptr_equal(blame()->culprit, searcher[0]);

	/* Such quick calls cannot have kept it waiting. */
	start_afresh();
	for (int i = 0; i < 20; i++)
		serve(call, 1, 0.5, 150);
	expect("");
}

static void a_hanging_route_names_the_line_where_it_is_suspended(void **state)
{
	(void)state;
	for (int i = 0; i < 5; i++)
		ask("/orders/7");
	pass_ms(4000);
	emit((struct event){ EVENT_SUSPENDED,
			     .suspended = { POOL_NONE, 5, STACK_OF(waiter), "lock.acquire()", "GET",
					    "/orders/:orderId" } });
	expect("requests-hanging");
	assert_ptr_equal(stage.report->requests.findings.items->culprit, waiter[0]);
}

static void a_finding_is_announced_as_it_sets_in_and_ends(void **state)
{
	(void)state;
	for (int i = 0; i < 30; i++)
		serve(query(ITEMS, STACK_OF(items_of)), 100, 4, 0);
	assert_string_equal(stage.announced, "+n-plus-one");
	call_in_a_row(query(ITEMS, STACK_OF(items_of)), NULL, 120, 1, 100);
	assert_string_equal(stage.announced, "+n-plus-one-n-plus-one");
	expect("n-plus-one");
}

static void a_finding_is_announced_in_each_recording_of_a_service(void **state)
{
	(void)state;
	for (int i = 0; i < 30; i++)
		serve(query(ITEMS, STACK_OF(items_of)), 100, 4, 0);

	/* The next recording is of an earlier time. */
	struct analysis *analysis = stage.analysis;

	stage.analysis = analysis_new((struct stall_listener){ 0 });
	start_afresh();
	report_free(analysis_finish(stage.analysis));
	stage.analysis = analysis;
	for (int i = 0; i < 30; i++)
		serve(query(ITEMS, STACK_OF(items_of)), 100, 4, 0);
	assert_string_equal(stage.announced, "+n-plus-one");
}

static void the_figures_of_one_process_are_not_given_as_those_of_several(void **state)
{
	(void)state;
	serve(query(ITEMS, STACK_OF(items_of)), 100, 4, 0);
	expect("n-plus-one");
	stage.report->findings.items[0].process_cnt = 2;

	char *text = wording_finding_size(stage.report->findings.items);

	assert_non_null(strstr(text, ", in the worst of 2 processes"));
	free(text);
}

static void statements_are_bounded_and_still_counted(void **state)
{
	char statement[32];

	(void)state;
	for (int i = 0; i < 10000; i++) {
		snprintf(statement, sizeof(statement), "SELECT … FROM table%d", i);
		call_in_a_row(query(statement, STACK_OF(searcher)), NULL, 1, 0.01,
			      i < 5000 ? 0 : 20);
	}
	serve(query(ITEMS, STACK_OF(items_of)), 100, 4, 0);
	expect("n-plus-one");
	assert_int_equal(stage.report->requests.call_cnt, 10100);
	assert_int_equal(stage.report->requests.calls.cnt, 200);
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_query_for_each_row_is_one_finding),
		TEST(it_is_found_in_quick_requests_in_slow_calls_and_in_concurrent_ones),
		cmocka_unit_test(it_comes_before_the_stalls_at_its_own_line),
		TEST(repeats_by_design_are_no_finding),
		TEST(the_line_is_above_a_helper_that_all_statements_go_through),
		TEST(a_slow_query_is_told_from_strays_and_from_waits),
		TEST(many_slow_statements_are_a_slow_server),
		TEST(a_query_with_no_reply_explains_the_requests_that_hang),
		TEST(a_query_with_no_line_gets_that_of_its_like_or_of_its_requests),
		TEST(commands_behind_a_slow_one_of_redis_are_its_finding),
		TEST(a_slow_write_names_the_transaction_that_was_left_open),
		TEST(each_state_of_a_full_pool_is_told),
		TEST(holders_that_wait_for_another_connection_are_a_deadlock),
		TEST(an_answered_request_shows_its_wait_for_a_pool_that_hands_nothing_on),
		TEST(a_queue_alone_is_no_finding),
		TEST(a_slow_query_that_fills_the_pool_is_the_slow_query),
		TEST(requests_that_hang_or_fail_behind_a_leak_are_the_leak),
		TEST(a_pool_that_the_heap_does_not_show_is_found_by_its_waits),
		TEST(a_hanging_route_names_the_line_where_it_is_suspended),
		TEST(a_finding_is_announced_as_it_sets_in_and_ends),
		TEST(a_finding_is_announced_in_each_recording_of_a_service),
		TEST(the_figures_of_one_process_are_not_given_as_those_of_several),
		TEST(statements_are_bounded_and_still_counted),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
