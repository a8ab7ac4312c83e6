/* `loopscope record`: a live run that also writes its events to a folder. */
#include <errno.h>

#include "core/clock.h"
#include "userspace/cli/commands.h"
#include "userspace/cli/console.h"
#include "userspace/cli/options/record_options.h"
#include "userspace/cli/privileges.h"
#include "userspace/cli/program.h"
#include "userspace/cli/stops.h"

struct session {
	struct record_request request;
	bool json;
	struct recorder *recorder;
	struct live *live;
};

static const char usage[] =
	"Usage: loopscope record [OPTIONS] PID... -o DIR\n"
	"       loopscope record [OPTIONS] -o DIR -- PROGRAM [ARGUMENT...]\n\n"
	"Watches as `loopscope PID` does, and writes all that happens to a folder.\n"
	"`loopscope report DIR` reads it, at any time and on any machine.\n";

static int parse(int argc, char **argv, struct session *out, struct diag *d)
{
	const struct option_use own[] = { { &json_option, &out->json } };
	int err = record_request_parse(argc, argv, usage, own, ARRAY_SIZE(own), &out->request, d);

	if (err)
		return err;
	err = program_aim_at(&out->request.target, out->json, d);
	if (!err && !out->request.target.pids.cnt)
		return diag_fail(d, -EINVAL,
				 "no pid was given; `loopscope ps` lists the Node.js processes");
	return err ? err : record_request_check(&out->request, d);
}

static void record_event(void *context, const struct event *event)
{
	const struct session *session = context;

	recorder_accept(session->recorder, event,
			session->live ? live_stall_cnt(session->live) : 0);
}

static enum live_state watch(const struct session *session, int stop_fd)
{
	uint64_t deadline_ns = live_deadline_ns(session->request.duration_ns);
	enum live_state state = LIVE_RUNNING;
	bool is_writing;

	while ((is_writing =
			recorder_advance(session->recorder, clock_now_ns(), clock_wall_ns())) &&
	       state == LIVE_RUNNING && clock_now_ns() < deadline_ns)
		state = live_step(session->live, deadline_ns, stop_fd);
	/* The rest of the run that was asked for is never seen. */
	if (!is_writing)
		event_send(live_sink(session->live),
			   &(struct event){ EVENT_BLIND, clock_now_ns(),
					    .blind = { .reason = BLIND_NOT_RECORDED } });
	return state;
}

static int record(struct session *session)
{
	struct diag d;

	privileges_keep(needs_of_live_run(&session->request.target) | NEED_WRITE_FILES);

	int stop_fd = stops_hold_with_hangup();

	session->request.target.tap = (struct event_sink){ record_event, session };
	session->request.target.warner = stderr_warner;
	if (recorder_open(&session->request.record, &session->recorder, &d))
		return print_failure(&d);
	if (live_start(&session->request.target, &session->live, &d)) {
		recorder_abandon(session->recorder);
		return print_failure(&d);
	}
	announce_run(&session->request.target, live_process_cnt(session->live),
		     session->request.record.path, session->request.duration_ns);

	int status = watch(session, stop_fd) == LIVE_TARGETS_GONE ? EXIT_TARGET_GONE : EXIT_DONE;
	struct diag failure = live_failure(session->live);
	struct report *report = live_finish(session->live);
	struct text_style style = style_for(stdout);

	program_pass_signals(stop_fd);
	/* The target has been let go, so a further Ctrl-C may end a wait for the disk. */
	stops_release(stop_fd);

	int err = recorder_close(session->recorder, &d);

	if (!err && program_check_report(report, &d)) {
		err = -ENOEXEC;
	} else if (session->json) {
		json_report(stdout, report);
	} else {
		program_lead_report();
		text_report(stdout, &style, report);
	}
	report_free(report);
	live_free(session->live);
	fflush(stdout);
	if (err || *failure.message)
		return print_failure(err ? &d : &failure);
	return status;
}

int record_command(int argc, char **argv)
{
	struct session session = { .request = record_request_default() };
	struct diag d;
	int result = parse(argc, argv, &session, &d);
	int status = result ? status_after(result, &d) : record(&session);

	array_free(&session.request.target.pids);
	return status;
}
