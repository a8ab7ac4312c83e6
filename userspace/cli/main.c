#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "core/text.h"
#include "userspace/cli/arguments.h"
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

/*
 * Or the next file or socket to be opened would take a closed one's place, and get what is printed.
 * Writing to these fails, as it would have.
 */
static void fill_closed_streams(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/", O_RDONLY) != fd)
			_exit(EXIT_ERROR);
}

int main(int argc, char **argv)
{
	fill_closed_streams();
	signal(SIGPIPE, SIG_IGN);
	allow_many_descriptors();
	for (const struct command *command = commands; argc > 1 && command->name; command++)
		if (text_equals(argv[1], command->name))
			return command->run(argc - 1, argv + 1);
	return diagnose_command(argc, argv);
}
