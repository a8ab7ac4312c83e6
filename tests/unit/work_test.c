/* From the requests that samples show to that of a stall, a finding and the table of routes. */
#include "core/mask/mask.h"
#include "core/route.h"
#include "tests/unit/support/scripted_loop.h"
#include "tests/unit/support/seeded.h"
#include "tests/unit/support/traffic_stage.h"

#define WORK(route, path) ((struct work){ true, "GET", route, path, .socket_fd = 5 })
#define NOBODY ((struct work){ .was_read = true })
#define UNREAD ((struct work){ 0 })

static void work_for(unsigned int ms, const char *function, struct work work)
{
	const struct frame *frame =
		catalog_frame(run.catalog, &(struct frame){ FRAME_JS, ORIGIN_APP, function,
							    "/app/main.js", .at = { 1, 1 } });
	struct activity activity = { .stack = { &frame, 1 }, .call.fd = -1, .work = work };

	run.now_ns += ms * NS_PER_MS;
	emit((struct event){ EVENT_SAMPLE,
			     .sample = { run.turn, ms * NS_PER_MS, ms * NS_PER_MS, activity } });
}

static void infer(const char *route, const char *path)
{
	emit((struct event){ EVENT_BLAME, .context_id = 7,
			     .blame = { run.turn,
					run.now_ns - run.turn_start_ns,
					true,
					{ "trace", "GET", path, route } } });
}

static void end_stall(void)
{
	emit((struct event){ EVENT_STALL,
			     .stall = { run.turn++, run.turn_start_ns, STALL_ENDED } });
	run.turn_start_ns = run.now_ns;
}

static const struct guilty_request *expect_request(const char *route, const char *path)
{
	end_stall();
	run.report = analysis_finish(run.analysis);

	const struct guilty_request *request = &run.report->stalls.items[0].request;

	assert_string_equal(request->label.name.route, route);
	assert_string_equal(request->label.path, path);
	return request;
}

static void a_route_is_guessed_where_there_is_no_framework(void **state)
{
	(void)state;
	work_for(60, "list", WORK(NULL, "/users/42/files/***"));
	assert_false(expect_request("/users/:id/files/:id", "/users/42/files/***")->inferred);
	assert_string_equal(run.report->findings.items[0].routes[0].name.route,
			    "/users/:id/files/:id");
	assert_int_equal(run.report->requests.routes.cnt, 0);
}

static void several_requests_of_a_route_leave_only_the_route(void **state)
{
	(void)state;
	work_for(30, "list", WORK("/users/:name", "/users/ann"));
	work_for(30, "list", WORK("/users/:name", "/users/bob"));
	work_for(30, "list", WORK("/users/:name", "/users/eve"));
	assert_int_equal(expect_request("/users/:name", "/users/:name")->own_ns, 90 * NS_PER_MS);
}

static void routes_that_share_a_stall_evenly_are_not_named(void **state)
{
	(void)state;
	work_for(40, "list", WORK("/a", "/a"));
	work_for(30, "list", WORK("/b", "/b"));
	work_for(30, "list", WORK("/c", "/c"));
	expect_request("", "");
}

static void the_request_is_that_of_the_culprit(void **state)
{
	(void)state;
	work_for(50, "parse", WORK("/a", "/a"));
	work_for(40, "sort", WORK("/a", "/a"));
	work_for(70, "hash", WORK("/b", "/b"));
	assert_int_equal(expect_request("/b", "/b")->own_ns, 70 * NS_PER_MS);
	assert_string_equal(run.report->stalls.items[0].blame.culprit->name, "hash");
}

static void a_request_beside_a_longer_job_is_not_named(void **state)
{
	(void)state;
	work_for(40, "list", WORK("/a", "/a"));
	work_for(60, "job", UNREAD);
	expect_request("", "");
}

static void nor_one_that_shares_a_function_with_it(void **state)
{
	(void)state;
	work_for(40, "list", WORK("/a", "/a"));
	work_for(60, "list", NOBODY);
	expect_request("", "");
}

static void a_unit_of_work_stands_in_for_a_route(void **state)
{
	(void)state;
	work_for(60, "send", (struct work){ true, .unit = UNIT_BULLMQ, .unit_name = "mail:hello" });
	assert_int_equal(expect_request("mail:hello", "mail:hello")->unit.kind, UNIT_BULLMQ);
}

static void each_operation_of_a_route_is_counted_apart(void **state)
{
	struct work work = WORK("/graphql", "/graphql");

	(void)state;
	work.unit = UNIT_GRAPHQL;
	for (int i = 0; i < 3; i++) {
		work.unit_name = i ? "query B" : "query A";
		work.unit_field = i == 2 ? "Query.c" : "Query.b";
		work_for(60, "resolve", work);
		if (i < 2)
			end_stall();
	}
	assert_string_equal(expect_request("/graphql", "/graphql")->unit.field, "Query.b");

	const struct guilty_route *routes = run.report->findings.items[0].routes;

	assert_int_equal(routes[0].stall_cnt, 2);
	assert_string_equal(routes[0].unit.name, "query B");
	assert_string_equal(routes[0].unit.field, "");
	assert_string_equal(routes[1].unit.name, "query A");
}

static void what_is_shown_replaces_a_wrong_inference(void **state)
{
	(void)state;
	work_for(60, "list", WORK("/a", "/a"));
	infer("/b", "/b");
	assert_string_equal(expect_request("/a", "/a")->label.trace_id, "");
}

static void count_route(const char *route)
{
	emit((struct event){ EVENT_ROUTE, .route = { "GET", route, .cnt = 1 } });
}

static void the_framework_s_route_replaces_only_its_own_guess(void **state)
{
	(void)state;
	count_route("/users/:id");
	count_route("/users/me");
	work_for(60, "list", WORK("/users/:userId", "/users/42"));
	infer("/users/:id", "/users/42");
	assert_string_equal(expect_request("/users/:userId", "/users/42")->label.trace_id, "trace");

	const struct route_summary *routes = run.report->requests.routes.items;

	assert_int_equal(run.report->requests.routes.cnt, 2);
	assert_string_equal(routes[0].name.route, "/users/:userId");
	assert_true(routes[0].cnt == 1 && routes[0].stall_cnt == 1);
	assert_string_equal(routes[1].name.route, "/users/me");
}

static void a_literal_route_takes_no_ids(void **state)
{
	(void)state;
	count_route("/users/:id");
	work_for(60, "list", WORK("/users/me", "/users/me"));
	expect_request("/users/me", "/users/me");
	assert_int_equal(run.report->requests.routes.cnt, 2);
}

static void a_callback_that_resumes_another_request_is_not_blamed(void **state)
{
	(void)state;
	script_begin(all_protocols);
	script_read(0, 4, GET("/a"));
	script_read(1, 5, GET("/a"));
	script_read(10, 6, GET("/b"));
	script_show(10, 110, WORK(NULL, "/a"));
	script_stall(10, 110);
	script_write(110, 5, REPLY(200));
	script_expect(
		120,
		"blame /a 100ms; /a 200 109ms; /a 0 120ms unfinished; /b 0 110ms unfinished; ");
}

static void nor_is_one_that_does_shared_work(void **state)
{
	(void)state;
	script_begin(all_protocols);
	script_read(0, 5, GET("/a"));
	script_show(5, 100, (struct work){ true, .is_shared = true });
	script_stall(0, 100);
	script_write(100, 5, REPLY(200));
	script_expect(120, "/a 200 100ms; ");
}

static void routes_fit_their_paths(void **state)
{
	(void)state;
	assert_true(route_fits("/Users/:id", "/users/7/"));
	assert_true(route_fits("/files/*rest", "/files/a/b"));
	assert_true(route_fits("/docs/[[...all]]", "/docs"));
	assert_false(route_fits("/:id", "/users/7"));
	assert_false(route_fits("/users/:id", "/orders/7"));
	assert_true(routes_are_alike("/a/:id/b", "/a/[slug]/b"));
	assert_false(routes_are_alike("/a/:id", "/a/:id/b"));
}

static void any_target_fits_its_own_guess_and_mask(void **state)
{
	static const char *const pieces[] = {
		"/", "/", "a", "42", ":token", "?", "%40", "\xff", "*"
	};
	struct seeded random = { 1 };

	(void)state;
	for (int round = 0; round < 2000; round++) {
		char target[128] = "/", path[256], route[512], masked[256], *end = target + 1;

		for (uint64_t cnt = seeded_below(&random, 16); cnt; cnt--)
			end = stpcpy(end, pieces[seeded_below(&random, ARRAY_SIZE(pieces))]);
		path_of_target(path, sizeof(path), target);
		route_guess(route, sizeof(route), path);
		mask_copy_path(masked, sizeof(masked), path, route);
		assert_null(strpbrk(path, "?\xff"));
		assert_true(route_fits(route, path) && route_fits(masked, path));
		assert_true(routes_are_alike(route, route));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		with_run(a_route_is_guessed_where_there_is_no_framework),
		with_run(several_requests_of_a_route_leave_only_the_route),
		with_run(routes_that_share_a_stall_evenly_are_not_named),
		with_run(the_request_is_that_of_the_culprit),
		with_run(a_request_beside_a_longer_job_is_not_named),
		with_run(nor_one_that_shares_a_function_with_it),
		with_run(a_unit_of_work_stands_in_for_a_route),
		with_run(each_operation_of_a_route_is_counted_apart),
		with_run(what_is_shown_replaces_a_wrong_inference),
		with_run(the_framework_s_route_replaces_only_its_own_guess),
		with_run(a_literal_route_takes_no_ids),
		cmocka_unit_test(a_callback_that_resumes_another_request_is_not_blamed),
		cmocka_unit_test(nor_is_one_that_does_shared_work),
		cmocka_unit_test(routes_fit_their_paths),
		cmocka_unit_test(any_target_fits_its_own_guess_and_mask),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
