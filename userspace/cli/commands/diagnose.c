/* `loopscope PID`: the main job. */
#include <inttypes.h>
#include <unistd.h>

#include "core/clock.h"
#include "userspace/cli/commands.h"
#include "userspace/cli/console.h"
#include "userspace/cli/options/diagnose_options.h"
#include "userspace/cli/privileges.h"
#include "userspace/cli/program.h"
#include "userspace/cli/snapshot_file.h"
#include "userspace/run/intake.h"

struct diagnose_run {
	struct diagnose_options options;
	struct text_style style;
	struct wall_anchor anchor;
	struct snapshot_file snapshot; /* has no path if none is wanted */
	struct metrics *metrics; /* NULL if none are wanted */
	struct live *live;
	uint64_t start_ns;
	bool shows_progress;
	uint64_t unprinted_cnt;
};

static void clear_progress(const struct diagnose_run *run)
{
	if (run->shows_progress)
		print_progress("\r%50s\r", "");
}

static void show_progress(const struct diagnose_run *run)
{
	uint64_t stall_cnt = analysis_stall_cnt(live_intake(run->live)->analysis);

	if (run->shows_progress)
		print_progress("\r  %.1f of %g s, %" PRIu64 " stall%s so far ",
			       ns_to_ms(clock_now_ns() - run->start_ns) / 1000,
			       ns_to_ms(run->options.duration_ns) / 1000, stall_cnt,
			       stall_cnt == 1 ? "" : "s");
}

static bool watches_several(const struct diagnose_run *run)
{
	return run->options.live.children || run->options.live.pids.cnt > 1;
}

static bool may_print(struct diagnose_run *run)
{
	run->unprinted_cnt += backlog_is_full();
	return !backlog_is_full();
}

static void print_stall(void *context, const struct stall *stall)
{
	struct diagnose_run *run = context;

	metrics_add_stall(run->metrics, stall);
	if (!may_print(run))
		return;
	if (run->options.json)
		json_stall_line(stdout, &run->anchor, stall);
	else
		text_stall(stdout, &run->style, &run->anchor, stall, watches_several(run));
	fflush(stdout);
}

static void print_wake_delay(void *context, const struct wake_delay *delay)
{
	struct diagnose_run *run = context;

	metrics_add_wake_delay(run->metrics, delay);
	if (!may_print(run))
		return;
	if (run->options.json)
		json_wake_delay_line(stdout, &run->anchor, delay);
	else
		text_wake_delay(stdout, &run->style, &run->anchor, delay, watches_several(run));
	fflush(stdout);
}

static void print_finding(void *context, const struct finding *finding, uint64_t time_ns)
{
	struct diagnose_run *run = context;

	metrics_note_finding(run->metrics, finding, time_ns);
	if (!finding->ongoing || !may_print(run))
		return;
	if (run->options.json)
		json_finding_line(stdout, &run->anchor, finding, time_ns);
	else
		text_finding(stdout, &run->style, &run->anchor, finding, time_ns,
			     watches_several(run));
	fflush(stdout);
}

static void print_lag(void *context, const struct lag *lag)
{
	struct diagnose_run *run = context;

	if (!may_print(run))
		return;
	if (run->options.json)
		json_lag_line(stdout, &run->anchor, lag);
	else
		text_lag(stdout, &run->style, &run->anchor, lag);
	fflush(stdout);
}

static void print_slow_io(void *context, const struct slow_io *operation)
{
	struct diagnose_run *run = context;

	if (!may_print(run))
		return;
	if (run->options.json)
		json_slow_io_line(stdout, &run->anchor, operation);
	else
		text_slow_io(stdout, &run->style, &run->anchor, operation);
	fflush(stdout);
}

/* The text report ends with the warnings, so a short run need not show them twice. */
static void print_warning(void *context, struct warning warning)
{
	const struct diagnose_run *run = context;

	if (!run->options.json && !run->options.watch)
		return;
	clear_progress(run);
	print_notice("warning: ", warning.text);
}

static void print_report(const struct diagnose_run *run, const struct report *report)
{
	if (markdown_is_on_stdout(outputs_markdown(run->options.outputs)))
		return;
	if (!run->options.json) {
		if (run->options.watch)
			putchar('\n');
		program_lead_report();
		text_report(stdout, &run->style, report);
	} else if (run->options.watch) {
		json_summary_line(stdout, report);
	} else {
		json_report(stdout, report);
	}
}

static void print_summary_so_far(void *context)
{
	const struct diagnose_run *run = context;

	if (backlog_is_full())
		return;

	struct report *report = live_cut(run->live);

	outputs_note_period(run->options.outputs, report);
	print_report(run, report);
	fflush(stdout);
	report_free(report);
}

static bool update_output(void *context)
{
	show_progress(context);
	backlog_pump();
	return !ferror(stdout);
}

static bool all_targets_exited(const struct report *report)
{
	array_for_each(target, &report->targets)
		if (!target->exited)
			return false;
	return true;
}

/* Ends the run that has been watched, and prints all that is due. Returns the exit status. */
static int conclude(struct diagnose_run *run, int stop_fd)
{
	struct live *live = run->live;
	struct diag failure = live_failure(live);

	program_pass_signals(stop_fd);
	/* The Ctrl-C that ended the run does not give up the snapshot; a further one does. */
	stops_forget(stop_fd);
	if (run->snapshot.output.path && !*failure.message)
		snapshot_file_take(&run->snapshot, live, stop_fd, &failure);

	live_stop(live);
	if (run->unprinted_cnt)
		warner_say(&live_intake(live)->warner, WARNING_OUTPUT,
			   "%" PRIu64 " events were not printed, since the output was not being "
			   "read; the summaries count them",
			   run->unprinted_cnt);

	struct report *report = live_finish(live);
	int status = all_targets_exited(report) ? EXIT_TARGET_GONE
		     : *failure.message		? EXIT_ERROR
						: EXIT_DONE;

	/* From here on a further Ctrl-C ends loopscope, as when its reader has stopped reading. */
	stops_release(stop_fd);
	backlog_end();
	if (program_check_report(report, &failure)) {
		status = EXIT_ERROR;
	} else {
		status = outputs_judge(run->options.outputs, report, status);
		print_report(run, report);
		status = outputs_write(run->options.outputs, report, run->options.json, status);
	}
	report_free(report);
	if (*failure.message) {
		fflush(stdout);
		print_failure(&failure);
	}
	return status;
}

static int diagnose(struct diagnose_run *run)
{
	struct live_options *options = &run->options.live;
	struct output_file *snapshot = &run->snapshot.output;
	int stop_fd = stops_hold();
	struct diag d;

	run->style.details = run->options.details;
	snapshot->path = run->options.inspector.snapshot_path;
	options->warner = (struct warner){ print_warning, run };
	if (run->options.watch)
		options->listener =
			(struct stall_listener){ print_stall, print_wake_delay,
						 print_lag,   print_slow_io,
						 run,	      .on_finding = print_finding };
	if (outputs_open(run->options.outputs, run->options.json, &options->tap, &d) ||
	    (snapshot->path && output_file_open(snapshot, "heap-snapshot", &d)) ||
	    metrics_request_open(&run->options.metrics, options, &run->metrics, &d) ||
	    otlp_request_open_live(&run->options.otlp, options, run->metrics, &d) ||
	    live_start(options, &run->live, &d)) {
		stops_release(stop_fd);
		return print_failure(&d);
	}

	const struct event *start = &live_intake(run->live)->run;

	run->anchor = (struct wall_anchor){ start->time_ns, start->run.wall_ns };
	run->shows_progress = isatty(STDERR_FILENO) && !run->options.watch && !options->launch;
	backlog_begin();
	announce_run(options, live_process_cnt(run->live), NULL, run->options.duration_ns);
	run->start_ns = clock_now_ns();
	live_run(run->live,
		 &(struct run_plan){ run->options.duration_ns, stop_fd, update_output,
				     run->options.summary_period_ns, print_summary_so_far, run });
	clear_progress(run);

	int status = conclude(run, stop_fd);

	live_free(run->live);
	return status;
}

static unsigned int needs_of(const struct diagnose_options *options)
{
	bool writes = outputs_name_a_file(options->outputs) || options->inspector.snapshot_path;

	if (options->inspector.lists_targets || options->inspector.closes)
		return NEED_READ_FILES | NEED_READ_PROCESSES | NEED_INSPECTOR;
	return needs_of_live_run(&options->live) | (writes ? NEEDS_OUTPUT : 0);
}

static int carry_out(struct diagnose_run *run)
{
	const struct diagnose_options *options = &run->options;

	privileges_keep(needs_of(options));
	if (options->inspector.lists_targets)
		return list_targets(&options->live, options->json);
	if (options->inspector.closes)
		return close_inspectors(&options->live.pids);
	return diagnose(run);
}

int diagnose_command(int argc, char **argv)
{
	struct diagnose_run run = { .style = style_for(stdout) };
	struct diag d;
	int result = diagnose_options_parse(argc, argv, &run.options, &d);
	int status = result ? status_after(result, &d) : carry_out(&run);

	status = otlp_request_close(&run.options.otlp, status);
	metrics_free(run.metrics);
	output_file_abandon(&run.snapshot.output);
	outputs_free(run.options.outputs);
	array_free(&run.options.live.pids);
	return status;
}
