/* The input is a request's target, and also its body. */
#include "userspace/requests/protocols/graphql.h"

#include <ctype.h>

#include "tests/fuzz/fuzz.h"

static void prepare(void)
{
	static const char *const seeds[] = {
		"{\"variables\":{\"a\":[\"\\\"\"]},\"query\":\"# a\\nquery \\u0041($a: B) { a }\"}",
		"{\"operationName\":\"A\",\"extensions\":{}}",
		"fragment F on A { a(b: \"}\") } mutation B @c { d }",
		"/graphql?operationName=A&query=query+A%7Ba%7D",
	};

	for (size_t i = 0; i < ARRAY_SIZE(seeds); i++)
		fuzz_seed(seeds[i], strlen(seeds[i]));
}

static void require_name(const char *name)
{
	for (; *name; name++)
		fuzz_require(isalnum((unsigned char)*name) || *name == '_');
}

static void run(const char *data, size_t sz)
{
	char of_target[GRAPHQL_NAME_SZ] = "", at_once[GRAPHQL_NAME_SZ] = "";
	char by_bytes[GRAPHQL_NAME_SZ] = "";
	struct graphql_scan whole = { 0 }, cut = { 0 };

	graphql_name_of_target(data, of_target);
	require_name(of_target);
	graphql_scan_body(&whole, data, sz);
	graphql_copy_name(&whole, at_once);
	require_name(at_once);
	for (size_t i = 0; i < sz; i++)
		graphql_scan_body(&cut, data + i, 1);
	graphql_copy_name(&cut, by_bytes);
	fuzz_require(strcmp(at_once, by_bytes) == 0);
}

const struct harness graphql_harness = { "graphql", prepare, run, NULL };
