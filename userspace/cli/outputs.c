#include "userspace/cli/outputs.h"

#include <errno.h>

#include "userspace/cli/commands.h"
#include "userspace/cli/console.h"
#include "userspace/cli/markdown_file.h"
#include "userspace/cli/options/rule_options.h"
#include "userspace/cli/program.h"
#include "userspace/cli/saved_run.h"
#include "userspace/report/export/exports.h"
#include "userspace/report/html/html.h"
#include "userspace/report/json/values.h"
#include "userspace/report/json/writer.h"
#include "userspace/report/render.h"

#define AS_OUTPUT(name, option, slices_max, help) OUTPUT_##name,
#define AS_OPTION(name, option, slices_max, help) \
	{ (option), required_argument, NULL, OPTION_LONG_ONLY + OUTPUT_##name },
#define AS_FORMAT(name, option, slices_max, help) { (slices_max), name##_export },
#define AS_HELP(name, option, slices_max, help) "      " help "\n"

enum output {
	OUTPUT_HTML,
	EXPORTS(AS_OUTPUT) OUTPUT_CNT
};

enum {
	OPTION_COMPARE = OPTION_LONG_ONLY + OUTPUT_CNT,
};

static const struct option options[] = {
	{ "html", required_argument, NULL, OPTION_LONG_ONLY + OUTPUT_HTML },
	EXPORTS(AS_OPTION) /* each is at the index of its output */
	{ "compare", required_argument, NULL, OPTION_COMPARE },
	{ 0 },
};

static const struct {
	size_t slices_max;
	export_fn *export;
} formats[OUTPUT_CNT] = { { HTML_SLICES_MAX, NULL }, EXPORTS(AS_FORMAT) };

struct outputs {
	struct output_file files[OUTPUT_CNT];
	struct output_file markdown;
	struct rules rules;
	const char *baseline_path;
	struct saved_run baseline;
	struct digest run; /* once it has been judged */
	struct digest worst_period; /* of those before it, by the limit on stalls; may be empty */
	struct comparison comparison; /* has no runs if there is none */
	struct rule_results results;
	struct timeline *timeline; /* NULL if nothing needs one */
};

static int take_option(void *settings, int option, const char *value, struct diag *d)
{
	struct outputs *outputs = settings;

	(void)d;
	if (option == OPTION_COMPARE)
		outputs->baseline_path = value;
	else
		outputs->files[option - OPTION_LONG_ONLY].path = value;
	return 0;
}

/* clang-format off */
const struct option_group output_options = {
	options,
	"      --html FILE         also write a page with a timeline and flame graphs\n"
	EXPORTS(AS_HELP)
	"      --compare FILE      show what changed since a JSON report or a recording\n",
	take_option,
};
/* clang-format on */

struct outputs *outputs_new(void)
{
	return must_calloc(1, sizeof(struct outputs));
}

void outputs_free(struct outputs *outputs)
{
	if (!outputs)
		return;
	for (enum output i = 0; i < OUTPUT_CNT; i++)
		output_file_abandon(&outputs->files[i]);
	output_file_abandon(&outputs->markdown);
	array_free(&outputs->results.list);
	comparison_release(&outputs->comparison);
	digest_release(&outputs->worst_period);
	digest_release(&outputs->run);
	rules_release(&outputs->rules);
	saved_run_release(&outputs->baseline);
	timeline_free(outputs->timeline);
	free(outputs);
}

struct rules *outputs_rules(struct outputs *outputs)
{
	return &outputs->rules;
}

struct output_file *outputs_markdown(struct outputs *outputs)
{
	return &outputs->markdown;
}

bool outputs_name_a_file(const struct outputs *outputs)
{
	for (enum output i = 0; i < OUTPUT_CNT; i++)
		if (outputs->files[i].path)
			return true;
	return outputs->markdown.path && !markdown_is_on_stdout(&outputs->markdown);
}

/* `file` is open, as are the outputs before `end`. */
static int check_file(const struct outputs *outputs, const struct output_file *file,
		      const char *flag, enum output end, struct diag *d)
{
	for (enum output other = 0; other < end; other++)
		if (output_file_same(file, &outputs->files[other]))
			return diag_fail(d, -EINVAL,
					 "--%s and --%s both name '%.200s'; give each its own file",
					 options[other].name, flag, file->path);
	return output_file_protect(file, flag, outputs->baseline_path, d);
}

static int open_file(struct outputs *outputs, enum output which, struct diag *d)
{
	struct output_file *file = &outputs->files[which];
	int err = which == OUTPUT_HTML ? html_check(d) : 0;

	err = err ?: output_file_open(file, options[which].name, d);
	return err ?: check_file(outputs, file, options[which].name, which, d);
}

void outputs_choose_service(struct outputs *outputs, const char *service)
{
	outputs->baseline.service = service;
}

int outputs_open(struct outputs *outputs, bool json, struct event_sink *tap, struct diag *d)
{
	bool needs_events = outputs->baseline_path;
	int err = rules_check(&outputs->rules, outputs->baseline_path, d);

	outputs->baseline.warm_up_ns = outputs->rules.warm_up_ns;
	if (!err && outputs->baseline_path)
		err = saved_run_load(outputs->baseline_path, &outputs->baseline, d);
	for (enum output i = 0; !err && i < OUTPUT_CNT; i++) {
		if (outputs->files[i].path) {
			err = open_file(outputs, i, d);
			needs_events = true;
		}
	}
	err = err ?: markdown_open(&outputs->markdown, json, d);
	err = err ?: check_file(outputs, &outputs->markdown, "markdown", OUTPUT_CNT, d);
	if (!err && needs_events) {
		outputs->timeline = timeline_new();
		*tap = timeline_sink(outputs->timeline);
	}
	return err;
}

static void print_comparison(const struct comparison *comparison, bool json)
{
	const struct text_style style = style_for(stdout);

	if (json) {
		cJSON *line = json_object();

		json_add(line, "type", json_text("comparison"));
		json_add(line, "comparison", json_comparison(comparison));
		json_line(stdout, line);
	} else {
		putchar('\n');
		text_comparison(stdout, &style, comparison);
	}
}

static int write_file(struct outputs *outputs, enum output which,
		      const struct html_content *content, struct diag *d)
{
	struct output_file *file = &outputs->files[which];
	int err = output_file_begin(file, d);
	char remark[80] = "";

	if (err)
		return err;
	timeline_settle(outputs->timeline, formats[which].slices_max);
	if (formats[which].export)
		formats[which].export(file->stream, content->report, outputs->timeline);
	else
		html_page(file->stream, content);
	err = output_file_finish(file, d);
	if (err)
		return err;
	if (which == OUTPUT_cpuprofile && outputs->timeline->loops.cnt > 1)
		snprintf(remark, sizeof(remark),
			 " (thread %d only; --trace and --pprof hold every loop)",
			 cpuprofile_loop(content->report, outputs->timeline)->id.tid);
	output_file_announce(file, remark);
	return 0;
}

/* The timeline can only grow thinner, so the most detailed comes first. OUTPUT_CNT at the end. */
static enum output next_output(const struct outputs *outputs, const bool tried[OUTPUT_CNT])
{
	enum output next = OUTPUT_CNT;

	for (enum output i = 0; i < OUTPUT_CNT; i++)
		if (outputs->files[i].path && !tried[i] &&
		    (next == OUTPUT_CNT || formats[i].slices_max >= formats[next].slices_max))
			next = i;
	return next;
}

static enum rule_outcome stall_outcome(const struct outputs *outputs, const struct digest *run)
{
	struct rule_result result = rules_judge_stalls(&outputs->rules, run);

	return run->label ? rule_result_outcome(&result) : RULE_PASSED;
}

void outputs_note_period(struct outputs *outputs, const struct report *report)
{
	struct digest period = { 0 };
	struct diag d;

	if (outputs->rules.stall_ms && !json_digest_of_report(report, "this run", &period, &d) &&
	    stall_outcome(outputs, &period) > stall_outcome(outputs, &outputs->worst_period)) {
		digest_release(&outputs->worst_period);
		outputs->worst_period = period;
	} else {
		digest_release(&period);
	}
}

int outputs_judge(struct outputs *outputs, struct report *report, int status)
{
	struct digest *run = &outputs->run;
	struct diag d;

	if (!outputs->baseline_path && !rules_are_given(&outputs->rules))
		return status;
	if (outputs->baseline_path ? digest_of_run(report, outputs->timeline, "this run", run, &d)
				   : json_digest_of_report(report, "this run", run, &d))
		return print_failure(&d);
	if (outputs->baseline_path)
		outputs->comparison = comparison_make(&outputs->baseline.digest, run);
	if (stall_outcome(outputs, &outputs->worst_period) > stall_outcome(outputs, run))
		run = &outputs->worst_period;
	outputs->results = rules_judge(&outputs->rules, run, &outputs->comparison);
	report->rules = outputs->results.list.cnt ? &outputs->results : NULL;
	return status;
}

int outputs_write(struct outputs *outputs, const struct report *report, bool json, int status)
{
	const struct comparison *comparison =
		outputs->comparison.after ? &outputs->comparison : NULL;
	const struct html_content content = { .report = report,
					      .timeline = outputs->timeline,
					      .comparison = comparison,
					      .baseline = outputs->baseline.timeline };
	bool tried[OUTPUT_CNT] = { false };
	struct diag d, lead;

	if (comparison && !markdown_is_on_stdout(&outputs->markdown))
		print_comparison(comparison, json);
	/* One file that fails does not cost the others. */
	if (markdown_write(&outputs->markdown, &d, markdown_report, report,
			   program_has_failed(&lead) ? lead.message : NULL, comparison))
		status = print_failure(&d);
	for (enum output i; (i = next_output(outputs, tried)) != OUTPUT_CNT; tried[i] = true) {
		fflush(stdout);
		if (write_file(outputs, i, &content, &d))
			status = print_failure(&d);
	}
	return rules_status(&outputs->results, status);
}

int outputs_write_page(struct output_file *file, const struct html_content *content, struct diag *d)
{
	if (!file->path)
		return 0;
	fflush(stdout);

	int err = output_file_begin(file, d);

	if (!err)
		html_page(file->stream, content);
	return err ?: output_file_finish(file, d);
}
