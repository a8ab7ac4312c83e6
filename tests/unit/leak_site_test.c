/* The line that a headline names must have to do with its leak. */
#include "core/clock.h"
#include "tests/unit/support/unit.h"
#include "userspace/analysis/memory/allocations.h"
#include "userspace/analysis/memory/leak_site.h"
#include "userspace/analysis/report.h"

static const struct frame cache_page = { .origin = ORIGIN_APP, .name = "cachePage" };
static const struct frame session = { .origin = ORIGIN_APP, .name = "Session" };
static const struct frame *const frames[] = { &cache_page, &session };

/* In MiB, over one second in which the leak grew by 4. */
struct line {
	uint64_t bytes, kept, untested;
};

static struct allocation_site site_at(size_t index, struct line own, struct line other)
{
	return (struct allocation_site){
		.frame = frames[index],
		.stack = { frames + index, 1 },
		.bytes = own.bytes * MIB,
		.kept_bytes = own.kept * MIB,
		.untested_bytes = own.untested * MIB,
		.percentage = 100.0 * (double)own.bytes / (double)(own.bytes + other.bytes),
		.kept_percentage = 100.0 * (double)own.kept / (double)MAX(own.kept + other.kept, 1),
		.sampled_ns = NS_PER_S,
		.bytes_per_sample = 256 * KIB,
	};
}

static void a_line_needs_a_tie_to_the_leak(void **state)
{
	static const struct {
		const char *why, *class_name;
		struct line first, second;
		const struct frame *site;
	} cases[] = {
		{ "it alone keeps", "{id}", { 60, 4, 0 }, { 40, 0, 0 }, &cache_page },
		{ "it keeps far more", "{id}", { 60, 57, 0 }, { 40, 0, 0 }, NULL },
		{ "it keeps nothing", "{id}", { 60, 0, 0 }, { 40, 0, 0 }, NULL },
		{ "the other keeps enough too", "{id}", { 60, 5, 0 }, { 40, 4, 0 }, NULL },
		{ "the other met no scavenge", "{id}", { 5, 5, 0 }, { 4, 0, 4 }, NULL },
		{ "both leak", "{id}", { 60, 3, 0 }, { 40, 2, 0 }, &cache_page },
		{ "the other allocates too little",
		  "{id}",
		  { 60, 0, 60 },
		  { 1, 0, 1 },
		  &cache_page },
		{ "the constructor", "Session", { 60, 57, 0 }, { 4, 0, 0 }, &session },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct allocation_site sites[] = { site_at(0, cases[i].first, cases[i].second),
						   site_at(1, cases[i].second, cases[i].first) };
		struct allocation_report allocations = { .sites = { sites, ARRAY_SIZE(sites), 0 } };
		/* The sampling may be much shorter than the census. */
		struct heap_census census = { .summary = { .reading_cnt = 9,
							   .window_ns = 6 * NS_PER_S } };

		census_add_holder(&census,
				  (struct census_holder_event){ .class_name = cases[i].class_name,
								.figures.bytes = 24 * MIB,
								.rise_cnt = 8 });
		if (leak_site_of(&allocations, &census) != cases[i].site)
			fail_msg("%s", cases[i].why);
		census_release(&census);
	}
}

static void fields_are_allocated_by_the_new(void **state)
{
	static const struct frame initializer = { FRAME_JS, ORIGIN_APP,
						  .name = FIELD_INITIALIZER_NAME };
	static const struct frame constructor = { FRAME_JS, ORIGIN_APP, "Session",
						  .is_constructor = true };
	static const struct frame log_in = { FRAME_JS, ORIGIN_APP, .name = "logIn" };
	const struct frame *const stack[] = { &initializer, &constructor, &log_in };
	struct event sample = { .allocation = { .kind = ALLOCATION_OLD,
						.bytes = MIB,
						.stack = { stack, ARRAY_SIZE(stack) } } };
	struct allocation_tally tally = { 0 };
	struct allocation_report report = { 0 };

	(void)state;
	for (int i = 0; i < 10; i++)
		allocation_tally_add(&tally, &sample);
	allocation_tally_report(&tally, &(struct loop_id){ 0 }, &report);
	assert_int_equal(report.sites.cnt, 1);
	assert_ptr_equal(report.sites.items[0].frame, &log_in);
	allocation_report_release(&report);
	allocation_tally_release(&tally);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_line_needs_a_tie_to_the_leak),
		cmocka_unit_test(fields_are_allocated_by_the_new),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
