/* `loopscope threads PID`: every thread, and why CPU is high. */
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/file.h"
#include "userspace/cli/arguments.h"
#include "userspace/cli/commands.h"
#include "userspace/cli/one_process.h"
#include "userspace/pipeline/survey.h"
#include "userspace/report/render_threads.h"

struct threads_options {
	uint64_t duration_ns;
	const char *html_path;
};

static int take_option(void *settings, int option, const char *value, struct diag *d)
{
	struct threads_options *out = settings;

	if (option == 'd')
		return parse_duration(value, &out->duration_ns, d);
	out->html_path = value;
	return 0;
}

static const struct option_group own_options = {
	(const struct option[]){
		{ "duration", required_argument, NULL, 'd' },
		{ "html", required_argument, NULL, OPTION_LONG_ONLY },
		{ 0 },
	},
	"  -d, --duration SECONDS  how long to look (1)\n"
	"      --html FILE         also write a self-contained page\n",
	take_option,
};

static int write_page(const char *path, const struct thread_report *report, struct diag *d)
{
	FILE *file = fopen(path, "we");

	if (file) {
		html_threads(file, report);

		bool failed = ferror(file);

		if (!fclose(file) && !failed)
			return 0;
	}
	return diag_fail(d, -EIO, "cannot write %.200s: %s; give --html another path", path,
			 strerror(errno));
}

/* The first Ctrl-C ends the window; one that comes after that ends loopscope. */
static int survey_until_interrupt(pid_t pid, uint64_t duration_ns, struct thread_report *report,
				  struct diag *d)
{
	sigset_t stops;

	sigemptyset(&stops);
	sigaddset(&stops, SIGINT);
	sigaddset(&stops, SIGTERM);
	sigprocmask(SIG_BLOCK, &stops, NULL);

	int stop_fd = signalfd(-1, &stops, SFD_CLOEXEC);
	int err = survey_threads(pid, duration_ns, stop_fd, report, d);

	file_close(stop_fd);
	while (sigtimedwait(&stops, NULL, &(struct timespec){ 0 }) > 0)
		;
	sigprocmask(SIG_UNBLOCK, &stops, NULL);
	return err;
}

static int show_threads(const struct one_process_command *command,
			const struct threads_options *options)
{
	struct text_style style = style_for(stdout);
	struct thread_report report = { 0 };
	struct diag d;
	int err = survey_until_interrupt(command->pid, options->duration_ns, &report, &d);
	int status = report.exited ? EXIT_TARGET_GONE : EXIT_DONE;

	if (!err && command->json)
		json_threads(stdout, &report);
	else if (!err)
		text_threads(stdout, &style, &report);
	if (!err && options->html_path)
		err = write_page(options->html_path, &report, &d);
	thread_report_release(&report);
	return err ? print_failure(&d) : status;
}

int threads_command(int argc, char **argv)
{
	struct threads_options options = { .duration_ns = NS_PER_S };
	struct one_process_command command = {
		.usage = "Usage: loopscope threads [OPTIONS] PID\n\n"
			 "Shows every thread of a process, hottest first, with its role, its "
			 "figures\n"
			 "and its stack, and tells why CPU is high. The process need not be "
			 "Node.js.\n",
		.own = { &own_options, &options },
	};
	struct diag d;

	if (one_process_parse(argc, argv, &command, &d))
		return print_failure(&d);
	return finish_output(command.help ? EXIT_DONE : show_threads(&command, &options));
}
