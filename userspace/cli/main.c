#include <signal.h>
#include <sys/resource.h>

#include "core/text.h"
#include "userspace/cli/commands.h"

/* Each process and loop that is watched takes a dozen descriptors. */
static void allow_many_descriptors(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit))
		return;
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
}

int main(int argc, char **argv)
{
	signal(SIGPIPE, SIG_IGN);
	allow_many_descriptors();
	for (const struct command *command = commands; argc > 1 && command->name; command++)
		if (text_equals(argv[1], command->name))
			return command->run(argc - 1, argv + 1);
	return diagnose_command(argc, argv);
}
