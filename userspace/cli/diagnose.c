/* `loopscope PID`: the main job. */
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/file.h"
#include "core/text.h"
#include "userspace/cli/arguments.h"
#include "userspace/cli/commands.h"
#include "userspace/cli/diagnose_options.h"

struct session {
	struct diagnose_options options;
	struct text_style style;
	struct wall_anchor anchor;
	bool shows_progress;
};

static void clear_progress(const struct session *session)
{
	if (session->shows_progress)
		fprintf(stderr, "\r%50s\r", "");
}

static void show_progress(const struct session *session, uint64_t start_ns, uint64_t stall_cnt)
{
	if (session->shows_progress)
		fprintf(stderr, "\r  %.1f of %g s, %" PRIu64 " stall%s so far ",
			ns_to_ms(clock_now_ns() - start_ns) / 1000,
			ns_to_ms(session->options.duration_ns) / 1000, stall_cnt,
			stall_cnt == 1 ? "" : "s");
}

static bool watches_several(const struct session *session)
{
	return session->options.live.children || session->options.live.pids.cnt > 1;
}

static void print_stall(void *context, const struct stall *stall)
{
	const struct session *session = context;

	if (session->options.json)
		json_stall_line(stdout, &session->anchor, stall);
	else
		text_stall(stdout, &session->style, &session->anchor, stall,
			   watches_several(session));
	fflush(stdout);
}

static void print_wake_delay(void *context, const struct wake_delay *delay)
{
	const struct session *session = context;

	if (session->options.json)
		json_wake_delay_line(stdout, &session->anchor, delay);
	else
		text_wake_delay(stdout, &session->style, &session->anchor, delay,
				watches_several(session));
	fflush(stdout);
}

/* The text report ends with the warnings, so a short run need not show them twice. */
static void print_warning(void *context, const char *message)
{
	const struct session *session = context;

	if (!session->options.json && !session->options.watch)
		return;
	clear_progress(session);
	fputs("loopscope: warning: ", stderr);
	terminal_put(stderr, message);
	fputc('\n', stderr);
}

static void announce(const struct session *session, const struct live *live)
{
	const struct diagnose_options *options = &session->options;
	size_t cnt = live_process_cnt(live);

	if (watches_several(session))
		fprintf(stderr, "Watching %zu process%s", cnt, cnt == 1 ? "" : "es");
	else
		fprintf(stderr, "Watching process %d", options->live.pids.items[0]);
	if (options->duration_ns)
		fprintf(stderr, " for %g s (Ctrl-C ends early)\n",
			ns_to_ms(options->duration_ns) / 1000);
	else
		fputs(" until Ctrl-C\n", stderr);
}

static void watch(const struct session *session, struct live *live, int stop_fd)
{
	uint64_t start_ns = clock_now_ns(), duration_ns = session->options.duration_ns;
	uint64_t deadline_ns = duration_ns ? start_ns + duration_ns : UINT64_MAX;
	enum live_state state = LIVE_RUNNING;

	while (state == LIVE_RUNNING && clock_now_ns() < deadline_ns && !ferror(stdout)) {
		state = live_step(live, deadline_ns, stop_fd);
		show_progress(session, start_ns, live_stall_cnt(live));
	}
	clear_progress(session);
}

static void print_report(const struct session *session, const struct report *report)
{
	if (!session->options.json) {
		if (session->options.watch)
			putchar('\n');
		text_report(stdout, &session->style, report);
	} else if (session->options.watch) {
		json_summary_line(stdout, report);
	} else {
		json_report(stdout, report);
	}
}

static bool all_targets_exited(const struct report *report)
{
	array_for_each(target, &report->targets)
		if (!target->exited)
			return false;
	return true;
}

static int diagnose(struct session *session)
{
	struct live_options *options = &session->options.live;
	struct live *live;
	sigset_t stops;
	struct diag d;

	/* Blocked before any thread starts, so that they only ever arrive through the descriptor.
	 */
	sigemptyset(&stops);
	sigaddset(&stops, SIGINT);
	sigaddset(&stops, SIGTERM);
	sigprocmask(SIG_BLOCK, &stops, NULL);
	options->warner = (struct warner){ print_warning, session };
	if (session->options.watch)
		options->listener = (struct stall_listener){ .on_stall = print_stall,
							     .on_wake_delay = print_wake_delay,
							     .context = session };
	if (outputs_open(session->options.outputs, &options->tap, &d) ||
	    live_start(options, &live, &d))
		return print_failure(&d);

	const struct event *run = live_run_event(live);
	int stop_fd = signalfd(-1, &stops, SFD_CLOEXEC | SFD_NONBLOCK);
	struct signalfd_siginfo received[2];

	session->anchor = (struct wall_anchor){ run->time_ns, run->run.wall_ns };
	session->shows_progress = isatty(STDERR_FILENO) && !session->options.watch;
	announce(session, live);
	watch(session, live, stop_fd);

	struct report *report = live_finish(live);
	int status = all_targets_exited(report) ? EXIT_TARGET_GONE : EXIT_DONE;

	/* From here on a further Ctrl-C ends loopscope, as when its reader has stopped reading. */
	if (read(stop_fd, received, sizeof(received)) >= 0 || errno == EAGAIN)
		sigprocmask(SIG_UNBLOCK, &stops, NULL);
	file_close(stop_fd);
	print_report(session, report);
	status = outputs_write(session->options.outputs, report, session->options.json, status);
	report_free(report);
	live_free(live);
	return status;
}

int diagnose_command(int argc, char **argv)
{
	struct session session = { .style = style_for(stdout) };
	int status = EXIT_DONE;
	struct diag d;

	if (diagnose_options_parse(argc, argv, &session.options, &d))
		status = print_failure(&d);
	else if (session.options.version)
		puts("loopscope " LOOPSCOPE_VERSION);
	else if (!session.options.help)
		status = diagnose(&session);
	diagnose_options_release(&session.options);
	return finish_output(status);
}
