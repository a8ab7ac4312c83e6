/* `loopscope dump PID`: the JavaScript stacks now, and what each loop waits for. */
#include "userspace/cli/commands.h"
#include "userspace/cli/console.h"
#include "userspace/cli/options/common_options.h"
#include "userspace/report/json/writer.h"
#include "userspace/run/survey.h"

struct dump_output {
	bool is_json;
	struct json_writer writer;
	struct text_style style;
	size_t warning_cnt; /* that came with the stacks */
};

static void write_stacks(void *context, const struct thread_report *report)
{
	struct dump_output *output = context;

	if (output->is_json)
		json_dump_stacks(stdout, report, &output->writer);
	else
		text_dump_stacks(stdout, &output->style, report);
	output->warning_cnt = report->warnings.cnt;
	fflush(stdout);
}

static int dump(const struct one_process_command *command, struct diag *d)
{
	struct dump_output output = { command->json, .style = style_for(stdout) };
	struct thread_report report = { 0 };
	int err = survey_loops(command->pid, write_stacks, &output, &report, d);

	if (!err && command->json)
		json_dump_pending(&output.writer, &report);
	else if (!err)
		text_dump_pending(stdout, &output.style, &report, output.warning_cnt);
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
			 "all.\n"
			 "Then it reads the heap, with no pause, for what each waits for: "
			 "suspended\n"
			 "async functions, pools of connections, timers, sockets and children.\n",
	};
	struct diag d;

	return status_after(one_process_parse(argc, argv, &command, &d) ?: dump(&command, &d), &d);
}
