/* `loopscope threads PID`: every thread, and why CPU is high. */
#include "core/clock.h"
#include "userspace/cli/commands.h"
#include "userspace/cli/console.h"
#include "userspace/cli/options/common_options.h"
#include "userspace/cli/output_file.h"
#include "userspace/cli/privileges.h"
#include "userspace/run/survey.h"

struct threads_options {
	uint64_t duration_ns;
	struct output_file page;
};

static int take_option(void *settings, int option, const char *value, struct diag *d)
{
	struct threads_options *out = settings;

	if (option == 'd')
		return parse_duration(value, &out->duration_ns, d);
	out->page.path = value;
	return 0;
}

static const struct option_group own_options = {
	(const struct option[]){
		{ "duration", required_argument, NULL, 'd' },
		{ "html", required_argument, NULL, OPTION_LONG_ONLY },
		{ 0 },
	},
	"  -d, --duration TIME     how long to look, in seconds or as in 5m (1)\n"
	"      --html FILE         also write a page with every thread and stack\n",
	take_option,
};

static int show_threads(const struct one_process_command *command, struct threads_options *options)
{
	struct text_style style = style_for(stdout);
	struct thread_report report = { 0 };
	int stop_fd = stops_hold();
	struct diag d;
	int err = options->page.path ? output_file_open(&options->page, "html", &d) : 0;

	err = err ?: survey_threads(command->pid, options->duration_ns, stop_fd, &report, &d);
	stops_release(stop_fd);

	int status = report.exited ? EXIT_TARGET_GONE : EXIT_DONE;

	if (!err && command->json)
		json_threads(stdout, &report);
	else if (!err)
		text_threads(stdout, &style, &report);
	if (!err && options->page.path) {
		err = output_file_begin(&options->page, &d);
		if (!err)
			html_threads(options->page.stream, &report);
		err = err ?: output_file_finish(&options->page, &d);
	}
	output_file_abandon(&options->page);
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
	int result = one_process_parse(argc, argv, &command, &d);

	if (result)
		return status_after(result, &d);
	if (!options.page.path)
		privileges_keep(NEED_READ_FILES | NEED_READ_PROCESSES);
	return show_threads(&command, &options);
}
