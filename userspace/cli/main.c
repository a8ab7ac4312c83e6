/* Sets up limits and privileges, and runs the command that the first argument names. */
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "core/text.h"
#include "userspace/cli/commands.h"
#include "userspace/cli/console.h"
#include "userspace/cli/privileges.h"
#include "userspace/cli/program.h"

/* Each watched process takes a dozen descriptors, and several dozen under --requests. */
#define DESCRIPTORS_WANTED 65536

/* Raising the hard limit takes a capability. Without it, the soft limit goes as far as it can. */
static void raise_limit(int resource, rlim_t wanted)
{
	struct rlimit limit;

	if (getrlimit(resource, &limit))
		return;
	if (limit.rlim_max < wanted && !setrlimit(resource, &(struct rlimit){ wanted, wanted }))
		return;
	limit.rlim_cur = limit.rlim_max;
	setrlimit(resource, &limit);
}

/*
 * If a standard stream is closed, the next file or socket would take its number and get our output.
 * Writing to these placeholders fails, as it would on a closed stream.
 */
static void fill_closed_streams(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/", O_RDONLY | O_CLOEXEC) != fd)
			_exit(EXIT_ERROR);
}

static const struct command *command_named(const char *word)
{
	static const struct command default_command = {
		.run = diagnose_command, .needs = NEEDS_ANY_ENGINE | NEEDS_OUTPUT | NEED_PROGRAM
	};

	for (const struct command *command = commands; command->name; command++)
		if (text_equals(word, command->name))
			return command;
	return &default_command;
}

int main(int argc, char **argv)
{
	const struct command *command = command_named(argc > 1 ? argv[1] : NULL);
	int name_cnt = command->name ? 1 : 0;
	struct diag d;

	fill_closed_streams();
	/* A program that loopscope starts writes there too, and must not split a line. */
	setlinebuf(stderr);
	if (command->needs & NEED_PROGRAM && program_take(&argc, argv, &d))
		return print_failure(&d);
	signal(SIGPIPE, SIG_IGN);
	raise_limit(RLIMIT_NOFILE, DESCRIPTORS_WANTED);
	/* Before Linux 5.11, BPF maps count as locked memory. */
	raise_limit(RLIMIT_MEMLOCK, RLIM_INFINITY);
	privileges_keep(command->needs);
	return program_finish(finish_output(command->run(argc - name_cnt, argv + name_cnt)));
}
