/* The input is the value of an option, and is read as each kind. */
#include "core/typed/trace_id.h"
#include "tests/fuzz/fuzz.h"
#include "userspace/cli/options/arguments.h"
#include "userspace/recording/time_text.h"

static void prepare(void)
{
	static const char *const seeds[] = {
		"1h 30 MIN, 2,5s",
		"\xef\xbb\xbf\u201c1,000,000.5 GiB\u201d\r\n",
		"12,345 6",
		"Fri Dec 25 2026 03:15:20 GMT+0100 (Central European Standard Time)",
		"25/Dec/2026:03:15:20,5 pm -5:30",
		"shop_web1_20261225T160000.123Z_4242/",
		"@1798167600123.5",
		"now - 5m",
		"\"traceparent\": \"00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01\",",
	};

	for (size_t i = 0; i < ARRAY_SIZE(seeds); i++)
		fuzz_seed(seeds[i], strlen(seeds[i]));
}

static void run(const char *data, size_t sz)
{
	struct time_frame frame = { NS_PER_S, NS_PER_S, 60 * NS_PER_S, 1798167600 * NS_PER_S,
				    sz % 2 };
	struct time_limits limits = { sz % 2 ? NS_PER_S : 0, NS_PER_MS, 3600 * NS_PER_S };
	struct parsed_time moment;
	pid_list pids = { 0 };
	unsigned long count;
	uint64_t value;
	double number;
	struct diag d;

	fuzz_require(strlen(typed_trace_id(data).text) <= strlen(typed_clean(data).text));
	if (!parse_time_length("-d", data, limits, &value, &d))
		fuzz_require(value >= limits.least_ns && value <= limits.most_ns);
	if (!parse_number("-n", data, 0, 100, "percent", &number, &d))
		fuzz_require(number >= 0 && number <= 100);
	parse_size("-s", data, KIB, MIB, &value, &d);
	parse_rate("-r", data, 1, 1000, &value, &d);
	parse_whole_number("-n", data, 1, 1000, &count, &d);
	moment_parse("--from", data, &frame, &moment, &d);
	moment_may_go_on_with(data);
	if (!parse_pids(data, &pids, &d))
		array_for_each(pid, &pids)
			fuzz_require(*pid > 0);
	array_free(&pids);
}

const struct harness typed_harness = { "typed", prepare, run, fuzz_exaggerate_text };
