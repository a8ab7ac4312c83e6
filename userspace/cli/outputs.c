#include "userspace/cli/outputs.h"

#include <errno.h>

#include "userspace/cli/commands.h"
#include "userspace/cli/console.h"
#include "userspace/cli/options/arguments.h"
#include "userspace/cli/output_file.h"
#include "userspace/cli/saved_run.h"
#include "userspace/report/export/exports.h"
#include "userspace/report/html/html.h"
#include "userspace/report/json/values.h"
#include "userspace/report/json/writer.h"
#include "userspace/report/render.h"

#define STALL_LIMIT_MAX_NS (NS_PER_S * 24 * 3600)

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
	OPTION_FAIL_ON_STALL,
};

static const struct option options[] = {
	{ "html", required_argument, NULL, OPTION_LONG_ONLY + OUTPUT_HTML },
	EXPORTS(AS_OPTION) /* each is at the index of its output */
	{ "compare", required_argument, NULL, OPTION_COMPARE },
	{ "fail-on-stall", required_argument, NULL, OPTION_FAIL_ON_STALL },
	{ 0 },
};

static const struct {
	size_t slices_max;
	export_fn *export;
} formats[OUTPUT_CNT] = { { HTML_SLICES_MAX, NULL }, EXPORTS(AS_FORMAT) };

struct outputs {
	struct output_file files[OUTPUT_CNT];
	const char *baseline_path;
	double stall_limit_ms;
	struct saved_run baseline;
	struct timeline *timeline; /* NULL if nothing needs one */
};

static int take_option(void *settings, int option, const char *value, struct diag *d)
{
	struct outputs *outputs = settings;

	if (option == OPTION_FAIL_ON_STALL)
		return parse_stall_limit(value, &outputs->stall_limit_ms, d);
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
	"      --compare FILE      show what changed since a JSON report or a recording\n"
	"      --fail-on-stall MS  exit with status 3 if a turn took this long,\n"
	"                          and with 4 if one may have been missed\n",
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
	saved_run_release(&outputs->baseline);
	timeline_free(outputs->timeline);
	free(outputs);
}

bool outputs_name_a_file(const struct outputs *outputs)
{
	for (enum output i = 0; i < OUTPUT_CNT; i++)
		if (outputs->files[i].path)
			return true;
	return false;
}

static int open_file(struct outputs *outputs, enum output which, struct diag *d)
{
	struct output_file *file = &outputs->files[which];
	int err = which == OUTPUT_HTML ? html_check(d) : 0;

	err = err ?: output_file_open(file, options[which].name, d);
	err = err ?: output_file_protect(file, options[which].name, outputs->baseline_path, d);
	for (enum output other = 0; !err && other < which; other++)
		if (output_file_same(file, &outputs->files[other]))
			return diag_fail(d, -EINVAL,
					 "--%s and --%s both name '%.200s'; give each its own file",
					 options[other].name, options[which].name, file->path);
	return err;
}

int outputs_open(struct outputs *outputs, struct event_sink *tap, struct diag *d)
{
	bool needs_events = outputs->baseline_path;
	int err = needs_events ? saved_run_load(outputs->baseline_path, &outputs->baseline, d) : 0;

	for (enum output i = 0; !err && i < OUTPUT_CNT; i++) {
		if (outputs->files[i].path) {
			err = open_file(outputs, i, d);
			needs_events = true;
		}
	}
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
	fputs("Wrote ", stderr);
	terminal_put(stderr, file->path);
	if (which == OUTPUT_cpuprofile && outputs->timeline->loops.cnt > 1)
		fprintf(stderr, " (thread %d only; --trace and --pprof hold every loop)",
			cpuprofile_loop(content->report, outputs->timeline)->id.tid);
	fputc('\n', stderr);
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

int outputs_write(struct outputs *outputs, const struct report *report, bool json, int status)
{
	struct html_content content = { .report = report, .timeline = outputs->timeline };
	struct comparison comparison = { 0 };
	struct digest current = { 0 };
	bool tried[OUTPUT_CNT] = { false };
	struct diag d;

	if (outputs->baseline_path) {
		if (digest_of_run(report, outputs->timeline, "this run", &current, &d)) {
			status = print_failure(&d);
		} else {
			comparison = comparison_make(&outputs->baseline.digest, &current);
			content.comparison = &comparison;
			content.baseline = outputs->baseline.timeline;
			print_comparison(&comparison, json);
		}
	}
	/* One file that fails does not cost the others. */
	for (enum output i; (i = next_output(outputs, tried)) != OUTPUT_CNT; tried[i] = true) {
		fflush(stdout);
		if (write_file(outputs, i, &content, &d))
			status = print_failure(&d);
	}
	comparison_release(&comparison);
	digest_release(&current);
	return gate_status(outputs->stall_limit_ms, report_longest_turn(report), status);
}

int parse_stall_limit(const char *text, double *out_ms, struct diag *d)
{
	struct time_limits limits = { NS_PER_MS, NS_PER_MS, STALL_LIMIT_MAX_NS };
	uint64_t ns = 0;
	int err = parse_time_length("--fail-on-stall", text, limits, &ns, d);

	*out_ms = ns_to_ms(ns);
	return err;
}

int gate_status(double limit_ms, struct longest_turn longest, int status)
{
	if (!limit_ms || status == EXIT_ERROR)
		return status;
	fflush(stdout);
	if (longest.ms >= limit_ms) {
		fprintf(stderr,
			"loopscope: the loop was held for %.1f ms, and --fail-on-stall is %g\n",
			longest.ms, limit_ms);
		return EXIT_STALLED;
	}
	if (longest.may_be_longer) {
		fprintf(stderr,
			"loopscope: --fail-on-stall is %g, and a longer stall may have been "
			"missed; the report says why\n",
			limit_ms);
		return EXIT_UNSURE;
	}
	if (longest.cut_by_crash)
		fputs("loopscope: a process crashed, so the run does not pass --fail-on-stall\n",
		      stderr);
	return longest.cut_by_crash ? EXIT_TARGET_GONE : status;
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
