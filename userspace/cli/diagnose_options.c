#include "userspace/cli/diagnose_options.h"

#include <errno.h>

#include "core/clock.h"
#include "core/text.h"
#include "userspace/cli/arguments.h"

#define DURATION_DEFAULT_S 10
#define DURATION_MAX_S (366 * 24 * 3600)
#define THRESHOLD_DEFAULT_MS 50
#define THRESHOLD_MAX_MS (3600 * 1000)

enum {
	OPTION_ENGINE = 256,
	OPTION_JS_NAMES,
	OPTION_CHILDREN
};

static const struct option long_options[] = {
	{ "pid", required_argument, NULL, 'p' },
	{ "duration", required_argument, NULL, 'd' },
	{ "threshold", required_argument, NULL, 't' },
	{ "json", no_argument, NULL, 'j' },
	{ "watch", no_argument, NULL, 'w' },
	{ "children", no_argument, NULL, OPTION_CHILDREN },
	{ "engine", required_argument, NULL, OPTION_ENGINE },
	{ "js-names", required_argument, NULL, OPTION_JS_NAMES },
	{ "help", no_argument, NULL, 'h' },
	{ "version", no_argument, NULL, 'v' },
	{ 0 },
};

void diagnose_options_help(FILE *out)
{
	fputs("Usage: loopscope [OPTIONS] PID...\n"
	      "       loopscope ps [PID]         list the Node.js processes\n"
	      "\n"
	      "Tells what blocks the event loop of a running Node.js process: each stall, its "
	      "cause,\n"
	      "and the line to open. The process needs no restart, flag or change.\n"
	      "\n"
	      "  -p, --pid PID           a process to watch; the same as a bare PID\n"
	      "      --children          also watch the Node.js processes under it, and their "
	      "restarts\n"
	      "  -d, --duration SECONDS  how long to watch (10; with --watch, until Ctrl-C)\n"
	      "  -t, --threshold MS      a turn of the loop this long is a stall (50)\n"
	      "  -w, --watch             print each stall as it ends, and a summary on exit\n"
	      "  -j, --json              print JSON: one document, or one object a line with "
	      "--watch\n"
	      "      --engine NAME       auto or ebpf (auto)\n"
	      "      --js-names SOURCE   where JavaScript names come from: auto, v8 or perf-map "
	      "(auto)\n"
	      "  -h, --help              print this help\n"
	      "  -v, --version           print the version\n"
	      "\n"
	      "Ctrl-C prints the report so far.\n"
	      "Exit status: 0 done, 1 error, 2 the target exited (the report is still printed).\n",
	      out);
}

static int parse_js_names(const char *text, enum js_names *out, struct diag *d)
{
	static const char *const names[] = {
		[JS_NAMES_AUTO] = "auto", [JS_NAMES_V8] = "v8", [JS_NAMES_PERF_MAP] = "perf-map"
	};

	for (*out = 0; *out < ARRAY_SIZE(names); (*out)++)
		if (text_equals(text, names[*out]))
			return 0;
	return diag_fail(d, -EINVAL, "--js-names cannot be '%.60s'; give auto, v8 or perf-map",
			 text);
}

static int take_option(int option, char **argv, struct diagnose_options *out, struct diag *d)
{
	double number = 0;
	int err = 0;

	switch (option) {
	case 'p':
		return parse_pid(optarg, array_push(&out->live.pids), d);
	case 'd':
		err = parse_number("--duration", optarg, 0.001, DURATION_MAX_S, "seconds", &number,
				   d);
		out->duration_ns = (uint64_t)(number * (double)NS_PER_S);
		return err;
	case 't':
		err = parse_number("--threshold", optarg, 1, THRESHOLD_MAX_MS, "milliseconds",
				   &number, d);
		out->live.threshold_ns = (uint64_t)(number * (double)NS_PER_MS);
		return err;
	case OPTION_ENGINE:
		out->live.engine = optarg;
		if (live_knows_engine(optarg))
			return 0;
		return diag_fail(d, -EINVAL, "--engine cannot be '%.60s'; give auto or ebpf",
				 optarg);
	case OPTION_JS_NAMES:
		return parse_js_names(optarg, &out->live.js_names, d);
	case OPTION_CHILDREN:
		out->live.children = true;
		return 0;
	case 'j':
		out->json = true;
		return 0;
	case 'w':
		out->watch = true;
		return 0;
	case 'h':
		out->help = true;
		return 0;
	case 'v':
		out->version = true;
		return 0;
	default:
		return refuse_option(option, argv, d);
	}
}

int diagnose_options_parse(int argc, char **argv, struct diagnose_options *out, struct diag *d)
{
	int option, err = 0;

	*out = (struct diagnose_options){
		.live = { .engine = "auto", .threshold_ns = THRESHOLD_DEFAULT_MS * NS_PER_MS }
	};
	while (!err && (option = getopt_long(argc, argv, ":p:d:t:jwhv", long_options, NULL)) != -1)
		err = take_option(option, argv, out, d);
	if (err || out->help || out->version)
		return err;
	for (; !err && optind < argc; optind++)
		err = parse_pid(argv[optind], array_push(&out->live.pids), d);
	if (!err && !out->live.pids.cnt)
		return diag_fail(
			d, -EINVAL,
			"no pid was given; `loopscope ps` lists the Node.js processes, and "
			"`loopscope --help` the options");
	if (!out->duration_ns && !out->watch)
		out->duration_ns = DURATION_DEFAULT_S * NS_PER_S;
	return err;
}
