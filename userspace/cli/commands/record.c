/* `loopscope record`: a live run that also writes its events to a folder. */
#include <errno.h>

#include "core/clock.h"
#include "userspace/cli/commands.h"
#include "userspace/cli/console.h"
#include "userspace/cli/options/record_options.h"
#include "userspace/cli/privileges.h"
#include "userspace/cli/program.h"
#include "userspace/run/intake.h"

struct record_run {
	struct record_request request;
	bool json, details;
	struct recorder *recorder;
	struct live *live;
};

static const char usage[] =
	"Usage: loopscope record [OPTIONS] PID... -o DIR\n"
	"       loopscope record [OPTIONS] -o DIR -- PROGRAM [ARGUMENT...]\n\n"
	"Watches as `loopscope PID` does, and writes all that happens to a folder.\n"
	"`loopscope report DIR` reads it, at any time and on any machine.\n";

static int parse(int argc, char **argv, struct record_run *out, struct diag *d)
{
	const struct option_use own[] = { { &json_option, &out->json },
					  { &details_option, &out->details },
					  { &program_option, NULL } };
	int err = record_request_parse(argc, argv, usage, own, ARRAY_SIZE(own), &out->request, d);

	if (err)
		return err;
	err = program_aim_at(&out->request.target, out->json, d);
	if (!err && !out->request.target.pids.cnt)
		return diag_fail(d, -EINVAL,
				 "no pid was given; `loopscope ps` lists the Node.js processes");
	return err ?: record_request_check(&out->request, d);
}

static void record_event(void *context, const struct event *event)
{
	const struct record_run *run = context;

	recorder_accept(run->recorder, event,
			run->live ? analysis_stall_cnt(live_intake(run->live)->analysis) : 0);
}

static bool advance_recording(void *context)
{
	const struct record_run *run = context;

	if (recorder_advance(run->recorder, clock_now_ns(), clock_wall_ns()))
		return true;
	/* The rest of the run that was asked for is never seen. */
	event_send(&live_intake(run->live)->sink,
		   &(struct event){ EVENT_BLIND, clock_now_ns(),
				    .blind = { .reason = BLIND_NOT_RECORDED } });
	return false;
}

static int record(struct record_run *run)
{
	struct diag d;

	privileges_keep(needs_of_live_run(&run->request.target) | NEED_WRITE_FILES);

	int stop_fd = stops_hold_with_hangup();

	run->request.target.tap = (struct event_sink){ record_event, run };
	run->request.target.warner = stderr_warner;
	if (recorder_open(&run->request.record, &run->recorder, &d))
		return print_failure(&d);
	if (live_start(&run->request.target, &run->live, &d)) {
		recorder_abandon(run->recorder);
		return print_failure(&d);
	}
	announce_run(&run->request.target, live_process_cnt(run->live), run->request.record.path,
		     run->request.duration_ns);

	struct run_plan plan = { run->request.duration_ns, stop_fd, advance_recording,
				 .context = run };
	int status = live_run(run->live, &plan) ? EXIT_TARGET_GONE : EXIT_DONE;
	struct diag failure = live_failure(run->live);
	struct report *report = live_finish(run->live);
	struct text_style style = style_for(stdout);

	style.details = run->details;
	program_pass_signals(stop_fd);
	/* The target has been let go, so a further Ctrl-C may end a wait for the disk. */
	stops_release(stop_fd);

	int err = recorder_close(run->recorder, &d);

	if (!err && program_check_report(report, &d)) {
		err = -ENOEXEC;
	} else if (run->json) {
		json_report(stdout, report);
	} else {
		program_lead_report();
		text_report(stdout, &style, report);
	}
	report_free(report);
	live_free(run->live);
	fflush(stdout);
	if (err || *failure.message)
		return print_failure(err ? &d : &failure);
	return status;
}

int record_command(int argc, char **argv)
{
	struct record_run run = { .request = record_request_default() };
	struct diag d;
	int result = parse(argc, argv, &run, &d);
	int status = result ? status_after(result, &d) : record(&run);

	array_free(&run.request.target.pids);
	return status;
}
