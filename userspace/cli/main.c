#include <signal.h>
#include <sys/resource.h>

#include "core/memory.h"
#include "core/text.h"
#include "userspace/cli/commands.h"

static const struct {
	const char *name;
	int (*run)(int argc, char **argv);
} commands[] = {
	{ "ps", ps_command },
};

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
	for (size_t i = 0; argc > 1 && i < ARRAY_SIZE(commands); i++)
		if (text_equals(argv[1], commands[i].name))
			return commands[i].run(argc - 1, argv + 1);
	return diagnose_command(argc, argv);
}
