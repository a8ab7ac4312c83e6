/* The input is a text, which is masked as each kind, and taken for a target, a route and a regex.
 */
#include "core/mask/mask.h"

#include <unistr.h>

#include "core/route.h"
#include "symbols/regex_shape.h"
#include "tests/fuzz/fuzz.h"

static void prepare(void)
{
	static const char *const seeds[] = {
		"node -r x.js app.js --db=postgres://app:pw@db/x -p 1 --token t",
		"/reset/a%40b.com/3f2a9c1e-77b0-4c1d-9e55-0a1b2c3d4e5f?x data:,y Bearer z",
		"ab\",key=f('x',`a${{b}}c`,/['/]/) /* pin = 1234 */ // sk_live_0123456789",
	};

	for (size_t i = 0; i < ARRAY_SIZE(seeds); i++)
		fuzz_seed(seeds[i], strlen(seeds[i]));
}

static void run_as_route(const char *text)
{
	char path[64], route[4 * sizeof(path)], masked[sizeof(path)];

	path_of_target(path, sizeof(path), text);
	route_guess(route, sizeof(route), path);
	fuzz_require(route_fits(route, path) && routes_are_alike(text, text));
	route_fits(text, path);
	mask_copy_path(masked, sizeof(masked), path, text);
	mask_copy_path(masked, sizeof(masked), text, text);
}

static void run(const char *data, size_t sz)
{
	char once[MASK_TEXT_SZ], twice[MASK_TEXT_SZ];

	(void)sz;
	run_as_route(data);
	regex_shape(data, once, sizeof(once));
	fuzz_require(!strchr(once, 'q'));
	for (enum mask_kind kind = 0; kind <= MASK_ID; kind++) {
		const char *masked = mask_text(kind, data, once);

		fuzz_require(masked == data || !u8_check((const uint8_t *)masked, strlen(masked)));
		fuzz_require(mask_text(kind, masked, twice) == masked);
	}
}

const struct harness mask_harness = { "mask", prepare, run, NULL };
