/* From calls on sockets, through the ledger and the analysis, to the findings about routes. */
#include <stdio.h>

#include "tests/unit/support/unit.h"
#include "userspace/analysis/requests/requests.h"
#include "userspace/analysis/requests/route_table.h"
#include "userspace/report/json/sections.h"
#include "userspace/report/wording/wording.h"
#include "userspace/requests/connections.h"
#include "userspace/requests/ledger.h"

#define TICK_MS 100
#define OK "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"
#define ERROR "HTTP/1.1 503 Busy\r\nContent-Length: 0\r\n\r\n"

static struct stage {
	struct loop_outlet outlet;
	struct request_book book;
	struct attribution *attribution;
	struct connections *connections;
	struct ledger *ledger;
	struct request_analysis *analysis;
	struct report report;
	struct transfer_record record;
	uint64_t now_ns;
} stage;

static void analyse(void *context, const struct event *event)
{
	(void)context;
	request_analysis_accept(stage.analysis, &stage.report, event);
}

static void settle(bool last)
{
	connections_settle(stage.connections, stage.now_ns, last);
	if (last)
		ledger_stop(stage.ledger, stage.now_ns);
	ledger_settle(stage.ledger, stage.now_ns, last);
}

static int set_up(void **state)
{
	(void)state;
	memset(&stage, 0, sizeof(stage));
	stage.now_ns = 1000 * NS_PER_S;
	stage.outlet = (struct loop_outlet){ 1, 1, .sink = { analyse, NULL } };
	stage.attribution = attribution_new(&stage.book, NULL);
	stage.connections = connections_new(&stage.book, stage.attribution, all_protocols);
	stage.ledger = ledger_new(&stage.outlet, &stage.book, stage.attribution, 50 * NS_PER_MS,
				  50 * NS_PER_MS);
	stage.analysis = request_analysis_new();
	settle(false);
	return 0;
}

static int tear_down(void **state)
{
	(void)state;
	ledger_free(stage.ledger);
	connections_free(stage.connections);
	attribution_free(stage.attribution);
	request_analysis_free(stage.analysis);
	request_report_release(&stage.report.requests);
	return 0;
}

static void pass_ms(int ms)
{
	for (; ms > 0; ms -= TICK_MS) {
		stage.now_ns += TICK_MS * NS_PER_MS;
		settle(false);
	}
}

static void transfer(int fd, enum transfer_call call, const char *text)
{
	struct transfer_record *record = &stage.record;

	record->header.time_ns = stage.now_ns += NS_PER_US;
	record->fd = fd;
	record->call = call;
	record->result = (int)strlen(text);
	record->plain_sz = record->copied_sz = record->is_tls ? 0 : (uint32_t)record->result;
	memcpy(record->bytes, text, strlen(text));
	connections_take(stage.connections, record);
}

static void ask(int first_fd, int cnt, const char *path)
{
	char text[100];

	snprintf(text, sizeof(text), "GET %s HTTP/1.1\r\n\r\n", path);
	for (int fd = first_fd; fd < first_fd + cnt; fd++)
		transfer(fd, TRANSFER_READ, text);
}

/* With NULL, the clients leave. */
static void answer(int first_fd, int cnt, const char *response)
{
	for (int fd = first_fd; fd < first_fd + cnt; fd++) {
		transfer(fd, response ? TRANSFER_WRITE : TRANSFER_READ, response ?: "");
		if (!response)
			transfer(fd, TRANSFER_CLOSE, "");
	}
}

static void serve(int cnt, const char *path, int ms, const char *response)
{
	ask(1000, cnt, path);
	pass_ms(ms);
	answer(1000, cnt, response);
}

/* Ends a period, as --watch does, and checks its one finding; NULL for none. */
static void assert_period(const char *expected)
{
	struct request_report *requests = &stage.report.requests;

	request_analysis_finish(stage.analysis, &stage.report);
	assert_int_equal(requests->findings.cnt, !!expected);
	array_for_each(finding, &requests->findings) {
		char *text = wording_route_finding(finding);

		assert_string_equal(text, expected);
		free(text);
	}
	request_report_release(requests);
	*requests = (struct request_report){ 0 };
}

static void assert_run(const char *expected)
{
	settle(true);
	assert_period(expected);
}

static void a_hang_shows_in_each_period_until_it_ends(void **state)
{
	(void)state;
	ask(1, 4, "/me");
	pass_ms(2000);
	assert_period(NULL);
	pass_ms(4000);
	assert_period("4 requests to GET /me have had no response, the oldest for 6.00 s");
	answer(1, 1, NULL);
	pass_ms(200);
	assert_period("4 requests to GET /me have had no response, the oldest for 6.00 s");
	answer(2, 3, OK);
	pass_ms(2000);
	assert_run(NULL);
}

static void a_route_that_answers_nobody_hangs_under_a_short_deadline_too(void **state)
{
	(void)state;
	ask(1, 19, "/quote");
	stage.now_ns += 80 * NS_PER_MS;
	answer(1, 19, NULL);
	pass_ms(1000);
	assert_run("19 requests to GET /quote had no response until the client gave up, after up "
		   "to 80 ms");
}

static void a_stall_is_no_hang(void **state)
{
	(void)state;
	ask(1, 20, "/me");
	pass_ms(200);

	struct event stall = { EVENT_STALL, .stall = { 7, stage.now_ns } };

	for (int second = 0; second < 20; second++) {
		stall.time_ns = stage.now_ns += NS_PER_S;
		ledger_observe(stage.ledger, &stall);
		settle(false);
	}
	assert_period(NULL);
	assert_run(NULL);
}

static void a_long_poll_is_remembered_from_period_to_period(void **state)
{
	(void)state;
	serve(10, "/poll", 25000, OK);
	pass_ms(1000);
	assert_period(NULL);
	serve(10, "/poll", 20000, NULL);
	ask(1, 10, "/poll");
	pass_ms(24000);
	assert_period(NULL);
	pass_ms(30000);
	assert_run("10 requests to GET /poll have had no response, the oldest for 54.0 s");
}

static void a_poll_that_is_renewed_on_new_connections_does_not_hang(void **state)
{
	(void)state;
	pass_ms(1000);
	answer(1, 5, OK);
	ask(11, 5, "/poll");
	ask(21, 1, "/me");
	pass_ms(8000);
	assert_run("1 request to GET /me has had no response for 8.00 s");
}

static void only_the_first_of_a_pipeline_hangs_and_an_upload_does_not(void **state)
{
	(void)state;
	ask(1, 1, "/me");
	ask(1, 1, "/behind");
	transfer(2, TRANSFER_READ, "PUT /file HTTP/1.1\r\nContent-Length: 9\r\n\r\nabc");
	pass_ms(9000);
	assert_run("1 request to GET /me has had no response for 9.00 s");
}

static void serve_steadily(int seconds)
{
	for (int second = 0; second < seconds; second++) {
		serve(99, "/me", 0, OK);
		serve(1, "/me", 0, ERROR);
		pass_ms(1000);
	}
}

static void a_short_outage_in_a_long_run_is_found(void **state)
{
	(void)state;
	serve_steadily(100);
	assert_period(NULL);
	serve_steadily(100);
	serve(400, "/me", 0, ERROR);
	pass_ms(1000);
	assert_period("500 of 10,400 requests to GET /me failed, with status 503");
	serve_steadily(100);
	serve(200, "/me", 10000, NULL);
	serve(20, "/me", 9900, OK);
	assert_run("200 requests to GET /me had no response until the client gave up, after up to "
		   "10.0 s");
}

static void errors_that_are_spread_over_routes_count_together(void **state)
{
	(void)state;
	for (char path[] = "/a"; path[1] < 'g'; path[1]++)
		serve(1, path, 0, ERROR);
	assert_run("6 of 6 requests to various routes failed, with status 503");
}

static void the_first_release_s_events_are_judged_too(void **state)
{
	struct event event = { EVENT_REQUEST, stage.now_ns,
			       .request = { { "id", "GET", "/me", "/me" },
					    .duration_ns = 7 * NS_PER_S,
					    .outcome = REQUEST_UNFINISHED } };

	(void)state;
	analyse(NULL, &event);
	assert_period("1 request to GET /me has had no response for 7.00 s");
	event.request.breakdown_ns[REQUEST_BEHIND] = 6 * NS_PER_S;
	analyse(NULL, &event);
	assert_period(NULL);
}

static void what_cannot_be_followed_is_lost(void **state)
{
	char ciphertext[200] = "";

	(void)state;
	memset(ciphertext, 'x', sizeof(ciphertext) - 1);
	stage.record.is_tls = stage.record.js_entry_sp = 1;
	for (int exchange = 0; exchange < 4; exchange++) {
		transfer(1, TRANSFER_READ, ciphertext);
		transfer(1, TRANSFER_WRITE, ciphertext);
	}
	settle(true);
	assert_int_equal(stage.report.requests.counts.lost_cnt, 3);
	assert_period(NULL);
}

static void the_route_of_a_stall_has_a_row_in_a_full_table(void **state)
{
	struct route_table table = { 0 };
	struct route_name guilty = route_name_of("GET", "job");
	char name[16];
	size_t found_cnt = 0;

	(void)state;
	for (int i = 0; i < 2 * ROUTES_MAX; i++) {
		snprintf(name, sizeof(name), "job %d", i);
		route_table_add(&table, 0, &(struct route_event){ "GET", name, .cnt = 1 });
	}
	route_table_add_stall(&table, &guilty, NS_PER_S);
	route_table_finish(&table, &stage.report.requests);
	array_for_each(route, &stage.report.requests.routes)
		found_cnt += route_names_equal(&route->name, &guilty) && route->stall_cnt;
	assert_int_equal(found_cnt, 1);
	route_table_clear(&table);
}

static void a_rare_word_and_a_busy_slug_stay_among_slugs(void **state)
{
	char path[16];

	(void)state;
	for (int i = 0; i < 3000; i++) {
		snprintf(path, sizeof(path), "/item-%d", i % 1000);
		serve(1, i > 1000 && i % 40 == 0 ? "/sign-in" : path, i % 100 ? 0 : 100, OK);
	}
	serve(1, "/checkout", 0, OK);
	settle(true);
	request_analysis_finish(stage.analysis, &stage.report);
	assert_int_equal(stage.report.requests.routes.cnt, 3);
	array_for_each(route, &stage.report.requests.routes)
		assert_non_null(strstr("/:id /sign-in /checkout", route->name.route));
}

#define STAGED(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		STAGED(a_hang_shows_in_each_period_until_it_ends),
		STAGED(a_route_that_answers_nobody_hangs_under_a_short_deadline_too),
		STAGED(a_stall_is_no_hang),
		STAGED(a_long_poll_is_remembered_from_period_to_period),
		STAGED(a_poll_that_is_renewed_on_new_connections_does_not_hang),
		STAGED(only_the_first_of_a_pipeline_hangs_and_an_upload_does_not),
		STAGED(a_short_outage_in_a_long_run_is_found),
		STAGED(errors_that_are_spread_over_routes_count_together),
		STAGED(the_first_release_s_events_are_judged_too),
		STAGED(what_cannot_be_followed_is_lost),
		STAGED(the_route_of_a_stall_has_a_row_in_a_full_table),
		STAGED(a_rare_word_and_a_busy_slug_stay_among_slugs),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
