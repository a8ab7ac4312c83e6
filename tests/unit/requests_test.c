/* A request's breakdown, its route, and the index of its id. */
#include <stdio.h>

#include "core/clock.h"
#include "tests/unit/support/seeded.h"
#include "tests/unit/support/unit.h"
#include "userspace/analysis/requests/route_table.h"
#include "userspace/recording/format/trace_index.h"
#include "userspace/requests/breakdown.h"
#include "userspace/requests/routes.h"

#define MS(ms) ((ms)*NS_PER_MS)
#define MARK(kind, from, to)                                  \
	{                                                     \
		kind, false, MS(from), MS(to), .target = "db" \
	}

/* The request lives from 100 to 600 ms. A stall lasts from 200 to 400, with a pause near its end.
 */
static void assert_breakdown(const struct time_mark *marks, size_t cnt, const char *expected)
{
	struct loop_history *history = must_calloc(1, sizeof(*history));
	struct request_book book = { 0 };
	struct request *request = request_open(&book, MS(100));
	struct breakdown breakdown = { 0 };
	char got[200] = "";

	history->threshold_ns = MS(50);
	history_observe(history, &(struct event){ EVENT_GC, MS(390), .gc.duration_ns = MS(10) });
	history_observe(history, &(struct event){ EVENT_STALL, MS(400), .stall = { 7, MS(200) } });
	for (size_t i = 0; i < cnt; i++)
		request_mark(request, marks[i]);
	request_end(&book, request, REQUEST_ANSWERED, MS(600));
	breakdown_make(history, request, &breakdown);
	array_for_each(part, &breakdown.parts)
		sprintf(got + strlen(got), "%c%s%.0f ", "qogbiw"[part->kind],
			part -> inferred ? "?" : "", ns_to_ms(part->duration_ns));
	assert_string_equal(got, expected);
	array_free(&breakdown.parts);
	request_drop(&book, request);
	free(history);
}

#define ASSERT_BREAKDOWN(expected, ...)                       \
	assert_breakdown((struct time_mark[]){ __VA_ARGS__ }, \
			 ARRAY_SIZE(((struct time_mark[]){ __VA_ARGS__ })), expected)

static void a_stall_holds_up_only_what_was_ready(void **state)
{
	(void)state;
	ASSERT_BREAKDOWN("q100 b200 q10 o190 ", MARK(MARK_READY, 100, 410),
			 MARK(MARK_RUN, 410, 600));
	ASSERT_BREAKDOWN("i250 b50 o200 ", MARK(MARK_IO, 100, 350), MARK(MARK_READY, 350, 400),
			 MARK(MARK_RUN, 400, 600));
	ASSERT_BREAKDOWN("i500 ", MARK(MARK_IO, 100, 600));
}

static void an_unseen_wait_is_behind_a_stall_only_if_it_ends_with_it(void **state)
{
	(void)state;
	ASSERT_BREAKDOWN("w100 b?200 w2 o198 ", MARK(MARK_RUN, 402, 600));
	ASSERT_BREAKDOWN("w100 w200 w190 o10 ", MARK(MARK_RUN, 590, 600));
}

static void a_request_does_not_wait_behind_its_own_stall(void **state)
{
	(void)state;
	ASSERT_BREAKDOWN("q105 o175 g10 o210 ", MARK(MARK_READY, 100, 205),
			 MARK(MARK_RUN, 205, 600));
}

static void an_unanswered_call_gets_only_what_is_left(void **state)
{
	(void)state;
	ASSERT_BREAKDOWN("i400 o100 ", MARK(MARK_RUN, 500, 600), MARK(MARK_UNANSWERED, 100, 600));
}

static void waits_beyond_the_bound_on_marks_stay_waits(void **state)
{
	struct loop_history *history = must_calloc(1, sizeof(*history));
	struct request_book book = { 0 };
	struct request *request = request_open(&book, 0);
	struct breakdown breakdown = { 0 };

	(void)state;
	for (uint64_t at = 0; at < 4000; at += 4) {
		request_mark(request, (struct time_mark)MARK(MARK_IO, at, at + 3));
		request_mark(request, (struct time_mark)MARK(MARK_RUN, at + 3, at + 4));
	}
	request_end(&book, request, REQUEST_ANSWERED, MS(4000));
	breakdown_make(history, request, &breakdown);
	assert_in_range(breakdown.ns[REQUEST_IO], MS(2999), MS(3001));
	assert_in_range(breakdown.ns[REQUEST_OWN], MS(999), MS(1001));
	array_free(&breakdown.parts);
	request_drop(&book, request);
	free(history);
}

static void many_short_parts_are_gathered_with_no_time_lost(void **state)
{
	struct time_mark marks[100];

	(void)state;
	for (uint64_t i = 0; i < ARRAY_SIZE(marks); i++)
		marks[i] = i % 2 ? (struct time_mark)MARK(MARK_IO, 401 + i, 402 + i)
				 : (struct time_mark)MARK(MARK_RUN, 401 + i, 402 + i);
	assert_breakdown(marks, ARRAY_SIZE(marks), "w100 b?200 w1 o25 i24 i25 o25 i1 w99 ");
}

static void ids_are_known_by_their_looks(void **state)
{
	static const char *const cases[][2] = {
		{ "/", "/" },
		{ "/users/42/orders/7/", "/users/:id/orders/:id/" },
		{ "/api/v2/oauth2/sha256", "/api/v2/oauth2/sha256" },
		{ "/a/123e4567-e89b-12d3-a456-426614174000", "/a/:id" },
		{ "/a/507f1f77bcf86cd799439011/cus_N4bQ7x1LkPz9aW", "/a/:id/:id" },
		{ "/a/ann@example.com/@types/2026-12-25", "/a/:id/@types/:id" },
		{ "nightly job", "nightly job" },
	};
	struct routes *routes = routes_new();
	char route[ROUTE_SZ];

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		routes_name(routes, cases[i][0], PATH_ORDINARY, route);
		assert_string_equal(route, cases[i][1]);
	}
	routes_name(routes, "/users/9/orders/1/", PATH_MISSING, route);
	assert_string_equal(route, "/users/:id/orders/:id/");
	routes_name(routes, "/wp-admin/setup.php", PATH_MISSING, route);
	assert_string_equal(route, "(not found)");
	routes_free(routes);
}

static void names_are_ids_once_there_are_many(void **state)
{
	struct routes *routes = routes_new();
	struct route_table table = { 0 };
	struct request_report report = { 0 };
	char path[32], route[ROUTE_SZ];

	(void)state;
	for (int i = 0; i < 3000; i++) {
		snprintf(path, sizeof(path), "/users/%c%c/posts", 'a' + i / 2 % 26,
			 'a' + i / 2 % 7);
		routes_name(routes, i % 2 ? path : "/users/self/posts", PATH_ORDINARY, route);
		route_table_add(&table, 0,
				&(struct route_event){ "GET", route, 1, .total_ns = 1 + i % 2 });
	}
	route_table_finish(&table, &report);
	assert_int_equal(report.routes.cnt, 2);
	assert_string_equal(report.routes.items[0].name.route, "/users/:id/posts");
	assert_int_equal(report.routes.items[0].cnt, 1500);
	assert_string_equal(report.routes.items[1].name.route, "/users/self/posts");
	request_report_release(&report);
	route_table_clear(&table);
	routes_free(routes);
}

static bool index_may_hold(const struct bytes *index, uint64_t hash)
{
	size_t page = trace_page_of(hash, (uint32_t)(index->cnt / TRACE_PAGE_SZ));

	return trace_page_may_hold(index->items + page * TRACE_PAGE_SZ, hash);
}

static void the_index_misses_no_id_even_when_damaged(void **state)
{
	struct seeded random = { 1 };
	trace_hashes hashes = { 0 };
	struct bytes index = { 0 };
	size_t false_cnt = 0;

	(void)state;
	for (int i = 0; i < 5000; i++)
		*array_push(&hashes) = seeded_next(&random);
	trace_index_write(&hashes, &index);
	for (int i = 0; i < 20000; i++)
		false_cnt += index_may_hold(&index, seeded_next(&random));
	assert_in_range(false_cnt, 0, 2);
	seeded_damage(&random, index.items, index.cnt, 20);
	array_for_each(hash, &hashes)
		assert_true(index_may_hold(&index, *hash));
	assert_int_equal(trace_hash("aB"), trace_hash("Ab"));
	array_free(&hashes);
	array_free(&index);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_stall_holds_up_only_what_was_ready),
		cmocka_unit_test(an_unseen_wait_is_behind_a_stall_only_if_it_ends_with_it),
		cmocka_unit_test(a_request_does_not_wait_behind_its_own_stall),
		cmocka_unit_test(an_unanswered_call_gets_only_what_is_left),
		cmocka_unit_test(waits_beyond_the_bound_on_marks_stay_waits),
		cmocka_unit_test(many_short_parts_are_gathered_with_no_time_lost),
		cmocka_unit_test(ids_are_known_by_their_looks),
		cmocka_unit_test(names_are_ids_once_there_are_many),
		cmocka_unit_test(the_index_misses_no_id_even_when_damaged),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
