/* `loopscope compare BEFORE AFTER`. */
#include "userspace/cli/compare.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "core/clock.h"
#include "core/file.h"
#include "userspace/cli/arguments.h"
#include "userspace/cli/commands.h"
#include "userspace/cli/common_options.h"
#include "userspace/cli/output_file.h"
#include "userspace/cli/privileges.h"
#include "userspace/pipeline/replay.h"
#include "userspace/report/comparison_report.h"
#include "userspace/report/html.h"
#include "userspace/report/json_digest.h"
#include "userspace/report/json_writer.h"

#define STALL_LIMIT_MAX_MS (24 * 3600 * 1000)

static void print_warning(void *path, const char *message)
{
	struct diag d;

	diag_fail(&d, 0, "warning: %.100s: %s", (const char *)path, message);
	print_failure(&d);
}

static int load_recording(const char *path, struct saved_run *out, struct diag *d)
{
	struct report *report = NULL;

	out->timeline = timeline_new();

	const struct replay_options options = { .tap = timeline_sink(out->timeline),
						.warner = { print_warning, (void *)path } };
	int err = replay_open(path, &out->replay, d);

	err = err ?: replay_run(out->replay, &options, &report, d);
	err = err ?: digest_of_run(report, out->timeline, path, &out->digest, d);
	report_free(report);
	return err;
}

static int load_report(const char *path, struct saved_run *out, struct diag *d)
{
	size_t sz = 0;
	char *text = file_read_at(AT_FDCWD, path, JSON_DIGEST_MAX_SZ, &sz);
	int err = text ? json_digest_read(text, sz, path, &out->digest, d) : -errno;

	if (!text && err == -EFBIG)
		diag_fail(d, err, "'%.200s' is over %zu MiB; keep only its summary lines", path,
			  JSON_DIGEST_MAX_SZ / MIB);
	else if (!text)
		diag_fail(d, err,
			  "cannot read '%.200s': %s; give a recording's folder, or a file with the "
			  "output of loopscope --json",
			  path, strerror(-err));
	free(text);
	return err;
}

int saved_run_load(const char *path, struct saved_run *out, struct diag *d)
{
	struct stat status;

	if (!stat(path, &status) && S_ISDIR(status.st_mode))
		return load_recording(path, out, d);
	return load_report(path, out, d);
}

void saved_run_release(struct saved_run *run)
{
	digest_release(&run->digest);
	timeline_free(run->timeline);
	replay_free(run->replay);
}

int parse_stall_limit(const char *text, double *out_ms, struct diag *d)
{
	return parse_number("--fail-on-stall", text, 1, STALL_LIMIT_MAX_MS, "milliseconds", out_ms,
			    d);
}

int apply_stall_limit(double limit_ms, double worst_ms, int status)
{
	if (!limit_ms || worst_ms < limit_ms || status == EXIT_ERROR)
		return status;
	fflush(stdout);
	fprintf(stderr, "loopscope: the loop was held for %.1f ms, and --fail-on-stall is %g\n",
		worst_ms, limit_ms);
	return EXIT_STALLED;
}

struct compare_options {
	struct output_file html;
	double stall_limit_ms;
	bool json, help;
};

enum {
	OPTION_HTML = OPTION_LONG_ONLY,
	OPTION_FAIL_ON_STALL,
};

static int take_option(void *settings, int option, const char *value, struct diag *d)
{
	struct compare_options *out = settings;

	if (option == OPTION_FAIL_ON_STALL)
		return parse_stall_limit(value, &out->stall_limit_ms, d);
	out->html.path = value;
	return 0;
}

static const struct option_group own_options = {
	(const struct option[]){
		{ "html", required_argument, NULL, OPTION_HTML },
		{ "fail-on-stall", required_argument, NULL, OPTION_FAIL_ON_STALL },
		{ 0 },
	},
	"      --html FILE         also write a page, with a differential flame graph\n"
	"      --fail-on-stall MS  exit with status 3 if a turn of AFTER took this long\n",
	take_option,
};

static int parse_options(int argc, char **argv, struct compare_options *out, struct diag *d)
{
	const struct option_use uses[] = {
		{ &json_option, &out->json },
		{ &own_options, out },
		{ &help_option, &out->help },
	};
	int err = options_parse(argc, argv, uses, ARRAY_SIZE(uses), d);

	if (!err && out->help) {
		puts("Usage: loopscope compare [OPTIONS] BEFORE AFTER\n\n"
		     "Shows what changed between two runs, per unit of time. Each is a "
		     "recording's\n"
		     "folder, or a JSON report of loopscope or node-loop-detective.\n");
		options_help(stdout, uses, ARRAY_SIZE(uses));
	} else if (!err && argc - optind != 2) {
		return diag_fail(d, -EINVAL,
				 "compare takes two runs, not %d; give BEFORE and AFTER, each a "
				 "recording's folder or a JSON report",
				 argc - optind);
	}
	return err;
}

/* Not every engine times the turns that stay under the threshold. */
static int check_stall_limit(double limit_ms, const struct digest *after, struct diag *d)
{
	if (!limit_ms || after->longest_turn_ms || !(limit_ms < after->threshold_ms))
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
	int err = 0;

	if (options->json)
		json_line(stdout, json_comparison(&comparison));
	else
		text_comparison(stdout, &style, &comparison);
	fflush(stdout);
	if (options->html.path) {
		const struct html_content content = { NULL, after->timeline, &comparison,
						      before->timeline };

		err = output_file_begin(&options->html, d);
		if (!err)
			html_page(options->html.stream, &content);
		err = err ?: output_file_finish(&options->html, d);
	}
	comparison_release(&comparison);
	return err;
}

static int compare(struct compare_options *options, char *const *paths, struct diag *d)
{
	struct saved_run before = { 0 }, after = { 0 };
	int err = 0, status;

	if (options->html.path)
		err = html_check(d) ?: output_file_open(&options->html, "html", d);
	else
		privileges_keep(NEED_READ_FILES);
	err = err ?: output_file_spare(&options->html, "html", paths[0], d);
	err = err ?: output_file_spare(&options->html, "html", paths[1], d);
	err = err ?: saved_run_load(paths[0], &before, d);
	err = err ?: saved_run_load(paths[1], &after, d);
	err = err ?: check_stall_limit(options->stall_limit_ms, &after.digest, d);
	err = err ?: show(options, &before, &after, d);
	status = err ? print_failure(d)
		     : apply_stall_limit(options->stall_limit_ms, after.digest.longest_turn_ms,
					 EXIT_DONE);
	saved_run_release(&after);
	saved_run_release(&before);
	output_file_abandon(&options->html);
	return status;
}

int compare_command(int argc, char **argv)
{
	struct compare_options options = { 0 };
	struct diag d;

	if (parse_options(argc, argv, &options, &d))
		return print_failure(&d);
	return finish_output(options.help ? EXIT_DONE : compare(&options, argv + optind, &d));
}
