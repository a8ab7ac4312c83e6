/* `loopscope compare BEFORE AFTER`. */

#include <errno.h>

#include "userspace/analysis/compare/heap_comparison.h"
#include "userspace/cli/commands.h"
#include "userspace/cli/console.h"
#include "userspace/cli/options/common_options.h"
#include "userspace/cli/output_file.h"
#include "userspace/cli/outputs.h"
#include "userspace/cli/privileges.h"
#include "userspace/cli/saved_run.h"
#include "userspace/report/html/html.h"
#include "userspace/report/json/census.h"
#include "userspace/report/json/writer.h"
#include "userspace/report/text/census.h"

struct compare_options {
	struct output_file html;
	double stall_limit_ms;
	bool json;
	const char *service, *split;
};

enum {
	OPTION_HTML = OPTION_LONG_ONLY,
	OPTION_FAIL_ON_STALL,
	OPTION_SERVICE,
	OPTION_SPLIT,
};

static int take_option(void *settings, int option, const char *value, struct diag *d)
{
	struct compare_options *out = settings;

	if (option == OPTION_FAIL_ON_STALL)
		return parse_stall_limit(value, &out->stall_limit_ms, d);
	if (option == OPTION_SERVICE)
		out->service = value;
	else if (option == OPTION_SPLIT)
		out->split = value;
	else
		out->html.path = value;
	return 0;
}

static const struct option_group own_options = {
	(const struct option[]){
		{ "html", required_argument, NULL, OPTION_HTML },
		{ "fail-on-stall", required_argument, NULL, OPTION_FAIL_ON_STALL },
		{ "service", required_argument, NULL, OPTION_SERVICE },
		{ "split", required_argument, NULL, OPTION_SPLIT },
		{ 0 },
	},
	"      --service NAME      which one, of folders with the recordings of several\n"
	"      --split TIME        read BEFORE up to this time and AFTER from it, so that\n"
	"                          both can be one agent's folder\n"
	"      --html FILE         also write a page with a differential flame graph\n"
	"      --fail-on-stall MS  exit with status 3 if a turn of AFTER took this long,\n"
	"                          and with 4 if one may have been missed\n",
	take_option,
};

static const char usage[] =
	"Usage: loopscope compare [OPTIONS] BEFORE AFTER\n\n"
	"Shows what changed between two runs, per unit of time. Each is a recording's\n"
	"folder, or a JSON report of loopscope or node-loop-detective. Two reports of\n"
	"`loopscope heap --json` are compared by class and by holder.\n";

static int parse_options(int argc, char **argv, struct compare_options *out, struct diag *d)
{
	const struct option_use uses[] = { { &json_option, &out->json },
					   { &own_options, out },
					   { &unmasked_option, NULL } };
	int err = options_parse(argc, argv, usage, uses, ARRAY_SIZE(uses), d);

	if (!err && argc - optind != 2)
		return diag_fail(d, -EINVAL,
				 "compare takes two runs, not %d; give BEFORE and AFTER, each a "
				 "recording's folder or a JSON report",
				 argc - optind);
	return err;
}

/* Not every engine times the turns that stay under the threshold. */
static int check_stall_limit(double limit_ms, const struct digest *after, struct diag *d)
{
	if (!limit_ms || after->longest_turn.ms || !(limit_ms < after->threshold_ms))
		return 0;
	return diag_fail(d, -EINVAL,
			 "'%.200s' counts stalls from %g ms, and timed no shorter turn; give "
			 "--fail-on-stall at least that",
			 after->label, after->threshold_ms);
}

static int show(struct compare_options *options, const struct saved_run *before,
		const struct saved_run *after, struct diag *d)
{
	struct comparison comparison = comparison_make(&before->digest, &after->digest);
	const struct text_style style = style_for(stdout);

	if (options->json)
		json_line(stdout, json_comparison(&comparison));
	else
		text_comparison(stdout, &style, &comparison);

	int err = outputs_write_page(&options->html,
				     &(struct html_content){ .timeline = after->timeline,
							     .comparison = &comparison,
							     .baseline = before->timeline },
				     d);

	comparison_release(&comparison);
	return err;
}

static int show_heaps(struct compare_options *options, const struct saved_run *before,
		      const struct saved_run *after, struct diag *d)
{
	if (!before->heaps.heaps.cnt || !after->heaps.heaps.cnt)
		return diag_fail(d, -EINVAL,
				 "only %s is a report of `loopscope heap`; give two such reports, "
				 "or two runs",
				 before->heaps.heaps.cnt ? "BEFORE" : "AFTER");
	if (options->stall_limit_ms)
		return diag_fail(
			d, -EINVAL,
			"reports of `loopscope heap` time no turns; leave out --fail-on-stall");

	struct heap_comparison comparison = heap_comparison_make(&before->heaps, &after->heaps);
	const struct text_style style = style_for(stdout);

	if (options->json)
		json_line(stdout, json_heap_comparison(&comparison));
	else
		text_heap_comparison(stdout, &style, &comparison);

	int err = outputs_write_page(&options->html,
				     &(struct html_content){ .heap_comparison = &comparison }, d);

	heap_comparison_release(&comparison);
	return err;
}

static int compare(struct compare_options *options, char *const *paths, struct diag *d)
{
	struct saved_run before = { options->service, .to = options->split };
	struct saved_run after = { options->service, .from = options->split };
	int err = 0, status;

	if (options->html.path)
		err = html_check(d) ?: output_file_open(&options->html, "html", d);
	else
		privileges_keep(NEED_READ_FILES);
	err = err ?: output_file_protect(&options->html, "html", paths[0], d);
	err = err ?: output_file_protect(&options->html, "html", paths[1], d);
	err = err ?: saved_run_load_any(paths[0], &before, d);
	err = err ?: saved_run_load_any(paths[1], &after, d);
	if (!err && (before.heaps.heaps.cnt || after.heaps.heaps.cnt))
		err = show_heaps(options, &before, &after, d);
	else if (!err)
		err = check_stall_limit(options->stall_limit_ms, &after.digest, d)
			      ?: show(options, &before, &after, d);
	status = err ? print_failure(d)
		     : gate_status(options->stall_limit_ms, after.digest.longest_turn, EXIT_DONE);
	saved_run_release(&after);
	saved_run_release(&before);
	output_file_abandon(&options->html);
	return status;
}

int compare_command(int argc, char **argv)
{
	struct compare_options options = { 0 };
	struct diag d;
	int result = parse_options(argc, argv, &options, &d);

	return result ? status_after(result, &d) : compare(&options, argv + optind, &d);
}
