/* `loopscope report`: the report of a live run, from its recording. */
#include <errno.h>
#include <limits.h>
#include <string.h>

#include "userspace/cli/arguments.h"
#include "userspace/cli/commands.h"
#include "userspace/cli/common_options.h"
#include "userspace/cli/outputs.h"
#include "userspace/cli/privileges.h"
#include "userspace/cli/warnings.h"
#include "userspace/pipeline/replay.h"

struct request {
	const char *path;
	struct replay_options replay;
	struct outputs *outputs;
	bool json, help;
};

enum {
	OPTION_FROM = OPTION_LONG_ONLY,
	OPTION_TO,
	OPTION_THREAD,
	OPTION_STALL,
	OPTION_FULL
};

static int parse_id(const char *flag, const char *text, uint64_t *out, struct diag *d)
{
	*out = text[strspn(text, "0123456789")] ? 0 : strtoull(text, NULL, 10);
	if (*out < 1 || *out > INT_MAX)
		return diag_fail(d, -EINVAL,
				 "%s cannot be '%.60s'; give a number that the whole report shows",
				 flag, text);
	return 0;
}

static int take_option(void *settings, int option, const char *value, struct diag *d)
{
	struct replay_options *out = settings;
	uint64_t tid;
	int err = 0;

	if (option == OPTION_FROM) {
		out->from = value;
	} else if (option == OPTION_TO) {
		out->to = value;
	} else if (option == OPTION_THREAD) {
		err = parse_id("--thread", value, &tid, d);
		out->tid = (pid_t)tid;
	} else if (option == OPTION_STALL) {
		err = parse_id("--stall", value, &out->stall_id, d);
	} else {
		out->every_event = true;
	}
	return err;
}

static const struct option_group own_options = {
	(const struct option[]){
		{ "from", required_argument, NULL, OPTION_FROM },
		{ "to", required_argument, NULL, OPTION_TO },
		{ "thread", required_argument, NULL, OPTION_THREAD },
		{ "stall", required_argument, NULL, OPTION_STALL },
		{ "full", no_argument, NULL, OPTION_FULL },
		{ 0 },
	},
	"      --from TIME         start at an offset (90s, 1h30m; -5m from the end), or at a\n"
	"                          wall time (03:15, 2026-12-25T03:15:20Z)\n"
	"      --to TIME           end there\n"
	"      --thread TID        only this thread's loop\n"
	"      --stall N           only the stall with this id\n"
	"      --full              read every event of a long range, not its summaries\n",
	take_option,
};

static int parse(int argc, char **argv, struct request *out, struct diag *d)
{
	const struct option_use uses[] = {
		{ &own_options, &out->replay },
		{ &json_option, &out->json },
		{ &output_options, out->outputs },
		{ &help_option, &out->help },
	};
	int err = options_parse(argc, argv, uses, ARRAY_SIZE(uses), d);

	if (!err && out->help) {
		puts("Usage: loopscope report [OPTIONS] DIR\n\n"
		     "Reports on what `loopscope record` wrote, also while it still does.\n"
		     "It needs neither root nor the process.\n");
		options_help(stdout, uses, ARRAY_SIZE(uses));
		return 0;
	}
	if (!err && argc - optind != 1)
		return diag_fail(d, -EINVAL,
				 "report takes one folder; give the one that `loopscope record -o` "
				 "wrote");
	out->path = argv[optind];
	return err;
}

static void print_report(const struct request *request, const struct replay *replay,
			 const struct report *report)
{
	struct text_style style = style_for(stdout);

	fputs("Recorded on ", stderr);
	terminal_put(stderr, replay_host(replay));
	fputc('\n', stderr);
	if (request->json)
		json_report(stdout, report);
	else
		text_recorded_report(stdout, &style, report);
}

static int report_on(struct request *request)
{
	struct replay_options *options = &request->replay;
	struct replay *replay = NULL;
	struct report *report = NULL;
	struct diag d;
	int status;

	if (!outputs_name_a_file(request->outputs))
		privileges_keep(NEED_READ_FILES);

	int err = replay_open(request->path, &replay, &d);

	if (!err)
		err = outputs_open(request->outputs, &options->tap, &d);
	/* Timelines and traces need each event in its place. */
	options->every_event |= options->tap.accept != NULL;
	/* The text report ends with the warnings. */
	if (request->json)
		options->warner = stderr_warner;
	if (err || replay_run(replay, options, &report, &d)) {
		status = print_failure(&d);
	} else {
		print_report(request, replay, report);
		status = outputs_write(request->outputs, report, request->json, EXIT_DONE);
	}
	report_free(report);
	replay_free(replay);
	return status;
}

int report_command(int argc, char **argv)
{
	struct request request = { .outputs = outputs_new() };
	int status = EXIT_DONE;
	struct diag d;

	if (parse(argc, argv, &request, &d))
		status = print_failure(&d);
	else if (!request.help)
		status = report_on(&request);
	outputs_free(request.outputs);
	return finish_output(status);
}
