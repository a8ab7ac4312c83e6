/* `loopscope requests` and `loopscope trace`: the requests of a recording, and one of them. */
#include <errno.h>

#include "userspace/analysis/requests/requests.h"
#include "userspace/cli/commands.h"
#include "userspace/cli/console.h"
#include "userspace/cli/options/arguments.h"
#include "userspace/cli/options/common_options.h"
#include "userspace/report/text/sections.h"
#include "userspace/run/replay.h"

#define LISTED_DEFAULT 10
/* Checksums take about a second for this much. */
#define CHECKED_SZ (1024 * MIB)

struct requests_query {
	struct replay_options replay;
	unsigned long listed_max;
	bool json;
};

static int take_limit(void *settings, int option, const char *value, struct diag *d)
{
	(void)option;
	return parse_whole_number("--limit", value, 1, REQUESTS_KEPT_MAX, settings, d);
}

static const struct option_group limit_option = {
	(const struct option[]){ { "limit", required_argument, NULL, 'n' }, { 0 } },
	"  -n, --limit N           how many of the slowest, and of the failed, the text lists "
	"(10)\n",
	take_limit,
};

static int take_route(void *settings, int option, const char *value, struct diag *d)
{
	(void)option, (void)d;
	*(const char **)settings = value;
	return 0;
}

static const struct option_group route_option = {
	(const struct option[]){ { "route", required_argument, NULL, OPTION_LONG_ONLY }, { 0 } },
	"      --route TEXT        only the routes that contain this, as 'GET /users/:id' does\n",
	take_route,
};

/* Adds to a 'not found' error that the request may be in a missing part of the recording. */
static void qualify_not_found(const struct report *report, struct diag *d)
{
	struct diag absence = *d;

	if (report->quality.blind_ns)
		diag_fail(d, -ENOENT,
			  "cannot tell, since a part of the recording is not known (`loopscope "
			  "report` says which); as for the rest, %s",
			  absence.message);
	else if (report->dropped_before_ns)
		diag_fail(d, -ENOENT,
			  "the oldest shards were dropped (--max-size, --retain); as for the rest, "
			  "%s",
			  absence.message);
}

static int check_requests(const struct report *report, const struct replay_options *options,
			  struct diag *d)
{
	if (!report->requests.followed)
		return diag_fail(d, -ENODATA,
				 "no requests were followed in this recording, or in this part of "
				 "it; record with --requests");
	if (options->route && !options->stall_id && !report->requests.routes.cnt &&
	    !report->requests.kept.cnt)
		return diag_fail(d, -ENOENT,
				 "no route contains '%.100s'; without --route, the routes are "
				 "listed, with :id for each id",
				 options->route);
	return 0;
}

static int answer(const char *path, struct requests_query *query)
{
	struct text_style style = style_for(stdout);
	struct replay *replay = NULL;
	struct report *report = NULL;
	struct diag d;

	if (query->json || query->replay.trace_id)
		query->replay.warner = stderr_warner;

	int err = replay_open(path, &replay, &d);

	err = err ?: replay_run(replay, &query->replay, &report, &d);
	err = err ?: check_requests(report, &query->replay, &d);
	if (err && replay && !report && query->replay.trace_id)
		replay_run(replay,
			   &(struct replay_options){ .service = query->replay.service,
						     .long_sz = 1,
						     .checked_sz = CHECKED_SZ },
			   &report, &(struct diag){ 0 });
	if (err && report)
		qualify_not_found(report, &d);
	if (!err && query->json)
		json_report(stdout, report);
	else if (!err && query->replay.trace_id)
		text_trace(stdout, &style, report);
	else if (!err)
		text_request_list(stdout, &style, report, query->listed_max);
	report_free(report);
	replay_free(replay);
	return status_after(err, &d);
}

static const char requests_usage[] =
	"Usage: loopscope requests [OPTIONS] DIR\n\n"
	"Lists the routes of a recording made with --requests, and its slowest and\n"
	"failed requests, each with where its time went. DIR may be an agent's folder.\n";

int requests_command(int argc, char **argv)
{
	struct requests_query query = { .listed_max = LISTED_DEFAULT };
	const struct option_use uses[] = {
		{ &range_options, &query.replay },	{ &unmasked_option, NULL },
		{ &route_option, &query.replay.route }, { &limit_option, &query.listed_max },
		{ &json_option, &query.json },
	};
	struct diag d;
	int result = options_parse(argc, argv, requests_usage, uses, ARRAY_SIZE(uses), &d);

	if (!result && argc - optind != 1)
		result = diag_fail(&d, -EINVAL,
				   "requests takes one folder; give the one that `loopscope record "
				   "--requests -o` wrote");
	return result ? status_after(result, &d) : answer(argv[optind], &query);
}

static const char trace_usage[] =
	"Usage: loopscope trace [OPTIONS] DIR ID\n\n"
	"Tells why one request of a recording was slow. ID is its trace id, its\n"
	"x-request-id, or a whole traceparent header. DIR may be an agent's folder.\n";

int trace_command(int argc, char **argv)
{
	struct requests_query query = { 0 };
	const struct option_use uses[] = { { &recorded_service_option, &query.replay },
					   { &unmasked_option, NULL },
					   { &json_option, &query.json } };
	struct diag d;
	int result = options_parse(argc, argv, trace_usage, uses, ARRAY_SIZE(uses), &d);

	if (!result && argc - optind != 2)
		result = diag_fail(&d, -EINVAL,
				   "trace takes a recording's folder and a trace id; `loopscope "
				   "requests DIR` lists the ids");
	if (result)
		return status_after(result, &d);
	query.replay.trace_id = argv[optind + 1];
	return answer(argv[optind], &query);
}
