/* `loopscope doctor [PID]`: which engines will work, and what is missing. */
#include "userspace/cli/commands.h"
#include "userspace/cli/console.h"
#include "userspace/cli/options/common_options.h"
#include "userspace/run/examination.h"

static int doctor(const struct one_process_command *command, struct diag *d)
{
	struct text_style style = style_for(stdout);
	struct checkup checkup;
	int err = examine(command->pid, &checkup, d);

	if (err)
		return err;
	if (command->json)
		json_checkup(stdout, &checkup);
	else
		text_checkup(stdout, &style, &checkup);
	checkup_release(&checkup);
	return 0;
}

int doctor_command(int argc, char **argv)
{
	struct one_process_command command = {
		.usage = "Usage: loopscope doctor [OPTIONS] [PID]\n\n"
			 "Tries what each engine needs, and gives the fix for each lack. With a "
			 "pid, it\n"
			 "also checks that process, which it only reads.\n",
		.pid_is_optional = true,
	};
	struct diag d;

	return status_after(one_process_parse(argc, argv, &command, &d) ?: doctor(&command, &d),
			    &d);
}
