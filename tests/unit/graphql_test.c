#include "userspace/requests/protocols/graphql.h"

#include <ctype.h>
#include <stdio.h>

#include "core/text.h"
#include "tests/unit/support/seeded.h"
#include "tests/unit/support/unit.h"
#include "userspace/requests/routes.h"

static const struct {
	const char *body, *name;
} bodies[] = {
	{ "{\"query\":\"query Orders { orders { id } }\"}", "Orders" },
	{ " {\n \"query\" : \"\\n# query No {\\n mutation\\tPay($a: ID) { pay }\" }", "Pay" },
	{ "{\"query\":\"query A { a } query B { b }\",\"operationName\":\"B\"}", "B" },
	{ "{\"operationName\":null,\"variables\":{\"query\":\"query secret {\",\"a\":[\"}\\\"\"]},"
	  "\"query\":\"subscription Feed @live { a }\"}",
	  "Feed" },
	{ "{\"operationName\":\"Stored\",\"variables\":{},\"extensions\":{\"persistedQuery\":{}}}",
	  "Stored" },
	{ "{\"query\":\"fragment F on A @b(c: {d: 1}) { a(b: \\\"} query secret {\\\") } query "
	  "\\u0041fter { ...F }\"}",
	  "After" },
	{ "query Raw { a }", "Raw" },
	{ "{\"query\":\"fragment F on A { a(b: \\\"\\\"\\\" \\\") } query secret { \\\"\\\"\\\") "
	  "}\"}",
	  "" },
	{ "{\"query\":\"{ orders }\"}", "" },
	{ "{\"query\":\"query { orders }\"}", "" },
	{ "{\"query\":\"query secret\"}", "" },
	{ "{\"query\":\"red scarf\",\"operationName\":\"secret\"}", "" },
	{ "{\"operationName\":\"secret\"}", "" },
	{ "{\"name\":\"a\",\"query\":\"query secret { a }\"}", "" },
	{ "{\"variables\":{\"operationName\":\"secret\"},\"query\":\"query A { a }\"}", "A" },
	{ "{\"query\":\"query A { a }\",\"operationName\":\"not a name\"}", "A" },
	{ "[{\"query\":\"query A { a }\"},{\"query\":\"query B { a }\"}]", "" },
};

static void bodies_give_their_name_however_they_are_cut(void **state)
{
	struct seeded random = { 1 };

	(void)state;
	for (size_t round = 0; round < 100 * ARRAY_SIZE(bodies); round++) {
		const char *rest = bodies[round % ARRAY_SIZE(bodies)].body;
		char name[GRAPHQL_NAME_SZ] = "";
		struct graphql_scan scan = { 0 };

		for (size_t sz; *rest; rest += sz) {
			sz = 1 + seeded_below(&random, strlen(rest));
			graphql_scan_body(&scan, rest, sz);
			graphql_copy_name(&scan, name);
			assert_null(strstr(name, "secret"));
		}
		assert_string_equal(name, bodies[round % ARRAY_SIZE(bodies)].name);
	}
}

static void damaged_bodies_give_only_names(void **state)
{
	struct seeded random = { 2 };

	(void)state;
	for (size_t round = 0; round < 20000; round++) {
		char body[256], name[GRAPHQL_NAME_SZ] = "";
		size_t sz = (size_t)sprintf(body, "%s", bodies[round % ARRAY_SIZE(bodies)].body);
		struct graphql_scan scan = { 0 };

		seeded_damage(&random, body, sz, 1 + round % 3);
		graphql_scan_body(&scan, body, sz);
		graphql_copy_name(&scan, name);
		for (const char *letter = name; *letter; letter++)
			assert_true(isalnum((unsigned char)*letter) || *letter == '_');
	}
}

static void targets_give_their_name(void **state)
{
	static const char *const rows[][2] = {
		{ "/graphql?query=query+Orders%20%7B+a+%7D", "Orders" },
		{ "/graphql?operationName=Stored&variables=%7B%7D&extensions=%7B%7D", "Stored" },
		{ "/search?query=red+scarf&operationName=secret", "" },
		{ "/graphql?&=&query&%4", "" },
		{ "/graphql", "" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		char name[GRAPHQL_NAME_SZ] = "";

		graphql_name_of_target(rows[i][0], name);
		assert_string_equal(name, rows[i][1]);
	}
}

static void operations_are_bounded_and_refused_ones_take_no_room(void **state)
{
	struct routes *routes = routes_new();
	struct request request = { .method = "POST", .path = "/graphql" };
	char route[ROUTE_SZ];
	size_t own_cnt = 0;

	(void)state;
	for (int i = 0; i < 4000; i++) {
		request.status = i < 2000 ? 400 : 200;
		sprintf(request.operation, "Made%d", i);
		routes_name_request(routes, &request, PATH_ORDINARY, route);
		own_cnt += strstr(route, "(Made") != NULL;
		assert_int_equal(text_equals(route, "/graphql"), i < 2000);
	}
	assert_int_equal(own_cnt, 500);
	assert_string_equal(route, "/graphql (other operations)");
	request.status = 400;
	sprintf(request.operation, "Made2000");
	routes_name_request(routes, &request, PATH_ORDINARY, route);
	assert_string_equal(route, "/graphql (Made2000)");
	routes_free(routes);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(bodies_give_their_name_however_they_are_cut),
		cmocka_unit_test(damaged_bodies_give_only_names),
		cmocka_unit_test(targets_give_their_name),
		cmocka_unit_test(operations_are_bounded_and_refused_ones_take_no_room),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
