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
#include "userspace/report/json/values.h"
#include "userspace/report/json/writer.h"
#include "userspace/report/text/census.h"

struct compare_options {
	struct output_file html, markdown;
	struct rules rules;
	bool json;
	const char *service, *split;
};

enum {
	OPTION_HTML = OPTION_LONG_ONLY,
	OPTION_SERVICE,
	OPTION_SPLIT,
};

static int take_option(void *settings, int option, const char *value, struct diag *d)
{
	struct compare_options *out = settings;

	(void)d;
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
		{ "service", required_argument, NULL, OPTION_SERVICE },
		{ "split", required_argument, NULL, OPTION_SPLIT },
		{ 0 },
	},
	"      --service NAME      which one, of folders with the recordings of several\n"
	"      --split TIME        read BEFORE up to this time and AFTER from it, so that\n"
	"                          both can be one agent's folder\n"
	"      --html FILE         also write a page with a differential flame graph\n",
	take_option,
};

static const char usage[] =
	"Usage: loopscope compare [OPTIONS] BEFORE AFTER\n\n"
	"Shows what changed between two runs, per unit of time. Each is a recording's\n"
	"folder, or a JSON report of loopscope or node-loop-detective. Two reports of\n"
	"`loopscope heap --json` are compared by class and by holder. Rules judge AFTER.\n";

static int parse_options(int argc, char **argv, struct compare_options *out, struct diag *d)
{
	const struct option_use uses[] = { { &json_option, &out->json },
					   { &markdown_option, &out->markdown },
					   { &own_options, out },
					   { &rule_options, &out->rules },
					   { &unmasked_option, NULL } };
	int err = options_parse(argc, argv, usage, uses, ARRAY_SIZE(uses), d);

	if (!err && argc - optind != 2)
		return diag_fail(d, -EINVAL,
				 "compare takes two runs, not %d; give BEFORE and AFTER, each a "
				 "recording's folder or a JSON report",
				 argc - optind);
	return err ?: rules_check(&out->rules, true, d);
}

static int check_rules(const struct rules *rules, const struct digest *after, struct diag *d)
{
	if (rules->warm_up_ns && !after->has_warm_up)
		return diag_fail(
			d, -EINVAL,
			"a warm-up cannot be taken out of the report '%.200s'; make it with "
			"--warm-up, or give a recording",
			after->label);
	/* Not every engine times the turns that stay under the threshold. */
	if (!rules->stall_ms || after->longest_turn.ms || !(rules->stall_ms < after->threshold_ms))
		return 0;
	return diag_fail(d, -EINVAL,
			 "'%.200s' counts stalls from %g ms, and timed no shorter turn; give "
			 "--fail-on-stall at least that",
			 after->label, after->threshold_ms);
}

static void print_json(const struct comparison *comparison, const struct rule_results *results)
{
	cJSON *object = json_comparison(comparison);

	if (results->list.cnt)
		json_add(object, "rules", json_rules(results));
	json_line(stdout, object);
}

/* Returns the exit status, or -errno. */
static int show(struct compare_options *options, const struct saved_run *before,
		const struct saved_run *after, struct diag *d)
{
	struct comparison comparison = comparison_make(&before->digest, &after->digest);
	struct rule_results results = rules_judge(&options->rules, &after->digest, &comparison);
	const struct html_content content = { .timeline = after->timeline,
					      .comparison = &comparison,
					      .baseline = before->timeline,
					      .rules = &results };
	const struct text_style style = style_for(stdout);

	if (options->json)
		print_json(&comparison, &results);
	else if (!markdown_is_on_stdout(&options->markdown))
		text_judged_comparison(stdout, &style, &comparison, &results);

	int result = markdown_write(&options->markdown, d, text_judged_comparison, &comparison,
				    &results);

	result = result ?: outputs_write_page(&options->html, &content, d);
	result = result ?: rules_status(&results, EXIT_DONE);
	array_free(&results.list);
	comparison_release(&comparison);
	return result;
}

static int show_heaps(struct compare_options *options, const struct saved_run *before,
		      const struct saved_run *after, struct diag *d)
{
	if (!before->heaps.heaps.cnt || !after->heaps.heaps.cnt)
		return diag_fail(d, -EINVAL,
				 "only %s is a report of `loopscope heap`; give two such reports, "
				 "or two runs",
				 before->heaps.heaps.cnt ? "BEFORE" : "AFTER");
	if (rules_are_given(&options->rules) || options->rules.warm_up_ns)
		return diag_fail(d, -EINVAL,
				 "reports of `loopscope heap` time no turns; leave out "
				 "--fail-on-stall and the other rules");

	struct heap_comparison comparison = heap_comparison_make(&before->heaps, &after->heaps);
	const struct text_style style = style_for(stdout);

	if (options->json)
		json_line(stdout, json_heap_comparison(&comparison));
	else if (!markdown_is_on_stdout(&options->markdown))
		text_heap_comparison(stdout, &style, &comparison);

	int err = markdown_write(&options->markdown, d, text_heap_comparison, &comparison);

	err = err
		      ?: outputs_write_page(
				 &options->html,
				 &(struct html_content){ .heap_comparison = &comparison }, d);
	heap_comparison_release(&comparison);
	return err;
}

static int open_files(struct compare_options *options, char *const *paths, struct diag *d)
{
	struct output_file *html = &options->html, *markdown = &options->markdown;
	int err = html->path ? html_check(d) ?: output_file_open(html, "html", d) : 0;

	if (!html->path && (!markdown->path || markdown_is_on_stdout(markdown)))
		privileges_keep(NEED_READ_FILES);
	err = err ?: markdown_open_beside(markdown, html, options->json, d);
	for (size_t i = 0; i < 2; i++) {
		err = err ?: output_file_protect(html, "html", paths[i], d);
		err = err ?: output_file_protect(markdown, "markdown", paths[i], d);
	}
	return err;
}

/* Returns as show(). */
static int compare(struct compare_options *options, char *const *paths, struct diag *d)
{
	uint64_t warm_up_ns = options->rules.warm_up_ns;
	struct saved_run before = { options->service, .to = options->split,
				    .warm_up_ns = warm_up_ns };
	struct saved_run after = { options->service, .from = options->split,
				   .warm_up_ns = warm_up_ns };
	int result = open_files(options, paths, d);

	result = result ?: saved_run_load_any(paths[0], &before, d);
	result = result ?: saved_run_load_any(paths[1], &after, d);
	if (!result && (before.heaps.heaps.cnt || after.heaps.heaps.cnt))
		result = show_heaps(options, &before, &after, d);
	else if (!result)
		result = check_rules(&options->rules, &after.digest, d)
				 ?: show(options, &before, &after, d);
	saved_run_release(&after);
	saved_run_release(&before);
	output_file_abandon(&options->markdown);
	output_file_abandon(&options->html);
	return result;
}

int compare_command(int argc, char **argv)
{
	struct compare_options options = { 0 };
	struct diag d;
	int result = parse_options(argc, argv, &options, &d);

	if (result == OPTIONS_ANSWERED)
		result = EXIT_DONE;
	else if (!result)
		result = compare(&options, argv + optind, &d);
	rules_release(&options.rules);
	return result < 0 ? print_failure(&d) : result;
}
