#include "userspace/cli/options/common_options.h"

#include <errno.h>

#include "core/clock.h"
#include "core/text.h"
#include "userspace/cli/console.h"
#include "userspace/cli/options/arguments.h"
#include "userspace/target/service_name.h"

#define DURATION_MAX_S (UINT64_C(366) * 24 * 3600)
#define THRESHOLD_DEFAULT_MS 50
#define THRESHOLD_MAX_NS (3600 * NS_PER_S)
#define SAMPLE_RATE_MIN_HZ 100
#define SAMPLE_RATE_MAX_HZ 5000

const struct option_group json_option = {
	(const struct option[]){ { "json", no_argument, NULL, 'j' }, { 0 } },
	"  -j, --json              print JSON\n",
	take_switch,
};

const struct option_group details_option = {
	(const struct option[]){ { "details", no_argument, NULL, OPTION_LONG_ONLY }, { 0 } },
	"      --details           also print turns, CPU, memory and the ten hottest functions\n",
	take_switch,
};

int parse_duration(const char *text, uint64_t *out_ns, struct diag *d)
{
	struct time_limits limits = { NS_PER_S, NS_PER_MS, DURATION_MAX_S * NS_PER_S };

	return parse_time_length("--duration", text, limits, out_ns, d);
}

static int parse_service(const char *text, const char **out, struct diag *d)
{
	char valid[SERVICE_NAME_SZ];

	*out = text;
	text_copy_valid(valid, sizeof(valid), text);
	if (*text && text_equals(text, valid))
		return 0;
	return diag_fail(d, -EINVAL, "--service cannot be '%.60s'; give 1 to %d bytes of UTF-8",
			 valid, SERVICE_NAME_SZ - 1);
}

static int parse_js_names(const char *text, enum js_names *out, struct diag *d)
{
	static const char *const names[] = {
		[JS_NAMES_AUTO] = "auto", [JS_NAMES_V8] = "v8", [JS_NAMES_PERF_MAP] = "perf-map"
	};
	size_t index = 0;
	int err = parse_choice("--js-names", text, names, ARRAY_SIZE(names), &index, d);

	*out = (enum js_names)index;
	return err;
}

static int parse_sample_rate(const char *text, struct live_options *out, struct diag *d)
{
	uint64_t rate = 0;
	int err =
		parse_rate("--sample-rate", text, SAMPLE_RATE_MIN_HZ, SAMPLE_RATE_MAX_HZ, &rate, d);

	if (err)
		return err;
	out->fixed_period_ns = NS_PER_S / rate;
	if (out->engine == engine_named("auto"))
		out->engine = engine_named("ebpf");
	return 0;
}

enum {
	OPTION_ENGINE = OPTION_LONG_ONLY,
	OPTION_JS_NAMES,
	OPTION_SAMPLE_RATE,
	OPTION_SERVICE,
	OPTION_REQUESTS,
	OPTION_SLOW,
	OPTION_IO_THRESHOLD,
	OPTION_NO_IO,
	OPTION_CHILDREN
};

static int take_target_option(void *settings, int option, const char *value, struct diag *d)
{
	struct live_options *out = settings;
	struct time_limits limits = { NS_PER_MS, NS_PER_MS, THRESHOLD_MAX_NS };

	switch (option) {
	case 'p':
		return parse_pids(value, &out->pids, d);
	case 't':
		return parse_time_length("--threshold", value, limits, &out->threshold_ns, d);
	case OPTION_ENGINE:
		out->engine = engine_named(typed_lower(value).text);
		return out->engine ? 0
				   : diag_fail(d, -EINVAL,
					       "--engine cannot be '%.60s'; give auto, ebpf, "
					       "ptrace or cdp",
					       value);
	case OPTION_JS_NAMES:
		return parse_js_names(value, &out->js_names, d);
	case OPTION_SAMPLE_RATE:
		return parse_sample_rate(value, out, d);
	case OPTION_REQUESTS:
		out->requests = true;
		return 0;
	case OPTION_SLOW:
		limits.least_ns = 0;
		out->has_slow = true;
		return parse_time_length("--slow", value, limits, &out->slow_ns, d);
	case OPTION_IO_THRESHOLD:
		return parse_milliseconds("--io-threshold", value, &out->io_threshold_ns, d);
	case OPTION_NO_IO:
		out->no_io = true;
		return 0;
	case OPTION_SERVICE:
		return parse_service(value, &out->service, d);
	default:
		out->children = true;
		return 0;
	}
}

static const struct option target_flags[] = {
	{ "pid", required_argument, NULL, 'p' },
	{ "children", no_argument, NULL, OPTION_CHILDREN },
	{ "threshold", required_argument, NULL, 't' },
	{ "requests", no_argument, NULL, OPTION_REQUESTS },
	{ "slow", required_argument, NULL, OPTION_SLOW },
	{ "io-threshold", required_argument, NULL, OPTION_IO_THRESHOLD },
	{ "no-io", no_argument, NULL, OPTION_NO_IO },
	{ "service", required_argument, NULL, OPTION_SERVICE },
	{ "engine", required_argument, NULL, OPTION_ENGINE },
	{ "js-names", required_argument, NULL, OPTION_JS_NAMES },
	{ "sample-rate", required_argument, NULL, OPTION_SAMPLE_RATE },
	{ 0 },
};

#define TARGET_HELP(children, engines)                                                         \
	"  -p, --pid PID           a process to watch; the same as a bare PID\n" children      \
	"  -t, --threshold MS      a turn of the loop this long is a stall (50)\n"             \
	"      --requests          also follow HTTP requests, spans and slow I/O; eBPF only\n" \
	"      --slow MS           keep requests this long in full, and failed ones "          \
	"(--threshold)\n"                                                                      \
	"      --io-threshold MS   an asynchronous operation this long is slow (500);\n"       \
	"                          in a live report without --inspect, implies --requests\n"   \
	"      --no-io             list no slow operations\n"                                  \
	"      --service NAME      its name in recordings and metrics (its package's name)\n"  \
	"      --engine NAME       " engines " (auto)\n"                                       \
	"      --js-names SOURCE   of JavaScript names: auto, v8 or perf-map (auto)\n"         \
	"      --sample-rate HZ    sample at a fixed rate, which costs more; eBPF only "       \
	"(adaptive)\n"

const struct option_group target_options = {
	target_flags,
	TARGET_HELP("      --children          also the Node.js processes under it, and their "
		    "restarts\n",
		    "auto, ebpf, ptrace or cdp"),
	take_target_option,
};

const struct option_group agent_target_options = {
	target_flags,
	TARGET_HELP("", "auto, ebpf or ptrace"),
	take_target_option,
};

const struct option_group top_target_options = {
	(const struct option[]){
		{ "pid", required_argument, NULL, 'p' },
		{ "threshold", required_argument, NULL, 't' },
		{ "engine", required_argument, NULL, OPTION_ENGINE },
		{ 0 },
	},
	"  -p, --pid PID           a process to watch; the same as a bare PID\n"
	"  -t, --threshold MS      a turn of the loop this long is a stall (50)\n"
	"      --engine NAME       auto, ebpf or ptrace (auto)\n",
	take_target_option,
};

struct live_options target_options_default(void)
{
	return (struct live_options){ .engine = engine_named("auto"),
				      .threshold_ns = THRESHOLD_DEFAULT_MS * NS_PER_MS,
				      .inspection.on_inspector_opened =
					      inspector_announcer("engine cdp") };
}

int target_options_take_pids(int argc, char **argv, struct live_options *out, struct diag *d)
{
	int err = 0;

	for (; !err && optind < argc; optind++)
		err = parse_pids(argv[optind], &out->pids, d);
	return err;
}
