/* `loopscope dump PID`: the JavaScript stacks, now. */
#include "userspace/cli/commands.h"
#include "userspace/cli/console.h"
#include "userspace/cli/options/common_options.h"
#include "userspace/run/survey.h"

static int dump(const struct one_process_command *command, struct diag *d)
{
	struct text_style style = style_for(stdout);
	struct thread_report report = { 0 };
	int err = survey_loops(command->pid, &report, d);

	if (!err && command->json)
		json_dump(stdout, &report);
	else if (!err)
		text_dump(stdout, &style, &report);
	thread_report_release(&report);
	return err;
}

int dump_command(int argc, char **argv)
{
	struct one_process_command command = {
		.usage = "Usage: loopscope dump [OPTIONS] PID\n\n"
			 "Prints the JavaScript stack of the main thread and of each worker, now. "
			 "A\n"
			 "running thread is stopped for microseconds, and a sleeping one not at "
			 "all.\n",
	};
	struct diag d;

	return status_after(one_process_parse(argc, argv, &command, &d) ?: dump(&command, &d), &d);
}
