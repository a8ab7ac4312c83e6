#include "userspace/cli/options/diagnose_options.h"

#include <errno.h>

#include "core/clock.h"
#include "core/text.h"
#include "userspace/cli/commands.h"
#include "userspace/cli/program.h"

#define DURATION_DEFAULT_S 10

static int take_option(void *settings, int option, const char *value, struct diag *d)
{
	struct diagnose_options *out = settings;

	if (option == 'd')
		return parse_duration(value, &out->duration_ns, d);
	*(option == 'w' ? &out->watch : option == 'v' ? &out->version : &out->licences) = true;
	return 0;
}

static const struct option_group own_options = {
	(const struct option[]){
		{ "duration", required_argument, NULL, 'd' },
		{ "watch", no_argument, NULL, 'w' },
		{ "version", no_argument, NULL, 'v' },
		{ "licences", no_argument, NULL, OPTION_LONG_ONLY },
		{ 0 },
	},
	"  -d, --duration TIME     how long to watch, in seconds or as in 5m (10);\n"
	"                          with --watch, the time between summaries\n"
	"  -w, --watch             print each stall as it ends, until Ctrl-C, and then a summary\n"
	"  -v, --version           print the version\n"
	"      --licences          print the licences of what is built in\n",
	take_option,
};

static const char usage[] =
	"Usage: loopscope [OPTIONS] PID...\n"
	"       loopscope [OPTIONS] -- PROGRAM [ARGUMENT...]\n"
	"       loopscope [OPTIONS] [--host HOST] --port PORT\n"
	"       loopscope COMMAND [--help] ...\n\n"
	"Tells what blocks the event loop of a running Node.js process: each stall, its\n"
	"cause, and the line to open. The process needs no restart, flag or change.\n"
	"A PROGRAM is started, and watched from its first line until it ends.\n";

static void print_end_of_help(void)
{
	puts("\nCommands:");
	for (const struct command *command = commands; command->name; command++)
		printf("  %-9s %s\n", command->name, command->purpose);
	puts("\nCtrl-C prints the report so far.\n"
	     "Exit status: 0 done, 1 error, 2 the target exited or the PROGRAM failed (the\n"
	     "report is still printed), 3 a rule failed, 4 a rule could not be judged.");
}

/* A summary of --watch covers only the time since the last. */
static int check_watch(const struct diagnose_options *options, struct diag *d)
{
	const struct rules *rules = outputs_rules(options->outputs);

	if (markdown_is_on_stdout(outputs_markdown(options->outputs)))
		return diag_fail(d, -EINVAL,
				 "--watch and --markdown - would both go to standard output; give "
				 "--markdown a file");
	if (options->duration_ns &&
	    (rules->budgets.cnt || rules->fails_on_regression || rules->warm_up_ns))
		return diag_fail(
			d, -EINVAL,
			"--budget, --fail-on-regression and --warm-up are for one report of "
			"the whole run; leave out --watch or -d");
	return 0;
}

int diagnose_options_parse(int argc, char **argv, struct diagnose_options *out, struct diag *d)
{
	*out = (struct diagnose_options){ target_options_default(), .outputs = outputs_new() };

	const struct option_use uses[] = {
		{ &target_options, &out->live },
		{ &own_options, out },
		{ &metrics_option, &out->metrics },
		{ &otlp_option, &out->otlp },
		{ &json_option, &out->json },
		{ &details_option, &out->details },
		OUTPUT_OPTION_USES(out->outputs),
		{ &program_option, NULL },
		{ &inspector_option_group, &out->inspector },
	};
	/* First, or the program's flags would be taken for ours. */
	int err = program_refuse_bare("", argc - 1, argv + 1, d)
			  ?: options_parse(argc, argv, usage, uses, ARRAY_SIZE(uses), d);

	if (err < 0 && (optopt == 'o' || text_starts_with(argv[optind - 1], "--output")))
		return diag_fail(d, err,
				 "-o is an option of `record`; use `loopscope record -o DIR ...`, "
				 "or --html FILE for a report in a file");
	if (err == OPTIONS_ANSWERED)
		print_end_of_help();
	if (err)
		return err;
	if (out->version || out->licences) {
		fputs(out->version ? "loopscope " LOOPSCOPE_VERSION "\n" : licences_text, stdout);
		return OPTIONS_ANSWERED;
	}
	err = program_refuse_bare("", argc - optind, argv + optind, d)
		      ?: target_options_take_pids(argc, argv, &out->live, d);
	err = err
		      ?: program_aim_at(
				 &out->live,
				 out->json || markdown_is_on_stdout(outputs_markdown(out->outputs)),
				 d);
	err = err ?: out->watch ? check_watch(out, d) : 0;
	out->live.requests |= outputs_rules(out->outputs)->budgets.cnt > 0;
	err = err ?: inspector_request_apply(&out->inspector, &out->live, d);
	if (!err && !out->live.pids.cnt && !out->live.inspection.port)
		return diag_fail(
			d, -EINVAL,
			"no pid was given; `loopscope ps` lists the Node.js processes, and "
			"`loopscope --help` the options");
	if (!err && out->metrics.wanted && !out->watch)
		return diag_fail(d, -EINVAL,
				 "--metrics is for a run that goes on; add --watch, or use "
				 "`loopscope agent`");
	if (out->watch) {
		out->summary_period_ns = out->duration_ns;
		out->duration_ns = 0;
	} else if (!out->duration_ns && !out->live.launch) {
		out->duration_ns = DURATION_DEFAULT_S * NS_PER_S;
	}
	out->live.warm_up_ns = outputs_rules(out->outputs)->warm_up_ns;
	if (out->duration_ns)
		out->duration_ns += out->live.warm_up_ns;
	return err;
}
