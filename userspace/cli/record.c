/* `loopscope record`: a live run that also writes its events to a folder. */
#include <errno.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/file.h"
#include "core/text.h"
#include "userspace/cli/arguments.h"
#include "userspace/cli/commands.h"
#include "userspace/cli/common_options.h"
#include "userspace/cli/privileges.h"
#include "userspace/cli/warnings.h"
#include "userspace/pipeline/record.h"
#include "userspace/pipeline/replay_time.h"
#include "userspace/pipeline/retention.h"

#define MAX_SIZE_DEFAULT (1024 * MIB)
#define MAX_SIZE_MOST (MIB * MIB)
#define RETAIN_MIN_NS NS_PER_S

struct session {
	struct live_options target;
	struct record_options record;
	uint64_t duration_ns; /* 0: until it is stopped */
	bool json, help;
	struct recorder *recorder;
	struct live *live;
};

static int parse_size(const char *text, uint64_t *out_sz, struct diag *d)
{
	static const char *const units[][3] = {
		{ "", "B" },	      { "K", "KB", "KiB" }, { "M", "MB", "MiB" },
		{ "G", "GB", "GiB" }, { "T", "TB", "TiB" },
	};
	char *unit;
	double sz = strtod(text, &unit);

	for (size_t power = 0; power < ARRAY_SIZE(units); power++) {
		for (size_t i = 0; i < ARRAY_SIZE(units[0]) && units[power][i]; i++) {
			if (strcasecmp(unit, units[power][i]) == 0 && sz >= RETENTION_SIZE_MIN &&
			    sz <= MAX_SIZE_MOST) {
				*out_sz = (uint64_t)sz;
				return 0;
			}
		}
		sz *= KIB;
	}
	return diag_fail(d, -EINVAL,
			 "--max-size cannot be '%.60s'; give a size from 64K to 1T, such as 500M",
			 text);
}

enum {
	OPTION_MAX_SIZE = OPTION_LONG_ONLY,
	OPTION_SERVICE,
	OPTION_RETAIN
};

static int take_option(void *settings, int option, const char *value, struct diag *d)
{
	struct session *out = settings;

	switch (option) {
	case 'o':
		out->record.path = value;
		return 0;
	case 'd':
		return parse_duration(value, &out->duration_ns, d);
	case OPTION_MAX_SIZE:
		return parse_size(value, &out->record.max_sz, d);
	case OPTION_SERVICE:
		return parse_service(value, &out->target.service, d);
	default:
		if (span_parse(value, &out->record.retain_ns) &&
		    out->record.retain_ns >= RETAIN_MIN_NS)
			return 0;
		return diag_fail(d, -EINVAL,
				 "--retain cannot be '%.60s'; give a time from 1s to 3660d, such "
				 "as 30m or 12h",
				 value);
	}
}

static const struct option_group own_options = {
	(const struct option[]){
		{ "output", required_argument, NULL, 'o' },
		{ "duration", required_argument, NULL, 'd' },
		{ "max-size", required_argument, NULL, OPTION_MAX_SIZE },
		{ "retain", required_argument, NULL, OPTION_RETAIN },
		{ "service", required_argument, NULL, OPTION_SERVICE },
		{ 0 },
	},
	"  -o, --output DIR        the folder to record to; it is made if need be\n"
	"  -d, --duration SECONDS  how long to record (until Ctrl-C)\n"
	"      --max-size SIZE     near it, keep fewer samples; at it, drop the oldest (1G)\n"
	"      --retain TIME       drop what is older than this, such as 12h\n"
	"      --service NAME      what `loopscope serve` lists it under (its package's name)\n",
	take_option,
};

static int parse(int argc, char **argv, struct session *out, struct diag *d)
{
	const struct option_use uses[] = {
		{ &own_options, out },
		{ &target_options, &out->target },
		{ &json_option, &out->json },
		{ &help_option, &out->help },
	};
	int err = options_parse(argc, argv, uses, ARRAY_SIZE(uses), d);

	if (!err && out->help) {
		puts("Usage: loopscope record [OPTIONS] PID... -o DIR\n\n"
		     "Watches as `loopscope PID` does, and writes all that happens to a folder.\n"
		     "`loopscope report DIR` reads it, at any time and on any machine.\n");
		options_help(stdout, uses, ARRAY_SIZE(uses));
		return 0;
	}
	if (!err)
		err = target_options_take_pids(argc, argv, &out->target, d);
	if (!err && !out->target.pids.cnt)
		return diag_fail(d, -EINVAL,
				 "no pid was given; `loopscope ps` lists the Node.js processes");
	if (!err && !out->record.path)
		return diag_fail(d, -EINVAL, "no folder to record to was given; add -o DIR");
	return err;
}

static void record_event(void *context, const struct event *event)
{
	const struct session *session = context;

	recorder_accept(session->recorder, event,
			session->live ? live_stall_cnt(session->live) : 0);
}

static void announce(const struct session *session)
{
	size_t cnt = live_process_cnt(session->live);

	if (session->target.children || cnt != 1)
		fprintf(stderr, "Watching %zu process%s", cnt, cnt == 1 ? "" : "es");
	else
		fprintf(stderr, "Watching process %d", session->target.pids.items[0]);
	fputs(" and recording to ", stderr);
	terminal_put(stderr, session->record.path);
	if (session->duration_ns)
		fprintf(stderr, " for %g s (Ctrl-C ends early)\n",
			ns_to_ms(session->duration_ns) / 1000);
	else
		fputs(" until Ctrl-C\n", stderr);
}

static enum live_state watch(const struct session *session, int stop_fd)
{
	uint64_t deadline_ns =
		session->duration_ns ? clock_now_ns() + session->duration_ns : UINT64_MAX;
	enum live_state state = LIVE_RUNNING;

	while (recorder_advance(session->recorder, clock_now_ns(), clock_wall_ns()) &&
	       state == LIVE_RUNNING && clock_now_ns() < deadline_ns)
		state = live_step(session->live, deadline_ns, stop_fd);
	return state;
}

/* A closed terminal ends the recording properly too, unless nohup says to go on. */
static sigset_t stop_signals(void)
{
	struct sigaction hangup;
	sigset_t stops;

	sigemptyset(&stops);
	sigaddset(&stops, SIGINT);
	sigaddset(&stops, SIGTERM);
	if (!sigaction(SIGHUP, NULL, &hangup) && hangup.sa_handler != SIG_IGN)
		sigaddset(&stops, SIGHUP);
	return stops;
}

static int record(struct session *session)
{
	sigset_t stops = stop_signals();
	struct signalfd_siginfo received[3];
	struct diag d;

	privileges_keep(needs_of_live_run(&session->target) | NEED_WRITE_FILES);
	sigprocmask(SIG_BLOCK, &stops, NULL);
	session->target.tap = (struct event_sink){ record_event, session };
	session->target.warner = stderr_warner;
	if (recorder_open(&session->record, &session->recorder, &d))
		return print_failure(&d);
	if (live_start(&session->target, &session->live, &d)) {
		recorder_abandon(session->recorder);
		return print_failure(&d);
	}

	int stop_fd = signalfd(-1, &stops, SFD_CLOEXEC | SFD_NONBLOCK);

	announce(session);

	int status = watch(session, stop_fd) == LIVE_TARGETS_GONE ? EXIT_TARGET_GONE : EXIT_DONE;
	struct report *report = live_finish(session->live);
	struct text_style style = style_for(stdout);

	/* The target has been let go, so a further Ctrl-C may end a wait for the disk. */
	if (read(stop_fd, received, sizeof(received)) >= 0 || errno == EAGAIN)
		sigprocmask(SIG_UNBLOCK, &stops, NULL);
	file_close(stop_fd);

	int err = recorder_close(session->recorder, &d);

	if (session->json)
		json_report(stdout, report);
	else
		text_report(stdout, &style, report);
	report_free(report);
	live_free(session->live);
	fflush(stdout);
	return err ? print_failure(&d) : status;
}

int record_command(int argc, char **argv)
{
	struct session session = { target_options_default(), .record.max_sz = MAX_SIZE_DEFAULT };
	int status = EXIT_DONE;
	struct diag d;

	if (parse(argc, argv, &session, &d))
		status = print_failure(&d);
	else if (!session.help)
		status = record(&session);
	array_free(&session.target.pids);
	return finish_output(status);
}
