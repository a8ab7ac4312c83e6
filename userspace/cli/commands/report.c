/* `loopscope report`: the report of a live run, from its recording. */
#include <errno.h>

#include "userspace/cli/commands.h"
#include "userspace/cli/console.h"
#include "userspace/cli/options/common_options.h"
#include "userspace/cli/otlp_option.h"
#include "userspace/cli/outputs.h"
#include "userspace/cli/privileges.h"
#include "userspace/run/replay.h"

struct report_request {
	const char *path;
	struct replay_options replay;
	struct outputs *outputs;
	struct otlp_request otlp;
	bool json, details;
};

static const char usage[] =
	"Usage: loopscope report [OPTIONS] DIR\n\n"
	"Reports on what `loopscope record` wrote, also while it still does.\n"
	"It needs neither root nor the process. Of an agent's folder it makes one report\n"
	"for a service, across its processes and restarts.\n";

static int parse(int argc, char **argv, struct report_request *out, struct diag *d)
{
	const struct option_use uses[] = {
		{ &range_options, &out->replay }, { &unmasked_option, NULL },
		{ &json_option, &out->json },	  { &details_option, &out->details },
		OUTPUT_OPTION_USES(out->outputs), { &otlp_option, &out->otlp },
	};
	int err = options_parse(argc, argv, usage, uses, ARRAY_SIZE(uses), d);

	if (!err && argc - optind != 1)
		return diag_fail(d, -EINVAL,
				 "report takes one folder; give the one that `loopscope record -o` "
				 "wrote");
	out->path = argv[optind];
	return err;
}

static void print_report(const struct report_request *request, const struct replay *replay,
			 const struct report *report)
{
	struct text_style style = style_for(stdout);

	if (!replay->collection) {
		fputs("Recorded on ", stderr);
		terminal_put(stderr, replay->recording.shards.items[0].shard.header.host);
		fputc('\n', stderr);
	}
	style.details = request->details;
	if (request->json)
		json_report(stdout, report);
	else if (!markdown_is_on_stdout(outputs_markdown(request->outputs)))
		text_recorded_report(stdout, &style, report);
}

static int report_on(struct report_request *request)
{
	struct replay_options *options = &request->replay;
	struct replay *replay = NULL;
	struct report *report = NULL;
	struct diag d;
	int status;

	if (!outputs_name_a_file(request->outputs))
		privileges_keep(NEED_READ_FILES);
	outputs_choose_service(request->outputs, options->service);

	int err = replay_open(request->path, &replay, &d);

	err = err ?: outputs_open(request->outputs, request->json, &options->tap, &d);
	err = err ?: otlp_request_open_replay(&request->otlp, options, &d);
	options->warm_up_ns = outputs_rules(request->outputs)->warm_up_ns;
	/* Timelines and traces need each event in its place. */
	options->every_event |= options->tap.accept != NULL;
	/* The text report ends with the warnings. */
	if (request->json)
		options->warner = stderr_warner;
	if (err || replay_run(replay, options, &report, &d)) {
		status = print_failure(&d);
	} else {
		status = outputs_judge(request->outputs, report, EXIT_DONE);
		print_report(request, replay, report);
		status = outputs_write(request->outputs, report, request->json, status);
	}
	report_free(report);
	replay_free(replay);
	return status;
}

int report_command(int argc, char **argv)
{
	struct report_request request = { .outputs = outputs_new() };
	struct diag d;
	int result = parse(argc, argv, &request, &d);
	int status = result ? status_after(result, &d) : report_on(&request);

	status = otlp_request_close(&request.otlp, status);
	outputs_free(request.outputs);
	return status;
}
