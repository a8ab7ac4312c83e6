/* Parses the command line of a command that looks at one process. */
#include "userspace/cli/options/common_options.h"

#include <errno.h>

#include "core/process/process.h"
#include "userspace/cli/options/arguments.h"

static int take_pid(void *settings, int option, const char *value, struct diag *d)
{
	pid_t *pid = settings;

	(void)option;
	if (*pid)
		return diag_fail(d, -EINVAL,
				 "'%.60s' is one argument too many; this command takes one pid",
				 value);
	return parse_pid(value, pid, d);
}

static const struct option_group pid_option = {
	(const struct option[]){ { "pid", required_argument, NULL, 'p' }, { 0 } },
	"  -p, --pid PID           the same as a bare PID\n",
	take_pid,
};

int one_process_parse(int argc, char **argv, struct one_process_command *command, struct diag *d)
{
	const struct option_use uses[] = { command->own,
					   command->more,
					   { &pid_option, &command->pid },
					   { &json_option, &command->json } };
	int err = options_parse(argc, argv, command->usage, uses, ARRAY_SIZE(uses), d)
			  ?: process_check_proc(d);

	for (; !err && optind < argc; optind++)
		err = take_pid(&command->pid, 'p', argv[optind], d);
	if (!err && !command->pid && !command->pid_is_optional)
		return diag_fail(d, -EINVAL,
				 "no pid was given; `loopscope ps` lists the Node.js processes");
	return err;
}
