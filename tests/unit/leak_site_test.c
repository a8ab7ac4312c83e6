/* The line that a headline names must have to do with its leak. */
#include "tests/unit/support/unit.h"
#include "userspace/analysis/memory/leak_site.h"

static const struct frame cache_page = { .origin = ORIGIN_APP, .name = "cachePage" };
static const struct frame session = { .origin = ORIGIN_APP, .name = "Session" };
static const struct frame *const frames[] = { &cache_page, &session };

static void add_leak(struct heap_census *census, const char *class_name)
{
	census_add_holder(census, (struct census_holder_event){ .class_name = class_name,
								.figures.bytes = 4 * MIB,
								.rise_cnt = 8 });
}

static const struct frame *site_of(const char *class_name, uint64_t kept_bytes,
				   bool has_second_leak)
{
	struct allocation_site sites[] = {
		{ .frame = &cache_page,
		  .stack = { frames, 1 },
		  .bytes = 60 * MIB,
		  .kept_bytes = kept_bytes,
		  .percentage = 60,
		  .kept_percentage = 100 },
		{ .frame = &session, .stack = { frames + 1, 1 }, .bytes = MIB, .percentage = 1 },
	};
	struct allocation_report allocations = { .sites = { sites, ARRAY_SIZE(sites), 0 } };
	struct heap_census census = { .summary.reading_cnt = 9 };

	add_leak(&census, class_name);
	if (has_second_leak)
		add_leak(&census, "Other");

	const struct frame *site = leak_site_of(&allocations, &census);

	census_release(&census);
	return site;
}

static void a_line_needs_a_tie_to_the_leak(void **state)
{
	(void)state;
	assert_ptr_equal(site_of("{id}", 4 * MIB, false), &cache_page);
	assert_null(site_of("{id}", 57 * MIB, false));
	assert_null(site_of("{id}", 4 * MIB, true));
	assert_ptr_equal(site_of("Session", 57 * MIB, false), &session);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_line_needs_a_tie_to_the_leak),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
