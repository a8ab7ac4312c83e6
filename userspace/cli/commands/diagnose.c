/* `loopscope PID`: the main job. */
#include <inttypes.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/text.h"
#include "userspace/cli/backlog.h"
#include "userspace/cli/commands.h"
#include "userspace/cli/commands/inspector_commands.h"
#include "userspace/cli/console.h"
#include "userspace/cli/options/diagnose_options.h"
#include "userspace/cli/privileges.h"
#include "userspace/cli/program.h"
#include "userspace/cli/snapshot_file.h"
#include "userspace/cli/stops.h"

struct session {
	struct diagnose_options options;
	struct text_style style;
	struct wall_anchor anchor;
	struct snapshot_file *snapshot; /* NULL if none is wanted */
	struct metrics *metrics; /* likewise */
	bool shows_progress;
	uint64_t unprinted_cnt;
};

static void clear_progress(const struct session *session)
{
	if (session->shows_progress)
		print_progress("\r%50s\r", "");
}

static void show_progress(const struct session *session, uint64_t start_ns, uint64_t stall_cnt)
{
	if (session->shows_progress)
		print_progress("\r  %.1f of %g s, %" PRIu64 " stall%s so far ",
			       ns_to_ms(clock_now_ns() - start_ns) / 1000,
			       ns_to_ms(session->options.duration_ns) / 1000, stall_cnt,
			       stall_cnt == 1 ? "" : "s");
}

static bool watches_several(const struct session *session)
{
	return session->options.live.children || session->options.live.pids.cnt > 1;
}

static bool may_print(struct session *session)
{
	session->unprinted_cnt += backlog_is_full();
	return !backlog_is_full();
}

static void print_stall(void *context, const struct stall *stall)
{
	struct session *session = context;

	metrics_add_stall(session->metrics, stall);
	if (!may_print(session))
		return;
	if (session->options.json)
		json_stall_line(stdout, &session->anchor, stall);
	else
		text_stall(stdout, &session->style, &session->anchor, stall,
			   watches_several(session));
	fflush(stdout);
}

static void print_wake_delay(void *context, const struct wake_delay *delay)
{
	struct session *session = context;

	metrics_add_wake_delay(session->metrics, delay);
	if (!may_print(session))
		return;
	if (session->options.json)
		json_wake_delay_line(stdout, &session->anchor, delay);
	else
		text_wake_delay(stdout, &session->style, &session->anchor, delay,
				watches_several(session));
	fflush(stdout);
}

static void print_lag(void *context, const struct lag *lag)
{
	struct session *session = context;

	if (!may_print(session))
		return;
	if (session->options.json)
		json_lag_line(stdout, &session->anchor, lag);
	else
		text_lag(stdout, &session->style, &session->anchor, lag);
	fflush(stdout);
}

static void print_slow_io(void *context, const struct slow_io *operation)
{
	struct session *session = context;

	if (!may_print(session))
		return;
	if (session->options.json)
		json_slow_io_line(stdout, &session->anchor, operation);
	else
		text_slow_io(stdout, &session->style, &session->anchor, operation);
	fflush(stdout);
}

/* The text report ends with the warnings, so a short run need not show them twice. */
static void print_warning(void *context, struct warning warning)
{
	const struct session *session = context;

	if (!session->options.json && !session->options.watch)
		return;
	clear_progress(session);
	print_notice("warning: ", warning.text);
}

static void print_report(const struct session *session, const struct report *report)
{
	if (!session->options.json) {
		if (session->options.watch)
			putchar('\n');
		program_lead_report();
		text_report(stdout, &session->style, report);
	} else if (session->options.watch) {
		json_summary_line(stdout, report);
	} else {
		json_report(stdout, report);
	}
}

static void print_summary_so_far(const struct session *session, struct live *live)
{
	struct report *report = live_cut(live);

	print_report(session, report);
	fflush(stdout);
	report_free(report);
}

static void watch(const struct session *session, struct live *live, int stop_fd)
{
	uint64_t start_ns = clock_now_ns(), end_ns = live_deadline_ns(session->options.duration_ns);
	uint64_t summary_ns = live_deadline_ns(session->options.summary_period_ns);
	enum live_state state = LIVE_RUNNING;

	while (state == LIVE_RUNNING && clock_now_ns() < end_ns && !ferror(stdout)) {
		state = live_step(live, MIN(end_ns, summary_ns), stop_fd);
		show_progress(session, start_ns, live_stall_cnt(live));
		backlog_pump();
		if (state == LIVE_RUNNING && clock_now_ns() >= summary_ns) {
			summary_ns = live_deadline_ns(session->options.summary_period_ns);
			if (!backlog_is_full())
				print_summary_so_far(session, live);
		}
	}
	clear_progress(session);
}

static bool all_targets_exited(const struct report *report)
{
	array_for_each(target, &report->targets)
		if (!target->exited)
			return false;
	return true;
}

/* Ends the run that has been watched, and prints all that is due. Returns the exit status. */
static int conclude(struct session *session, struct live *live, int stop_fd)
{
	struct diag failure = live_failure(live);

	program_pass_signals(stop_fd);
	/* The Ctrl-C that ended the run does not give up the snapshot; a further one does. */
	stops_forget(stop_fd);
	if (session->snapshot && !*failure.message)
		snapshot_file_take(session->snapshot, live, stop_fd, &failure);

	live_stop(live);
	if (session->unprinted_cnt)
		warner_say(live_warner(live), WARNING_OUTPUT,
			   "%" PRIu64 " events were not printed, since the output was not being "
			   "read; the summaries count them",
			   session->unprinted_cnt);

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
		print_report(session, report);
		status = outputs_write(session->options.outputs, report, session->options.json,
				       status);
	}
	report_free(report);
	if (*failure.message) {
		fflush(stdout);
		print_failure(&failure);
	}
	return status;
}

static int diagnose(struct session *session)
{
	struct live_options *options = &session->options.live;
	const char *snapshot_path = session->options.inspector.snapshot_path;
	int stop_fd = stops_hold();
	struct live *live;
	struct diag d;

	options->warner = (struct warner){ print_warning, session };
	if (session->options.watch)
		options->listener = (struct stall_listener){ print_stall, print_wake_delay,
							     print_lag, print_slow_io, session };
	if (outputs_open(session->options.outputs, &options->tap, &d) ||
	    (snapshot_path && snapshot_file_open(snapshot_path, &session->snapshot, &d)) ||
	    metrics_request_open(&session->options.metrics, options, &session->metrics, &d) ||
	    live_start(options, &live, &d)) {
		stops_release(stop_fd);
		return print_failure(&d);
	}

	const struct event *run = live_run_event(live);

	session->anchor = (struct wall_anchor){ run->time_ns, run->run.wall_ns };
	session->shows_progress =
		isatty(STDERR_FILENO) && !session->options.watch && !options->launch;
	backlog_begin();
	announce_run(options, live_process_cnt(live), NULL, session->options.duration_ns);
	watch(session, live, stop_fd);

	int status = conclude(session, live, stop_fd);

	live_free(live);
	return status;
}

static unsigned int needs_of(const struct diagnose_options *options)
{
	bool writes = outputs_name_a_file(options->outputs) || options->inspector.snapshot_path;

	if (options->inspector.lists_targets || options->inspector.closes)
		return NEED_READ_FILES | NEED_READ_PROCESSES | NEED_INSPECTOR;
	return needs_of_live_run(&options->live) | (writes ? NEEDS_OUTPUT : 0);
}

static int carry_out(struct session *session)
{
	const struct diagnose_options *options = &session->options;

	privileges_keep(needs_of(options));
	if (options->inspector.lists_targets)
		return list_targets(&options->live, options->json);
	if (options->inspector.closes)
		return close_inspectors(&options->live.pids);
	return diagnose(session);
}

int diagnose_command(int argc, char **argv)
{
	struct session session = { .style = style_for(stdout) };
	struct diag d;
	int result = diagnose_options_parse(argc, argv, &session.options, &d);
	int status = result ? status_after(result, &d) : carry_out(&session);

	metrics_free(session.metrics);
	snapshot_file_free(session.snapshot);
	diagnose_options_release(&session.options);
	return status;
}
