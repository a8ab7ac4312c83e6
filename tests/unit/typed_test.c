/* The values of options, as people type and paste them. */
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>

#include "core/text.h"
#include "core/typed/trace_id.h"
#include "tests/unit/support/seeded.h"
#include "tests/unit/support/unit.h"
#include "userspace/cli/options/arguments.h"
#include "userspace/cli/options/common_options.h"
#include "userspace/recording/agent_folder.h"
#include "userspace/recording/time_text.h"
#include "userspace/report/wording/format.h"

#define MIN_NS (60 * NS_PER_S)
#define HOUR_NS (60 * MIN_NS)
#define DAY_NS (24 * HOUR_NS)
/* 2026-12-25T03:00:00Z */
#define START_NS (UINT64_C(1798167600) * NS_PER_S)
#define BERLIN "CET-1CEST,M3.5.0,M10.5.0/3"
#define ID "4bf92f3577b34da6a3ce929d0e0e4736"
#define ROUNDS 2000

struct example {
	const char *text;
	uint64_t value;
};

struct refusal {
	const char *text, *words;
};

typedef int (*parser)(const char *text, uint64_t *out, struct diag *d);

static const struct time_frame frame = { NS_PER_S, NS_PER_S, NS_PER_S + HOUR_NS, START_NS, false };

static int as_time(const char *text, uint64_t *out, struct diag *d)
{
	return parse_time_length("-t", text, (struct time_limits){ NS_PER_MS, 0, 400 * DAY_NS },
				 out, d);
}

static int as_size(const char *text, uint64_t *out, struct diag *d)
{
	return parse_size("--max-size", text, 1, UINT64_C(1) << 40, out, d);
}

static int as_rate(const char *text, uint64_t *out, struct diag *d)
{
	return parse_rate("--sample-rate", text, 100, 5000, out, d);
}

static int as_count(const char *text, uint64_t *out, struct diag *d)
{
	return parse_whole_number("--stall", text, 1, INT32_MAX, out, d);
}

/* Gives the wall time, also for an offset. */
static int as_moment(const char *text, uint64_t *out, struct diag *d)
{
	struct parsed_time moment = { 0 };
	int err = moment_parse("--from", text, &frame, &moment, d);

	*out = moment.is_wall ? moment.ns : START_NS + moment.ns - frame.start_ns;
	return err;
}

static void set_zone(const char *zone)
{
	setenv("TZ", zone, 1);
	tzset();
}

static void expect_read(parser parse, const char *text, uint64_t expected)
{
	uint64_t value = 0;
	struct diag d;

	if (parse(text, &value, &d))
		fail_msg("%s", d.message);
	if (value != expected)
		fail_msg("'%s' gave %" PRIu64 ", not %" PRIu64, text, value, expected);
}

/* Also in the other letter case, and in whatever a paste may bring along. */
static void expect_example(parser parse, struct example example)
{
	static const char *const wrappings[][2] = {
		{ "", "" },   { " ", "\r\n" },	{ "\"", "\"" },		{ "' ", " '" },
		{ "`", "`" }, { "\ufeff", "" }, { "\u201c", "\u201d" }, { "\xc2\xa0", "\t" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(wrappings); i++) {
		char *text = must_format("%s%s%s", wrappings[i][0], example.text, wrappings[i][1]);

		expect_read(parse, text, example.value);
		for (char *at = text; *at; at++)
			*at = (char)(*at == 'm' || i % 2 ? tolower((unsigned char)*at)
							 : toupper((unsigned char)*at));
		expect_read(parse, text, example.value);
		free(text);
	}
}

static void expect_refusal(parser parse, struct refusal refusal)
{
	uint64_t value = 0;
	struct diag d;

	if (!parse(refusal.text, &value, &d))
		fail_msg("'%s' gave %" PRIu64, refusal.text, value);
	if (!strstr(d.message, refusal.words))
		fail_msg("no '%s' in: %s", refusal.words, d.message);
}

#define for_each_of(type, check, parse, ...)                      \
	do {                                                      \
		const struct type rows_[] = { __VA_ARGS__ };      \
		for (size_t i_ = 0; i_ < ARRAY_SIZE(rows_); i_++) \
			check((parse), rows_[i_]);                \
	} while (0)
#define expect_values(parse, ...) for_each_of(example, expect_example, parse, __VA_ARGS__)
#define expect_refusals(parse, ...) for_each_of(refusal, expect_refusal, parse, __VA_ARGS__)

static void lengths_of_time(void **state)
{
	(void)state;
	expect_values(as_time, { "100", 100 * NS_PER_MS }, { "100ms", 100 * NS_PER_MS },
		      { "100 MS", 100 * NS_PER_MS }, { "+.5", 500 * NS_PER_US },
		      { "420 \u00b5s", 420 * NS_PER_US }, { "0.001s", NS_PER_MS },
		      { "1,5s", 1500 * NS_PER_MS }, { "0,250s", 250 * NS_PER_MS },
		      { "1_000", NS_PER_S }, { "1,000,000ms", 1000 * NS_PER_S },
		      { "1,000.0 ms", NS_PER_S }, { "30sec", 30 * NS_PER_S },
		      { "5 Minutes", 5 * MIN_NS }, { "1m30", 90 * NS_PER_S },
		      { "1M30S", 90 * NS_PER_S }, { "1h30m", 90 * MIN_NS },
		      { "1H30M", 90 * MIN_NS }, { "1 hour, 30 mins", 90 * MIN_NS },
		      { "24H", DAY_NS }, { "1w", 7 * DAY_NS }, { "1y", 365 * DAY_NS });
	expect_refusals(as_time, { "1M", "minutes or months" }, { "1y6M", "minutes or months" },
			{ "2 months", "count in days" }, { "1,000ms", "thousands or a fraction" },
			{ "1:30", "hours or minutes" }, { "1h30", "add a unit" },
			{ "401d", "from 0ms to 400d" }, { "99999999999999999999999w", "400d" },
			{ "", "give a time" }, { "ms", "give a time" }, { "-5", "give a time" },
			{ "1e3", "give a time" }, { "0x10", "give a time" },
			{ "nan", "give a time" }, { "1.2.3", "give a time" },
			{ "1 000", "give a time" }, { "5mb", "give a time" },
			{ ".", "give a time" });
}

static void sizes_rates_and_counts(void **state)
{
	double percent;
	struct diag d;

	(void)state;
	expect_values(as_size, { "2Gi", UINT64_C(2) << 30 }, { "2 GiB", UINT64_C(2) << 30 },
		      { "1.5gb", UINT64_C(3) << 29 }, { "500M", 500 * MIB }, { "65536", 64 * KIB },
		      { "64 Ki", 64 * KIB }, { "1Ti", UINT64_C(1) << 40 });
	expect_refusals(as_size, { "1,024M", "thousands" }, { "2T", "1.0 TiB" }, { "5s", "a size" },
			{ "inf", "a size" }, { "1G 5M", "a size" });
	expect_values(as_rate, { "999", 999 }, { "999Hz", 999 }, { "1.5 kHz", 1500 });
	expect_values(as_count, { "1200", 1200 }, { "1,200", 1200 }, { "#3", 3 }, { "007", 7 });
	expect_refusals(as_count, { "1.5", "whole" }, { "1,5", "whole" }, { "-1", "whole" },
			{ "18446744073709551617", "whole" });
	assert_int_equal(parse_number("-n", " 2,5 %", 0, 100, "percent", &percent, &d), 0);
	assert_true(percent == 2.5);
}

static void a_length_that_loopscope_prints_is_read_back(void **state)
{
	struct seeded random = { 1 };

	(void)state;
	for (int i = 0; i < ROUNDS; i++) {
		uint64_t ns = NS_PER_MS + (seeded_below(&random, 300 * DAY_NS) >> (i % 36));
		uint64_t sz = KIB + (seeded_below(&random, UINT64_C(1) << 39) >> (i % 30)), read;
		struct diag d;

		assert_int_equal(as_time(format_duration(ns).text, &read, &d), 0);
		assert_in_range(read, ns - ns / 16, ns + ns / 16);
		assert_int_equal(as_size(format_bytes(sz).text, &read, &d), 0);
		assert_in_range(read, sz - sz / 16, sz + sz / 16);
		expect_read(as_time, format_figure("%" PRIu64 "ns", ns).text, ns);
		expect_read(as_count, format_count(sz % INT32_MAX + 1).text, sz % INT32_MAX + 1);
	}
}

static void moments(void **state)
{
	const uint64_t at = START_NS + 15 * MIN_NS + 20 * NS_PER_S, half = NS_PER_S / 2;
	uint64_t ns;
	struct diag d;

	(void)state;
	set_zone(BERLIN);
	expect_values(
		as_moment, { "920", at }, { "+15 min 20 s", at }, { "-44m40s", at },
		{ "\u221244m40s", at }, { "04:15:20", at }, { "4:15:20 am", at },
		{ "03:15:20 UTC", at }, { "03:15:20,5Z", at + half }, { "04:15:20 CET", at },
		{ "05:15:20 CEST", at }, { "10:15:20 PM -5", at }, { "4am", START_NS },
		{ "2026-12-25 03:15:20 UTC", at }, { "2026-12-25T03:15:20.500Z", at + half },
		{ "2026/12/25 08:45:20 UTC+5:30", at }, { "2026-12-25 04:15:20 +0100 CET", at },
		{ "Fri 2026-12-25 03:15:20 UTC", at }, { "Fri Dec 25 03:15:20 UTC 2026", at },
		{ "Fri, 25 Dec 2026 03:15:20 GMT", at }, { "25/Dec/2026:03:15:20 +0000", at },
		{ "Dec 25 04:15:20", at }, { "December 25, 2026, 4:15:20\u202fAM", at },
		{ "Fri Dec 25 2026 04:15:20 GMT+0100 (Central European Standard Time)", at },
		{ "1798168520", at }, { "@1798168520.5", at + half },
		{ "1798168520500", at + half }, { "1798168520500000", at + half },
		{ "1798168520000000001", at + 1 }, { "20261225T031520Z", at },
		{ "20261225T031520.500Z", at + half },
		{ "/var/lib/my_shop_web-1_20261225T031520.500Z_4242/", at + half },
		{ "2026-12-25", START_NS - 4 * HOUR_NS }, { "20261225", START_NS - 4 * HOUR_NS },
		{ "2026-12-25 UTC", START_NS - 3 * HOUR_NS },
		{ "Jan 1 00:00Z", START_NS + 7 * DAY_NS - 3 * HOUR_NS });
	expect_refusals(as_moment, { "03:15 CST", "may stand for several" },
			{ "01/02/2026 03:15", "either way round" },
			{ "25.12.26", "either way round" }, { "26-12-25", "either way round" },
			{ "2026-10-25 02:30", "came twice" },
			{ "2026-03-29 02:30", "went forward" }, { "2026-02-30", "no such day" },
			{ "17981685205", "10 digits" }, { "20261225031520", "10 digits" },
			{ "0315", "a unit or a colon" }, { "-5M", "minutes or months" },
			{ "13:00 pm", "give an offset" }, { "03:15 +99", "give an offset" },
			{ "noon", "give an offset" }, { "Mon 03:15", "give an offset" },
			{ "-03:15", "give an offset" });
	assert_int_equal(as_moment("5 min ago", &ns, &d), 0);
	assert_in_range(clock_wall_ns() - ns, 5 * MIN_NS, 6 * MIN_NS);
	assert_int_equal(as_moment("now-1h", &ns, &d), 0);
	assert_in_range(clock_wall_ns() - ns, HOUR_NS, HOUR_NS + MIN_NS);
}

static void a_moment_that_loopscope_prints_is_read_back(void **state)
{
	struct seeded random = { 2 };

	(void)state;
	for (int i = 0; i < ROUNDS; i++) {
		uint64_t ms =
			UINT64_C(1000000000000) + seeded_below(&random, UINT64_C(3000000000000));
		struct event run = { .run = { .wall_ns = ms * NS_PER_MS, .host = "web_1" } };
		uint64_t ns = ms * NS_PER_MS, read;
		struct diag d;

		set_zone(i % 2 ? BERLIN : "UTC0");
		expect_read(as_moment, format_iso_time(ns).text, ns);
		expect_read(as_moment, format_figure("%" PRIu64, ms).text, ns);
		expect_read(as_moment, agent_folder_name("@shop/api", &run, i + 1).text, ns);
		if (as_moment(wall_text(ns).text, &read, &d))
			assert_non_null(strstr(d.message, "came twice"));
		else
			assert_int_equal(read, ns - ns % NS_PER_S);
	}
}

static void trace_ids(void **state)
{
	static const char *const pastes[] = {
		ID,
		" \"" ID "\"\r\n",
		"'" ID "'",
		"`" ID "`",
		"\u201c" ID "\u201d",
		"\"" ID "\",",
		"trace_id=" ID,
		"Trace ID: " ID,
		"\"traceId\": \"" ID "\",",
		"\"traceId\":\"" ID "\"",
		"traceId: '" ID "',",
		"00-" ID "-00f067aa0ba902b7-01",
		"'Traceparent: 00-" ID "-00F067AA0BA902B7-01'",
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(pastes); i++)
		assert_string_equal(typed_trace_id(pastes[i]).text, ID);
	assert_string_equal(typed_trace_id("X-Request-Id: Req 7").text, "Req 7");
	assert_string_equal(typed_trace_id("requestid-7").text, "requestid-7");
}

static int parse_line(char **words, struct live_options *out, struct diag *d)
{
	struct option_use use = { &target_options, out };
	int cnt = 0;

	while (words[cnt])
		cnt++;
	*out = target_options_default();
	optind = 0;
	return options_parse(cnt, words, "", &use, 1, d)
		       ?: target_options_take_pids(cnt, words, out, d);
}

static void a_whole_command_line(void **state)
{
	char *good[] = { "loopscope",  "-t=0.1s",  "--engine",	   "eBPF",   "-p", "12,345",
			 "--js-names", "Perf-Map", "--slow=1 SEC", "7\n8\n", NULL };
	char *split[] = { "loopscope", "-t", "1", "sec", "7", NULL };
	struct live_options options;
	struct diag d;

	(void)state;
	assert_int_equal(parse_line(good, &options, &d), 0);
	assert_int_equal(options.threshold_ns, 100 * NS_PER_MS);
	assert_int_equal(options.slow_ns, NS_PER_S);
	assert_int_equal(options.js_names, JS_NAMES_PERF_MAP);
	assert_ptr_equal(options.engine, engine_named("ebpf"));
	assert_int_equal(options.pids.cnt, 4);
	assert_memory_equal(options.pids.items, ((pid_t[]){ 12, 345, 7, 8 }), 4 * sizeof(pid_t));
	array_free(&options.pids);
	assert_int_equal(parse_line(split, &options, &d), -EINVAL);
	assert_non_null(strstr(d.message, "as in '1 sec'"));
	assert_int_equal(parse_pid("12,345", &(pid_t){ 0 }, &d), -EINVAL);
	assert_non_null(strstr(d.message, "takes one pid"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(lengths_of_time),
		cmocka_unit_test(sizes_rates_and_counts),
		cmocka_unit_test(a_length_that_loopscope_prints_is_read_back),
		cmocka_unit_test(moments),
		cmocka_unit_test(a_moment_that_loopscope_prints_is_read_back),
		cmocka_unit_test(trace_ids),
		cmocka_unit_test(a_whole_command_line),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
